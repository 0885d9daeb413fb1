// TFLite and .whim files, taken apart and put together by the library's own schemas.

#include <array>
#include <cstring>
#include <stdexcept>

#include <flatbuffers/idl.h>
#include <flatbuffers/util.h>
#include <tflite/metadata_generated.h>
#include <tflite/model_generated.h>
#include <whim/whim_generated.h>
#include <xxhash.h>

#include "fuzz/tree.h"

namespace whimbrel::fuzz {
namespace {

namespace fb = flatbuffers;
using enum Tree::Kind;

// Calls `visit` with a zero of the scalar type.
auto with_scalar(fb::BaseType type, const auto& visit) {
  switch (type) {
    case fb::BASE_TYPE_CHAR: return visit(int8_t{});
    case fb::BASE_TYPE_SHORT: return visit(int16_t{});
    case fb::BASE_TYPE_USHORT: return visit(uint16_t{});
    case fb::BASE_TYPE_INT: return visit(int32_t{});
    case fb::BASE_TYPE_UINT: return visit(uint32_t{});
    case fb::BASE_TYPE_LONG:
    case fb::BASE_TYPE_ULONG: return visit(int64_t{});
    case fb::BASE_TYPE_FLOAT: return visit(float{});
    case fb::BASE_TYPE_DOUBLE: return visit(double{});
    default: return visit(uint8_t{});
  }
}

template <class T>
T number_of(const Tree& tree) {
  return tree.kind == real ? static_cast<T>(tree.real) : static_cast<T>(tree.integer);
}

Tree read_scalar(const uint8_t* place, fb::BaseType type) {
  return with_scalar(type, [&]<class T>(T number) -> Tree {
    std::memcpy(&number, place, sizeof number);
    if constexpr (std::is_integral_v<T>) {
      return {.kind = integer, .integer = number};
    } else {
      return {.kind = real, .real = number};
    }
  });
}

// Null for a member of a union that the schema leaves out.
const fb::StructDef* table_type(const fb::FieldDef& field, const Tree& record) {
  const fb::Type& type = field.value.type;
  if (type.base_type != fb::BASE_TYPE_UNION) return type.struct_def;
  const Tree* tag = record.find(field.name + "_type");
  const fb::EnumVal* member = tag != nullptr ? type.enum_def->ReverseLookup(tag->integer) : nullptr;
  return member != nullptr ? member->union_type.struct_def : nullptr;
}

class Schema {
 public:
  Schema(const std::string& name, bool (*verify)(fb::Verifier&)) : verify_(verify) {
    const std::string path = WHIMBREL_FORMATS + name;
    std::string text;
    if (!fb::LoadFile(path.c_str(), false, &text) ||
        !parser_.Parse(text.c_str(), nullptr, path.c_str())) {
      throw std::runtime_error("cannot read " + path);
    }
  }

  std::optional<Tree> decode(std::string_view file) const;
  std::string encode(const Tree& tree) const;

