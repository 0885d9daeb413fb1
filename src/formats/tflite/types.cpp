#include "formats/tflite/types.h"

#include <algorithm>
#include <limits>

namespace whimbrel::tflite {

std::string describe(const schema::Tensor& tensor) {
  return fmt::format("tensor \"{}\"", text_of(tensor.name()));
}

bool is_complex(const schema::Tensor& tensor) {
  return tensor.type() == schema::ElementType::COMPLEX64 ||
         tensor.type() == schema::ElementType::COMPLEX128;
}

DType dtype_of(const schema::Tensor& tensor) {
  using enum schema::ElementType;
  switch (tensor.type()) {
    case COMPLEX64:
    case FLOAT32: return DType::f32;
    case COMPLEX128:
    case FLOAT64: return DType::f64;
    case FLOAT16: return DType::f16;
    case BFLOAT16: return DType::bf16;
    case INT2:
    case INT4:
    case INT8: return DType::i8;
    case INT16: return DType::i16;
    case INT32: return DType::i32;
    case INT64: return DType::i64;
    case UINT4:
    case UINT8: return DType::u8;
    case UINT16: return DType::u16;
    case UINT32: return DType::u32;
    case UINT64: return DType::u64;
    case BOOL: return DType::boolean;
    default:
      fail(ErrorCode::unsupported, "{} has the element type {} {}, which is not supported",
           describe(tensor), static_cast<int>(tensor.type()), EnumNameElementType(tensor.type()));
  }
}

int packed_bits(const schema::Tensor& tensor) {
  using enum schema::ElementType;
  return tensor.type() == INT4 || tensor.type() == UINT4 ? 4 : tensor.type() == INT2 ? 2 : 0;
}

Extents extents_of(const schema::Tensor& tensor) {
  if (count_of(tensor.shape()) + (is_complex(tensor) ? 1 : 0) > static_cast<int64_t>(max_rank)) {
    fail(ErrorCode::limit, "{} has more than {} axes", describe(tensor), max_rank);
  }
  Extents extents(numbers_of(tensor.shape()));
  if (is_complex(tensor)) extents.push_back(2);
  return extents;
}

Type input_type_of(const schema::Tensor& tensor, const std::string& name) {
  Shape shape = extents_of(tensor);
  const std::vector<int64_t> signature = numbers_of(tensor.shape_signature());
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == -1 || (axis < signature.size() && signature[axis] == -1)) {
      shape[axis] = Dim::symbol(fmt::format("{}_{}", name, axis));
    }
  }
  return {dtype_of(tensor), shape};
}

std::optional<Quantization> quantization_of(const schema::Tensor& tensor) {
  const schema::Quantization* stored = tensor.quantization();
  // Floats may carry the ranges that calibration saw.
  if (stored == nullptr || count_of(stored->scales()) == 0 || !is_integer(dtype_of(tensor))) {
    return std::nullopt;
  }
  const Type type{dtype_of(tensor), extents_of(tensor)};
  Quantization result{numbers_of<double>(stored->scales()), numbers_of(stored->zero_points()),
                      // Some converters give a bias the axis of its weights.
                      type.rank() == 1 ? 0 : stored->axis()};
  // The scale of a shape means nothing.
  if (size_of(type.dtype) > 2 && result.scales == std::vector{0.0}) return std::nullopt;
  // Converters give 0 to a channel whose weights are all zero, and so to its bias.
  if (result.scales.size() > 1) {
    std::ranges::replace(result.scales, 0.0, double{std::numeric_limits<float>::denorm_min()});
  }
  if (result.zero_points.empty()) result.zero_points = {0};
  validate_quantization(type, result, describe(tensor));
  const int64_t first = result.zero_points[0];
  if (std::ranges::count(result.zero_points, first) == std::ssize(result.zero_points)) {
    result.zero_points = {first};
  }
  if (result.axis < 0) result.axis += static_cast<int64_t>(type.rank());
  if (result.is_per_tensor()) result.axis = 0;
  return result;
}

}  // namespace whimbrel::tflite
