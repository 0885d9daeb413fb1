#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string_view>

#include "core/file.h"
#include "formats/onnx/proto.h"
#include "whimbrel/tensor.h"

namespace whimbrel::onnx {

/// The element type with this number in TensorProto.DataType.
DType to_dtype(int64_t data_type);

/// Copies tensors out of a model and its external data. What has been copied from a file leaves
/// memory at once, so that the weights are never held twice.
class TensorReader {
 public:
  /// For a model in memory, which cannot have external data.
  TensorReader() = default;
  TensorReader(const MappedFile& file, std::filesystem::path path);

  /// Decodes a TensorProto.
  Tensor read(std::string_view message);
  /// Decodes a SparseTensorProto, with its zeros filled in.
  Tensor read_sparse(std::string_view message);

 private:
  Tensor read_external(DType dtype, const Extents& shape, const Properties& properties);
  const MappedFile& open_external(std::string_view location);

  const MappedFile* file_ = nullptr;
  std::filesystem::path path_;
  std::map<std::filesystem::path, MappedFile> external_files_;
  size_t sparse_bytes_ = 0;
};

}  // namespace whimbrel::onnx
