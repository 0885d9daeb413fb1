#pragma once

#include "formats/tflite/file.h"

namespace whimbrel::tflite {

/// Puts the stored elements of a sparse tensor in their places in `dense`, which holds zeros.
void scatter_sparse(const schema::Sparsity& sparsity, Bytes stored, Tensor& dense);

}  // namespace whimbrel::tflite
