#pragma once

// The messages of onnx.proto, as far as we read them. Text and data are views of the file's bytes.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whimbrel::onnx {

using Properties = std::map<std::string_view, std::string_view>;

struct TensorProto {
  std::vector<int64_t> dims;
  int64_t data_type = 0;
  std::vector<std::string_view> bytes;  // raw_data, float_data and double_data: little-endian
  std::vector<int64_t> integers;        // int32_data, int64_data and uint64_data
  std::vector<std::string_view> strings;
  bool is_external = false;
  Properties external_data;
};

struct SparseTensorProto {
  std::string_view values;
  std::string_view indices;
  std::vector<int64_t> dims;
};

struct DimensionProto {
  int64_t value = -1;
  std::string_view name;
};

/// A TypeProto, with its wrappers listed from the outside in.
struct TypeProto {
  enum class Wrapper : uint8_t { sequence, optional, other };

  std::vector<Wrapper> wrappers;
  int64_t element_type = 0;
  std::optional<std::vector<DimensionProto>> shape;
};

struct ValueInfoProto {
  std::string_view name;
  TypeProto type;
};

struct GraphProto;

struct AttributeProto {
  /// The values of AttributeProto.AttributeType.
  enum class Type : uint8_t {
    other,
    number,
    integer,
    text,
    tensor,
    graph,
    numbers,
    integers,
    texts,
    sparse_tensor = 11,
    type = 13
  };

  std::string_view name;
  Type type = Type::other;
  float number = 0;
  int64_t integer = 0;
  std::string_view text;
  std::string_view tensor;  // for parse_tensor or parse_sparse_tensor
  std::shared_ptr<GraphProto> graph;
  std::vector<float> numbers;
  std::vector<int64_t> integers;
  std::vector<std::string_view> texts;
  TypeProto declared_type;
  std::string_view reference;  // to an attribute of the function around it
};

struct NodeProto {
  std::string_view name;
  std::string_view domain;  // empty for the default one
  std::string_view op_type;
  std::string_view overload;
  std::optional<int64_t> opset;          // of the function that it came from
  std::vector<std::string_view> inputs;  // an empty name leaves one out
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;

  /// What messages call it.
  std::string_view label() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }
};

struct Initializer {
  std::string_view name;
  std::string_view tensor;  // for parse_tensor or parse_sparse_tensor
  bool is_sparse = false;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<Initializer> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct FunctionProto {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  std::optional<int64_t> opset;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<std::string_view> attribute_names;  // of those without a default
  std::vector<AttributeProto> defaults;
  std::vector<NodeProto> nodes;
};

struct ModelProto {
  GraphProto graph;
  std::optional<int64_t> opset;  // of the default domain
  std::vector<FunctionProto> functions;
  std::deque<std::string> new_names;  // what names that are not in the file are views of
  Properties metadata;
};

/// Tensors are left encoded, so that only one at a time is held twice.
ModelProto parse_model(std::string_view bytes);
TensorProto parse_tensor(std::string_view bytes);
SparseTensorProto parse_sparse_tensor(std::string_view bytes);

}  // namespace whimbrel::onnx
