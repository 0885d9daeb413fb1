#pragma once

// What convolutions and matrix products share.

#include <cstdint>
#include <vector>

#include "formats/tflite/translation.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel::tflite {

/// The inputs of a Conv, ConvTranspose or MatMul, in the order and layout of that operator.
struct Product {
  QuantizedValue data;
  QuantizedValue weights;
  /// The position of the bias among the inputs. It may be left out.
  size_t bias_input = 2;
  Activation activation = Activation::none;
  /// Whether float data is quantised over a symmetric range, to meet quantised weights.
  bool symmetric = true;
};

/// Output 0: in floats, in integers, or of float data and quantised weights.
Value add_product(Translation& t, const Op& op, const Product& product);

/// An input with its axes in this order, and its quantisation to match.
QuantizedValue rearranged(Translation& t, QuantizedValue operand, const std::vector<int64_t>& perm);

/// Weights that meet float data. The first converters labelled such i8 weights as u8.
QuantizedValue hybrid_weights(Translation& t, QuantizedValue weights);

Padding padding_of(schema::Padding padding);

}  // namespace whimbrel::tflite
