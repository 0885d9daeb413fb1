#pragma once

#include "whimbrel/type.h"

namespace whimbrel {

/// False only if a value provably cannot be given to a subgraph's input of the `declared` type.
inline bool may_fit(const Type& given, const Type& declared) {
  return given.dtype == declared.dtype && given.kind == declared.kind &&
         (declared.optional || !given.optional) && may_equal(given.shape, declared.shape);
}

}  // namespace whimbrel
