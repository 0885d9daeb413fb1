#include "formats/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "core/check.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel::onnx {
namespace {

namespace fs = std::filesystem;

struct DataType {
  std::string_view name;
  std::optional<DType> dtype{};
  int64_t narrow_bits = 0;
};

// In the order of their numbers.
constexpr auto data_types = std::to_array<DataType>({
    {"undefined"},
    {"float", DType::f32},
    {"uint8", DType::u8},
    {"int8", DType::i8},
    {"uint16", DType::u16},
    {"int16", DType::i16},
    {"int32", DType::i32},
    {"int64", DType::i64},
    {"string", DType::string},
    {"bool", DType::boolean},
    {"float16", DType::f16},
    {"double", DType::f64},
    {"uint32", DType::u32},
    {"uint64", DType::u64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::bf16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", DType::u8, 4},
    {"int4", DType::i8, 4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", DType::u8, 2},
    {"int2", DType::i8, 2},
    {"float6e2m3"},
    {"float6e3m2"},
});

// Narrower integers, and the bits of 16-bit floats, are the low bytes of each number.
Tensor from_integers(DType dtype, const Extents& shape, const std::vector<int64_t>& integers) {
  require(dtype != DType::f32 && dtype != DType::f64, "{} is stored as integers", dtype);
  const size_t width = size_of(dtype);
  expect_stored(dtype, shape, byte_size(dtype, shape) / width, integers.size(), "elements");
  Tensor tensor(dtype, shape);
  std::byte* next = tensor.bytes().data();
  for (const int64_t integer : integers) {
    std::memcpy(next, &integer, width);
    next += width;
  }
  return with_valid_booleans(std::move(tensor));
}

Tensor from_strings(const Extents& shape, const std::vector<std::string_view>& strings) {
  constexpr DType dtype = DType::string;
  expect_stored(dtype, shape, byte_size(dtype, shape) / size_of(dtype), strings.size(), "elements");
  Tensor tensor(dtype, shape);
  std::ranges::copy(strings, tensor.data<std::string>());
  return tensor;
}

size_t size_property(const Properties& properties, std::string_view key, size_t fallback) {
  const auto entry = properties.find(key);
  if (entry == properties.end()) return fallback;
  const std::string_view text = entry->second;
  size_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  require(error == std::errc() && end == text.data() + text.size(),
          "the {} of its external data is \"{}\", not a number of bytes", key, text);
  return size;
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) fail(ErrorCode::io, "{}: {}", path.string(), error.message());
  return real;
}

// A model must not be able to read other files of its user into its weights.
fs::path locate_external(const fs::path& model, std::string_view location) {
  const fs::path relative(location);
  require(!location.empty() && location.find('\0') == std::string_view::npos,
          "its external data has no valid location");
  require(!relative.has_root_path() && std::ranges::find(relative, "..") == relative.end(),
          "the external data \"{}\" must be a relative path without \"..\"", location);

  const fs::path folder = real_path(model.has_parent_path() ? model.parent_path() : ".");
  fs::path data = real_path(folder / relative);
  const bool is_inside = std::ranges::mismatch(folder, data).in1 == folder.end();
  // In a Hugging Face cache, the model and its data are both links into one folder of blobs.
  const fs::path store = real_path(model).parent_path();
  require(is_inside || (store.filename() == "blobs" && data.parent_path() == store),
          "the external data \"{}\" is a link to {}, outside the model's folder", location,
          data.string());
  return data;
}

}  // namespace

DType to_stored_dtype(int64_t data_type) {
  require(data_type > 0, "{} is not an element type", data_type);
  if (data_type >= std::ssize(data_types)) {
    fail(ErrorCode::unsupported, "the element type {} is not supported", data_type);
  }
  const auto& [name, dtype, bits] = data_types[data_type];
  if (!dtype) fail(ErrorCode::unsupported, "the element type {} is not supported", name);
  return *dtype;
}

int64_t narrow_bits(int64_t data_type) {
  to_stored_dtype(data_type);
  return data_types[data_type].narrow_bits;
}

DType to_dtype(int64_t data_type) {
  if (narrow_bits(data_type) == 0) return to_stored_dtype(data_type);
  fail(ErrorCode::unsupported, "the element type {} is not supported outside quantisation",
       data_types[data_type].name);
}

TensorReader::TensorReader(const MappedFile& file, fs::path path)
    : file_(&file), path_(std::move(path)) {}

Tensor TensorReader::read(std::string_view message) {
  const TensorProto proto = parse_tensor(message);
  const DType dtype = to_stored_dtype(proto.data_type);
  const Extents shape(proto.dims);
  const int64_t bits = onnx::narrow_bits(proto.data_type);
  if (bits == 0) return read_elements(proto, dtype, shape);
  const auto bytes = static_cast<int64_t>((byte_size(dtype, shape) * bits + 7) / 8);
  Tensor tensor = unpack(dtype, shape, read_elements(proto, DType::u8, {bytes}), bits);
  narrow_bits_.emplace(tensor.buffer(), bits);
  return tensor;
}

int64_t TensorReader::narrow_bits(const Tensor& tensor) const {
  const auto found = narrow_bits_.find(tensor.buffer());
  return found != narrow_bits_.end() ? found->second : 0;
}

Tensor TensorReader::read_elements(const TensorProto& proto, DType dtype, const Extents& shape) {
  if (dtype == DType::string) return from_strings(shape, proto.strings);
  if (proto.is_external) return read_external(dtype, shape, proto.external_data);
  if (proto.bytes.empty() && !proto.integers.empty()) {
    return from_integers(dtype, shape, proto.integers);
  }
  std::vector<Bytes> parts(proto.bytes.size());
  std::ranges::transform(proto.bytes, parts.begin(),
                         [](std::string_view part) { return std::as_bytes(std::span(part)); });
  return from_bytes(dtype, shape, parts, file_);
}

// Each value has either a row-major position or a row of coordinates.
Tensor TensorReader::read_sparse(std::string_view message) {
  constexpr size_t max_bytes = size_t{1} << 31;
  const SparseTensorProto proto = parse_sparse_tensor(message);
  const Extents shape(proto.dims);
  const Tensor values = read(proto.values);
  sparse_bytes_ += byte_size(values.dtype(), shape);
  if (sparse_bytes_ > max_bytes) {
    fail(ErrorCode::limit, "the sparse tensors of a model may fill at most {} bytes", max_bytes);
  }
  Tensor zeros = Tensor::zeros(values.dtype(), shape);
  if (values.size() == 0) return zeros;
  Tensor indices = read(proto.indices);
  if (indices.rank() == 1) {
    indices = indices.reshaped({indices.size(), 1});
    zeros = zeros.reshaped({zeros.size()});
  }
  return evaluate(ScatterND{}, {zeros, indices, values})[0].reshaped(shape);
}

Tensor TensorReader::read_external(DType dtype, const Extents& shape,
                                   const Properties& properties) {
  const std::string_view location =
      properties.contains("location") ? properties.at("location") : "";
  const MappedFile& file = open_external(location);
  const size_t size = file.bytes().size();
  const size_t offset = size_property(properties, "offset", 0);
  const size_t length = size_property(properties, "length", byte_size(dtype, shape));
  require(offset <= size && length <= size - offset,
          "it needs {} bytes from offset {} of \"{}\", which is truncated at {} bytes", length,
          offset, location, size);
  return from_bytes(dtype, shape, std::array{file.bytes().subspan(offset, length)}, &file);
}

const MappedFile& TensorReader::open_external(std::string_view location) {
  require(file_ != nullptr, "its data is in the file \"{}\": load the model by its path", location);
  const fs::path path = locate_external(path_, location);
  return external_files_.try_emplace(path, path).first->second;
}

}  // namespace whimbrel::onnx