 private:
  fb::Parser parser_;
  bool (*verify_)(fb::Verifier&);
};

const Schema& metadata_schema() {
  static const Schema schema("tflite/metadata.fbs", tflite::schema::VerifyMetadataBuffer);
  return schema;
}

Tree read(const uint8_t* place, const fb::Type& type, const fb::StructDef* definition) {
  if (fb::IsScalar(type.base_type)) return read_scalar(place, type.base_type);
  place += fb::ReadScalar<fb::uoffset_t>(place);
  if (fb::IsString(type) || fb::IsVector(type)) {
    const size_t count = fb::ReadScalar<fb::uoffset_t>(place);
    place += sizeof(fb::uoffset_t);
    if (fb::IsString(type) || type.element == fb::BASE_TYPE_UCHAR) {
      const std::string held(place, place + count);
      return metadata_schema().decode(held).value_or(Tree{.kind = bytes, .bytes = held});
    }
    Tree tree{.kind = list};
    for (size_t i = 0; i < count; ++i) {
      tree.children.push_back(
          read(place + i * fb::SizeOf(type.element), type.VectorType(), definition));
    }
    return tree;
  }
  Tree tree;
  for (const fb::FieldDef* field : definition->fields.vec) {
    const fb::Type& held = field->value.type;
    const fb::StructDef* inner = table_type(*field, tree);
    if (field->deprecated ||
        (fb::IsUnion(held) && !fb::IsScalar(held.base_type) && inner == nullptr))
      continue;
    const uint8_t* value =
        reinterpret_cast<const fb::Table*>(place)->GetAddressOf(field->value.offset);
    if (value != nullptr) {
      tree.children.push_back(read(value, held, inner));
    } else if (fb::IsScalar(held.base_type)) {
      const double usual = std::stod(field->value.constant);
      tree.children.push_back({.kind = fb::IsFloat(held.base_type) ? real : integer,
                               .integer = static_cast<int64_t>(usual),
                               .real = usual});
    } else {
      continue;
    }
    tree.children.back().key = field->name;
  }
  return tree;
}

fb::Offset<void> write(fb::FlatBufferBuilder& builder, const Tree& tree, const fb::Type& type,
                       const fb::StructDef* definition) {
  if (fb::IsString(type) || (fb::IsVector(type) && type.element == fb::BASE_TYPE_UCHAR)) {
    return builder.CreateString(tree.kind == record ? metadata_schema().encode(tree) : tree.bytes)
        .Union();
  }
  std::vector<fb::Offset<void>> parts;
  if (fb::IsVector(type) && fb::IsScalar(type.element)) {
    return with_scalar(type.element, [&]<class T>(T) {
      std::vector<T> numbers;
      numbers.reserve(tree.children.size());
      for (const Tree& item : tree.children) numbers.push_back(number_of<T>(item));
      return builder.CreateVector(numbers).Union();
    });
  }
  if (fb::IsVector(type)) {
    for (const Tree& item : tree.children) {
      parts.push_back(write(builder, item, type.VectorType(), definition));
    }
    return builder.CreateVector(parts).Union();
  }
  const std::vector<fb::FieldDef*>& fields = definition->fields.vec;
  for (const fb::FieldDef* field : fields) {
    const fb::Type& held = field->value.type;
    const Tree* child = tree.find(field->name);
    const fb::StructDef* inner = table_type(*field, tree);
    const bool is_apart = child != nullptr && !fb::IsScalar(held.base_type) &&
                          (held.base_type != fb::BASE_TYPE_UNION || inner != nullptr);
    parts.push_back(is_apart ? write(builder, *child, held, inner) : 0);
  }
  const fb::uoffset_t start = builder.StartTable();
  for (size_t i = 0; i < fields.size(); ++i) {
    const fb::Value& slot = fields[i]->value;
    const Tree* child = tree.find(fields[i]->name);
    builder.AddOffset(slot.offset, parts[i]);
    if (child == nullptr || !fb::IsScalar(slot.type.base_type)) continue;
    with_scalar(slot.type.base_type, [&]<class T>(T) {
      builder.AddElement(slot.offset, number_of<T>(*child),
                         static_cast<T>(std::stod(slot.constant)));
    });
  }
  return builder.EndTable(start);
}

std::optional<Tree> Schema::decode(std::string_view file) const {
  const auto* data = reinterpret_cast<const uint8_t*>(file.data());
  fb::Verifier verifier(data, file.size(), 64, 4096);
  if (file.size() < 12 || !verify_(verifier)) return std::nullopt;
  return read(data, fb::Type(fb::BASE_TYPE_STRUCT), parser_.root_struct_def_);
}

std::string Schema::encode(const Tree& tree) const {
  fb::FlatBufferBuilder builder;
  const std::string& identifier = parser_.file_identifier_;
  builder.Finish(write(builder, tree, fb::Type(fb::BASE_TYPE_STRUCT), parser_.root_struct_def_),
                 identifier.empty() ? nullptr : identifier.c_str());
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

const Schema& tflite_schema() {
  static const Schema schema("tflite/model.fbs", tflite::schema::VerifyModelBuffer);
  return schema;
}

const Schema& whim_schema() {
  static const Schema schema("whim/whim.fbs", whim::schema::VerifyGraphBuffer);
  return schema;
}

// As docs/format.md has it: the signature, the version, the checksum and the sections' sizes.
using WhimHeader = std::array<uint64_t, 8>;

std::string padded(std::string section) {
  section.resize((section.size() + 63) / 64 * 64);
  return section;
}

// The weights become one more field of the graph, and the packed ones are dropped.
std::optional<Tree> decode_whim(std::string_view file) {
  WhimHeader header{};
  if (file.size() < sizeof header) return std::nullopt;
  std::memcpy(header.data(), file.data(), sizeof header);
  const std::string graph(file.substr(sizeof header, header[3]));
  std::optional<Tree> tree = whim_schema().decode(graph);
  if (!tree) return tree;
  file.remove_prefix(std::min(sizeof header + padded(graph).size(), file.size()));
  tree->children.push_back({.kind = bytes, .key = "weights", .bytes{file.substr(0, header[4])}});
  return tree;
}

std::string encode_whim(const Tree& tree) {
  const std::string graph = whim_schema().encode(tree);
  const std::string weights = tree.find("weights") != nullptr ? tree.find("weights")->bytes : "";
  WhimHeader header{0, 1, 0, graph.size(), weights.size()};
  std::memcpy(header.data(), "WHIM\r\n\x1A\n", 8);
  std::string file(reinterpret_cast<const char*>(header.data()), sizeof header);
  file += padded(graph) + padded(weights);
  const uint64_t piece = XXH3_64bits(&file[24], file.size() - 24);
  const uint64_t checksum = XXH3_64bits(&piece, sizeof piece);
  std::memcpy(&file[16], &checksum, sizeof checksum);
  return file;
}

}  // namespace

const Encoding tflite_encoding{[](std::string_view file) { return tflite_schema().decode(file); },
                               [](const Tree& tree) { return tflite_schema().encode(tree); }};
const Encoding whim_encoding{decode_whim, encode_whim};

}  // namespace whimbrel::fuzz
