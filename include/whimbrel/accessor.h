#pragma once

#include <functional>

#include "whimbrel/tensor.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// A source that fills an input or a constant, or a sink that reads an output.
struct Accessor {
  /// Gives false when the stream is over. It reports a failure by throwing.
  std::function<bool(Tensor&)> access{};
  /// False declines mapping: a tensor on a device is then passed as it is.
  bool needs_data = true;

  explicit operator bool() const { return static_cast<bool>(access); }

  /// Maps the tensor, calls `access`, and unmaps. False if there is no function or no tensor.
  bool operator()(const Tensor& tensor) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
