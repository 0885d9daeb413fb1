#pragma once

#include <span>
#include <string>

#include "whimbrel/op.h"

namespace whimbrel {

/// One word of a step.
struct Word {
  std::string text;
  /// What stood before "=", outside quotes.
  std::string name{};
  bool is_quoted = false;
};

/// The operator with the attributes that these words give.
Op with_arguments(Op op, std::span<const Word> words);

}  // namespace whimbrel
