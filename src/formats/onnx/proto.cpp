// The numbers in each switch are the field numbers of onnx.proto.

#include "formats/onnx/proto.h"

#include <algorithm>

#include "core/limit_checks.h"
#include "formats/onnx/wire.h"

namespace whimbrel::onnx {
namespace {

std::string_view text_field(std::string_view message, uint32_t number) {
  std::string_view text;
  for_each_field(message, [&](const WireField& field) {
    if (field.number() == number) text = field.bytes();
  });
  return text;
}

std::string_view domain_field(std::string_view message, uint32_t number) {
  const std::string_view domain = text_field(message, number);
  return domain == "ai.onnx" ? "" : domain;
}

void parse_property(std::string_view message, Properties& properties) {
  properties[text_field(message, 1)] = text_field(message, 2);
}

std::vector<DimensionProto> parse_shape(std::string_view message) {
  std::vector<DimensionProto> shape;
  for_each_field(message, [&](const WireField& entry) {
    if (entry.number() != 1) return;
    DimensionProto& dimension = shape.emplace_back();
    for_each_field(entry.bytes(), [&](const WireField& field) {
      if (field.number() == 1) dimension.value = field.integer();
      if (field.number() == 2) dimension.name = field.bytes();
    });
  });
  return shape;
}

void parse_type(std::string_view message, TypeProto& type) {
  require_within(Limit::nesting, std::ssize(type.wrappers), "the depth of a type");
  const auto unwrap = [&](TypeProto::Wrapper wrapper, const WireField& field) {
    type.wrappers.push_back(wrapper);
    parse_type(text_field(field.bytes(), 1), type);
  };
  const auto parse_tensor_type = [&](const WireField& field) {
    if (field.number() == 1) type.element_type = field.integer();
    if (field.number() == 2) type.shape = parse_shape(field.bytes());
  };
  for_each_field(message, [&](const WireField& field) {
    switch (field.number()) {
      case 1: for_each_field(field.bytes(), parse_tensor_type); break;
      case 4: unwrap(TypeProto::Wrapper::sequence, field); break;
      case 9: unwrap(TypeProto::Wrapper::optional, field); break;
      case 5:  // a map
      case 7:  // an opaque type
      case 8:  // a sparse tensor
        type.wrappers.push_back(TypeProto::Wrapper::other);
        break;
      default: break;
    }
  });
}

ValueInfoProto parse_value_info(std::string_view message) {
  ValueInfoProto info{.name = text_field(message, 1), .type = {}};
  parse_type(text_field(message, 2), info.type);
  return info;
}

GraphProto parse_graph(std::string_view message, size_t depth);

AttributeProto parse_attribute(std::string_view message, size_t depth) {
  using Type = AttributeProto::Type;
  AttributeProto attribute;
  for_each_field(message, [&](const WireField& field) {
    switch (field.number()) {
      case 1: attribute.name = field.bytes(); break;
      case 2: attribute.number = field.real(); break;
      case 3: attribute.integer = field.integer(); break;
      case 4: attribute.text = field.bytes(); break;
      case 5: attribute.tensor = field.bytes(); break;
      case 6:
        attribute.graph = std::make_shared<GraphProto>(parse_graph(field.bytes(), depth + 1));
        break;
      case 7: field.append_to(attribute.numbers); break;
      case 8: field.append_to(attribute.integers); break;
      case 9: attribute.texts.push_back(field.bytes()); break;
      case 14: parse_type(field.bytes(), attribute.declared_type); break;
      case 21: attribute.reference = field.bytes(); break;
      case 22: attribute.tensor = field.bytes(); break;
      case 20:
        if (field.integer() >= 0 && field.integer() <= static_cast<int64_t>(Type::type)) {
          attribute.type = static_cast<Type>(field.integer());
        }
        break;
      default: break;
    }
  });
  if (attribute.type == Type::graph && !attribute.graph && attribute.reference.empty()) {
    refuse_encoding("a graph is missing");
  }
  return attribute;
}

NodeProto parse_node(std::string_view message, size_t depth) {
  NodeProto node;
  node.domain = domain_field(message, 7);
  for_each_field(message, [&](const WireField& field) {
    switch (field.number()) {
      case 1: node.inputs.push_back(field.bytes()); break;
      case 2: node.outputs.push_back(field.bytes()); break;
      case 3: node.name = field.bytes(); break;
      case 4: node.op_type = field.bytes(); break;
      case 5: node.attributes.push_back(parse_attribute(field.bytes(), depth)); break;
      case 8: node.overload = field.bytes(); break;
      default: break;
    }
  });
  return node;
}

GraphProto parse_graph(std::string_view message, size_t depth) {
  require_within(Limit::nesting, static_cast<int64_t>(depth), "the depth of subgraphs");
  int64_t nodes = 0;
  for_each_field(message, [&](const WireField& field) { nodes += field.number() == 1 ? 1 : 0; });
  require_within(Limit::nodes, nodes, "the number of nodes");
  GraphProto graph;
  graph.nodes.reserve(nodes);
  for_each_field(message, [&](const WireField& field) {
    switch (field.number()) {
      case 1: graph.nodes.push_back(parse_node(field.bytes(), depth)); break;
      case 5: graph.initializers.push_back({text_field(field.bytes(), 8), field.bytes()}); break;
      case 11: graph.inputs.push_back(parse_value_info(field.bytes())); break;
      case 12: graph.outputs.push_back(parse_value_info(field.bytes())); break;
      case 15:
        graph.initializers.push_back(
            {text_field(text_field(field.bytes(), 1), 8), field.bytes(), true});
        break;
      default: break;
    }
  });
  return graph;
}

// Where the default domain is listed twice, the specification has the higher version win.
void parse_opset(std::string_view message, std::optional<int64_t>& opset) {
  if (!domain_field(message, 1).empty()) return;
  for_each_field(message, [&](const WireField& field) {
    if (field.number() == 2) opset = std::max(opset.value_or(0), field.integer());
  });
}

FunctionProto parse_function(std::string_view message) {
  FunctionProto function;
  function.domain = domain_field(message, 10);
  for_each_field(message, [&](const WireField& field) {
    switch (field.number()) {
      case 1: function.name = field.bytes(); break;
      case 4: function.inputs.push_back(field.bytes()); break;
      case 5: function.outputs.push_back(field.bytes()); break;
      case 6: function.attribute_names.push_back(field.bytes()); break;
      case 7: function.nodes.push_back(parse_node(field.bytes(), 0)); break;
      case 9: parse_opset(field.bytes(), function.opset); break;
      case 11: function.defaults.push_back(parse_attribute(field.bytes(), 0)); break;
      case 13: function.overload = field.bytes(); break;
      default: break;
    }
  });
  return function;
}

}  // namespace

ModelProto parse_model(std::string_view bytes) {
  ModelProto model;
  size_t graphs = 0;
  for_each_field(bytes, [&](const WireField& field) {
    switch (field.number()) {
      case 7:
        model.graph = parse_graph(field.bytes(), 0);
        ++graphs;
        break;
      case 8: parse_opset(field.bytes(), model.opset); break;
      case 14: parse_property(field.bytes(), model.metadata); break;
      case 25: model.functions.push_back(parse_function(field.bytes())); break;
      default: break;
    }
  });
  if (graphs != 1) refuse_encoding(fmt::format("it holds {} graphs instead of one", graphs));
  return model;
}

TensorProto parse_tensor(std::string_view bytes) {
  TensorProto tensor;
  for_each_field(bytes, [&](const WireField& field) {
    switch (field.number()) {
      case 1: field.append_to(tensor.dims); break;
      case 2: tensor.data_type = field.integer(); break;
      case 3: fail(ErrorCode::unsupported, "tensors stored in segments are not supported");
      case 4: tensor.bytes.push_back(field.elements(sizeof(float))); break;
      case 5:
      case 7:
      case 11: field.append_to(tensor.integers); break;
      case 6: tensor.strings.push_back(field.bytes()); break;
      case 9: tensor.bytes.push_back(field.bytes()); break;
      case 10: tensor.bytes.push_back(field.elements(sizeof(double))); break;
      case 13: parse_property(field.bytes(), tensor.external_data); break;
      case 14: tensor.is_external = field.integer() == 1; break;
      default: break;
    }
  });
  return tensor;
}

SparseTensorProto parse_sparse_tensor(std::string_view bytes) {
  SparseTensorProto tensor{text_field(bytes, 1), text_field(bytes, 2), {}};
  for_each_field(bytes, [&](const WireField& field) {
    if (field.number() == 3) field.append_to(tensor.dims);
  });
  return tensor;
}

}  // namespace whimbrel::onnx
