#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "formats/onnx/rounds.h"
#include "formats/onnx/translation.h"

namespace whimbrel::onnx {

/// A subgraph that takes inputs, and what its node reads from outside.
class Body {
 public:
  explicit Body(Translation& t, std::string_view attribute = "body");

  const GraphProto& proto() const { return proto_; }
  /// Constants are not among them.
  const Values& captures() const { return captures_; }

  /// Adds the nodes to `graph`, where `given` stands for the body's inputs and then its captures.
  Values import(Graph& graph, std::span<const Value> given) const;

  /// `given`, changed so that random operators draw anew in each round of the loop whose graph
  /// `builder` is building.
  Values in_round(Builder& builder, Values given) const;

 private:
  Scope& scope_;
  const GraphProto& proto_;
  std::vector<std::string_view> names_;
  Values captures_;
  std::optional<size_t> draw_count_;  // its position among the captures
};

}  // namespace whimbrel::onnx
