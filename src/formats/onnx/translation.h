#pragma once

// What a translator sees of an ONNX node. A translator asks for each input and attribute that it
// understands, and the node is refused if any other is left: nothing is silently dropped.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/node_translation.h"
#include "formats/onnx/scope.h"
#include "whimbrel/graph.h"

namespace whimbrel::onnx {

class Translation : public NodeTranslation {
 public:
  Translation(const NodeProto& node, Scope& scope);

  /// Runs the node's translator, and gives the outputs that it made.
  std::vector<Value> run();

  const NodeProto& node() const { return node_; }
  Scope& scope() const { return scope_; }
  int64_t opset() const { return node_.opset.value_or(scope_.opset()); }

  Value input(size_t index);
  /// No value if it is left out.
  Value optional_input(size_t index);
  /// All of them, which must be at least one.
  std::vector<Value> inputs();
  /// An input that must be constant if it is given. `name` is for the error.
  std::optional<std::vector<int64_t>> constant_integers(size_t index, std::string_view name);

  /// Null if the node lacks it.
  const AttributeProto* attribute(std::string_view name, AttributeProto::Type type);
  const AttributeProto& required(std::string_view name, AttributeProto::Type type);
  int64_t integer(std::string_view name);
  int64_t integer(std::string_view name, int64_t fallback);
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  double number(std::string_view name, float fallback);
  /// Empty if the node lacks it.
  std::vector<int64_t> integers(std::string_view name);
  /// Empty if the node lacks it.
  std::vector<float> numbers(std::string_view name);
  /// Empty if the node lacks it.
  std::string_view text(std::string_view name);
  /// The position of a text attribute among `choices`, the first of which is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices);
  /// No tensor if the node lacks it.
  Tensor tensor(std::string_view name);
  /// Accepts an attribute that cannot change the result.
  void ignore(std::string_view name);

 private:
  void refuse_what_is_left() const;

  const NodeProto& node_;
  Scope& scope_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

struct Translator {
  std::string_view op_type;
  Results (*translate)(Translation&);
};

/// For an operator that has no attributes and takes the node's inputs as they are.
template <Operator T>
Results direct(Translation& t) {
  return t.add(T{}, t.inputs());
}

std::span<const Translator> attention_translators();
std::span<const Translator> control_translators();
std::span<const Translator> einsum_translators();
std::span<const Translator> elementwise_translators();
std::span<const Translator> functions_translators();
std::span<const Translator> indexing_translators();
std::span<const Translator> layout_translators();
std::span<const Translator> loops_translators();
std::span<const Translator> losses_translators();
std::span<const Translator> math_translators();
std::span<const Translator> nn_translators();
std::span<const Translator> norms_translators();
std::span<const Translator> packing_translators();
std::span<const Translator> quantized_translators();
std::span<const Translator> random_translators();
std::span<const Translator> recurrent_translators();
std::span<const Translator> reductions_translators();
std::span<const Translator> sequences_translators();
std::span<const Translator> shape_translators();
std::span<const Translator> signal_translators();
std::span<const Translator> spatial_translators();

// Of the domains com.microsoft and ai.onnx.preview. Those above are of the default one.
std::span<const Translator> microsoft_translators();
std::span<const Translator> microsoft_quantized_translators();
std::span<const Translator> preview_translators();

/// Null if the operator is not supported.
const Translator* find_translator(const NodeProto& node);

}  // namespace whimbrel::onnx
