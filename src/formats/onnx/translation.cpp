#include "formats/onnx/translation.h"

#include <algorithm>

#include "core/text.h"

namespace whimbrel::onnx {

using AttributeType = AttributeProto::Type;

Translation::Translation(const NodeProto& node, Scope& scope)
    : NodeTranslation(scope.graph(), std::string(node.label())),
      node_(node),
      scope_(scope),
      inputs_read_(node.inputs.size()),
      attributes_read_(node.attributes.size()) {}

std::vector<Value> Translation::run() {
  try {
    Results results = find_translator(node_)->translate(*this);
    refuse_what_is_left();
    return std::move(results.values);
  } catch (const Error& error) {
    throw blamed(error, node_.op_type);
  }
}

void Translation::refuse_what_is_left() const {
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (attributes_read_[i]) continue;
    refuse(fmt::format("the attribute \"{}\" in opset {}", node_.attributes[i].name, opset()));
  }
  for (size_t i = 0; i < node_.inputs.size(); ++i) {
    if (inputs_read_[i] || node_.inputs[i].empty()) continue;
    refuse(fmt::format("input {} in opset {}", i, opset()));
  }
}

Value Translation::input(size_t index) {
  const Value value = optional_input(index);
  require(static_cast<bool>(value), "input {} is missing", index);
  return value;
}

Value Translation::optional_input(size_t index) {
  if (index >= node_.inputs.size() || node_.inputs[index].empty()) return {};
  inputs_read_[index] = true;
  return scope_.lookup(node_.inputs[index]);
}

std::vector<Value> Translation::inputs() {
  std::vector<Value> values{input(0)};
  for (size_t i = 1; i < node_.inputs.size(); ++i) values.push_back(optional_input(i));
  return values;
}

std::optional<std::vector<int64_t>> Translation::constant_integers(size_t index,
                                                                   std::string_view name) {
  const Value value = optional_input(index);
  if (!value) return std::nullopt;
  return integers_in(value, name);
}

const AttributeProto* Translation::attribute(std::string_view name, AttributeType type) {
  const auto found = std::ranges::find(node_.attributes, name, &AttributeProto::name);
  if (found == node_.attributes.end()) return nullptr;
  require(found->reference.empty(), "the attribute \"{}\" refers to a function, but is in none",
          name);
  require(found->type == type, "the attribute \"{}\" has the wrong type", name);
  attributes_read_[found - node_.attributes.begin()] = true;
  return &*found;
}

const AttributeProto& Translation::required(std::string_view name, AttributeType type) {
  const AttributeProto* found = attribute(name, type);
  if (found == nullptr) fail("the attribute \"{}\" is missing", name);
  return *found;
}

int64_t Translation::integer(std::string_view name) {
  return required(name, AttributeType::integer).integer;
}

int64_t Translation::integer(std::string_view name, int64_t fallback) {
  const AttributeProto* found = attribute(name, AttributeType::integer);
  return found != nullptr ? found->integer : fallback;
}

double Translation::number(std::string_view name, float fallback) {
  const AttributeProto* found = attribute(name, AttributeType::number);
  return found != nullptr ? found->number : fallback;
}

std::vector<int64_t> Translation::integers(std::string_view name) {
  const AttributeProto* found = attribute(name, AttributeType::integers);
  return found != nullptr ? found->integers : std::vector<int64_t>();
}

std::vector<float> Translation::numbers(std::string_view name) {
  const AttributeProto* found = attribute(name, AttributeType::numbers);
  return found != nullptr ? found->numbers : std::vector<float>();
}

std::string_view Translation::text(std::string_view name) {
  const AttributeProto* found = attribute(name, AttributeType::text);
  return found != nullptr ? found->text : std::string_view();
}

size_t Translation::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const AttributeProto* found = attribute(name, AttributeType::text);
  if (found == nullptr || found->text.empty()) return 0;
  const auto* chosen = std::ranges::find(choices, found->text);
  require(chosen != choices.end(), "the attribute \"{}\" is \"{}\", but must be one of {}", name,
          found->text, join(choices, ", "));
  return chosen - choices.begin();
}

Tensor Translation::tensor(std::string_view name) {
  const AttributeProto* found = attribute(name, AttributeType::tensor);
  return found != nullptr ? scope_.tensors().read(found->tensor) : Tensor();
}

void Translation::ignore(std::string_view name) {
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (node_.attributes[i].name == name) attributes_read_[i] = true;
  }
}

const Translator* find_translator(const NodeProto& node) {
  const auto find_in =
      [&](std::initializer_list<std::span<const Translator>> families) -> const Translator* {
    for (const auto family : families) {
      const auto found = std::ranges::find(family, node.op_type, &Translator::op_type);
      if (found != family.end()) return &*found;
    }
    return nullptr;
  };
  if (node.domain == "com.microsoft") {
    return find_in({microsoft_translators(), microsoft_quantized_translators()});
  }
  if (node.domain == "ai.onnx.preview") return find_in({preview_translators()});
  if (!node.domain.empty()) return nullptr;
  return find_in({attention_translators(),   control_translators(),    einsum_translators(),
                  elementwise_translators(), functions_translators(),  indexing_translators(),
                  layout_translators(),      loops_translators(),      losses_translators(),
                  math_translators(),        nn_translators(),         norms_translators(),
                  packing_translators(),     quantized_translators(),  random_translators(),
                  recurrent_translators(),   reductions_translators(), sequences_translators(),
                  shape_translators(),       signal_translators(),     spatial_translators()});
}

}  // namespace whimbrel::onnx
