#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "whimbrel/interrupt.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// What models and media may ask of this process, by name. docs/reliability.md has the defaults.
///
///     nesting       depth of subgraphs and functions in an ONNX or TFLite file
///     nodes         in one graph of a file
///     folded_bytes  of a constant that loading computes from smaller ones; runs compute the rest
///     tensor_bytes  of one tensor
///     memory_bytes  of all tensors, weights, graphs and working memory on the host together
///     pixels        of one picture
///     samples       of one clip, over all its channels
///     milliseconds  the `Deadline` that each compilation and each run gets; 0 means none
std::map<std::string, int64_t> limits();

/// Holds at once, for all threads, and for the models that are already loaded too.
void set_limit(std::string_view name, int64_t value);

/// While it lives, runs and compilations on this thread fail once this much time has passed since
/// it was made. They notice between two workloads, two rounds of a loop or two folded nodes.
class Deadline {
 public:
  explicit Deadline(std::chrono::milliseconds time);

 private:
  InterruptCheck check_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
