#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Knows which axis of which graph input gives each symbol its value.
class InputSymbols {
 public:
  explicit InputSymbols(const Graph& graph);

  /// A tensor of this static type with these elements: a constant, or a node that reads only the
  /// shapes of the graph's inputs. No value if those do not decide every element.
  Value materialize(Builder& builder, const Type& type, const std::vector<Dim>& elements) const;
  /// The same for a list of i64, such as Reshape takes.
  Value list(Builder& builder, const std::vector<Dim>& extents) const {
    return materialize(builder, {DType::i64, {std::ssize(extents)}}, extents);
  }

 private:
  std::map<std::string, std::pair<Value, int64_t>> sources_;
};

}  // namespace whimbrel
