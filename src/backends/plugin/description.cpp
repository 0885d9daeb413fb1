#include "backends/plugin/description.h"

#include <algorithm>
#include <variant>

#include "core/check.h"

namespace whimbrel::plugin {
namespace {

using PlainContent =
    std::variant<std::vector<int64_t>, std::vector<double>, std::vector<std::string>>;

struct ToPlain {
  using Result = std::optional<PlainContent>;
  Result operator()(bool value) const { return std::vector{static_cast<int64_t>(value)}; }
  Result operator()(int64_t value) const { return std::vector{value}; }
  Result operator()(double value) const { return std::vector{value}; }
  Result operator()(const std::string& value) const { return std::vector{value}; }
  Result operator()(DType value) const { return std::vector{to_string(value)}; }
  template <class T>
  Result operator()(const T& value) const {
    if constexpr (std::is_constructible_v<PlainContent, T>) return value;
    return std::nullopt;
  }
};

}  // namespace

std::optional<std::string> obstacle(const Operation& operation) {
  for (const Field& field : operation.op.fields()) {
    if (!std::visit(ToPlain{}, field.content)) {
      return fmt::format("plug-ins cannot read its attribute \"{}\"", field.name);
    }
  }
  bool is_ranked = std::ranges::all_of(operation.out, &Shape::is_ranked, &Type::shape);
  bool reads_data = false;
  for (size_t i = 0; i < operation.in.size(); ++i) {
    if (!operation.in.has(i)) continue;
    is_ranked = is_ranked && operation.in[i].shape.is_ranked();
    if (operation.in.descriptor(i).constant) continue;
    if (operation.op.traits().shape_inputs.contains(i))
      return "plug-ins take only constants as shapes";
    reads_data = true;
  }
  if (!is_ranked) return "plug-ins take only tensors of known rank";
  if (!reads_data) return "plug-ins do not compute constants";
  return std::nullopt;
}

template <class T>
const T* Description::keep(std::vector<T> items) {
  const auto kept = std::make_shared<const std::vector<T>>(std::move(items));
  kept_.push_back(kept);
  return kept->data();
}

const char* Description::keep(std::string text) {
  return keep(std::vector{std::move(text)})->c_str();
}

Description::Description(const Graph& graph) {
  std::vector<size_t> positions(graph.value_id_limit(), WHIMBREL_NO_VALUE);
  const auto positions_of = [&](std::span<const Value> values) {
    std::vector<size_t> list;
    for (const Value value : values) {
      if (value && positions[value.id()] == WHIMBREL_NO_VALUE) {
        positions[value.id()] =
            add_value(value.producer() ? Descriptor{value.type()} : value.descriptor());
      }
      list.push_back(value ? positions[value.id()] : WHIMBREL_NO_VALUE);
    }
    return list;
  };
  const std::vector<size_t> inputs = positions_of(graph.inputs());
  for (const Node node : graph.nodes()) {
    const std::vector<size_t> reads = positions_of(node.inputs());
    add_node(node.op(), node.name(), reads, positions_of(node.outputs()));
  }
  std::vector<size_t> outputs;
  for (const GraphOutput& output : graph.outputs()) outputs.push_back(positions[output.value.id()]);
  finish(inputs, outputs);
}

Description::Description(const Operation& operation) {
  std::vector<size_t> reads(operation.in.size(), WHIMBREL_NO_VALUE);
  std::vector<size_t> inputs;
  for (size_t i = 0; i < reads.size(); ++i) {
    if (!operation.in.has(i)) continue;
    reads[i] = add_value(operation.in.descriptor(i));
    if (!operation.in.descriptor(i).constant) inputs.push_back(reads[i]);
  }
  std::vector<size_t> outputs;
  for (const Type& type : operation.out) outputs.push_back(add_value({type}));
  add_node(operation.op, {}, reads, outputs);
  finish(inputs, outputs);
}

size_t Description::add_value(const Descriptor& descriptor) {
  std::vector<int64_t> shape;
  for (const Dim& dim : descriptor.type.shape)
    shape.push_back(dim.is_constant() ? dim.value() : -1);
  values_.push_back({keep(to_string(descriptor.type.dtype)), shape.size(), keep(shape),
                     descriptor.constant ? descriptor.constant.bytes().data() : nullptr});
  return values_.size() - 1;
}

whimbrel_attribute Description::attribute(const Field& field) {
  const PlainContent content = std::visit(ToPlain{}, field.content).value();
  whimbrel_attribute result{};
  result.name = keep(std::string(field.name));
  result.count = std::visit([](const auto& items) { return items.size(); }, content);
  if (const auto* integers = std::get_if<0>(&content)) result.integers = keep(*integers);
  if (const auto* numbers = std::get_if<1>(&content)) result.numbers = keep(*numbers);
  if (const auto* texts = std::get_if<2>(&content)) {
    std::vector<const char*> pointers;
    for (const std::string& text : *texts) pointers.push_back(keep(text));
    result.texts = keep(pointers);
  }
  return result;
}

void Description::add_node(const Op& op, const std::string& name, const std::vector<size_t>& inputs,
                           const std::vector<size_t>& outputs) {
  std::vector<whimbrel_attribute> attributes;
  for (const Field& field : op.fields()) attributes.push_back(attribute(field));
  nodes_.push_back({keep(std::string(op.name())), keep(name), attributes.size(), keep(attributes),
                    inputs.size(), keep(inputs), outputs.size(), keep(outputs)});
}

void Description::finish(const std::vector<size_t>& inputs, const std::vector<size_t>& outputs) {
  graph_ = {values_.size(), values_.data(), nodes_.size(),  nodes_.data(),
            inputs.size(),  keep(inputs),   outputs.size(), keep(outputs)};
}

}  // namespace whimbrel::plugin
