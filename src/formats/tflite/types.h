#pragma once

// What a file declares of a tensor. A complex tensor is one of floats with a last axis of 2.

#include <optional>
#include <string>

#include "formats/tflite/file.h"
#include "whimbrel/quantization.h"

namespace whimbrel::tflite {

/// `tensor "conv1/weights"`, as errors name it.
std::string describe(const schema::Tensor& tensor);

bool is_complex(const schema::Tensor& tensor);
DType dtype_of(const schema::Tensor& tensor);

/// 2 or 4 for numbers that share a byte in the file and have one each here, or else 0.
int packed_bits(const schema::Tensor& tensor);
/// The shape that it had when the model was converted.
Extents extents_of(const schema::Tensor& tensor);
/// With a symbol, such as "`name`_0", for each extent that may vary.
Type input_type_of(const schema::Tensor& tensor, const std::string& name);

/// Validated. Nothing for a tensor of plain numbers.
std::optional<Quantization> quantization_of(const schema::Tensor& tensor);

}  // namespace whimbrel::tflite
