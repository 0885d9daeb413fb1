#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string_view>

#include "core/file.h"
#include "formats/onnx/proto.h"
#include "formats/stored.h"
#include "whimbrel/tensor.h"

namespace whimbrel::onnx {

/// The element type with this number in TensorProto.DataType.
DType to_dtype(int64_t data_type);
/// The same, but with integers of 4 and 2 bits, which each take a byte in our tensors.
DType to_stored_dtype(int64_t data_type);
/// The width of such integers, and 0 for other types.
int64_t narrow_bits(int64_t data_type);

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
  /// The `narrow_bits` of the type in which the file stored a tensor that was read here.
  int64_t narrow_bits(const Tensor& tensor) const;

 private:
  Tensor read_elements(const TensorProto& proto, DType dtype, const Extents& shape);
  Tensor read_external(DType dtype, const Extents& shape, const Properties& properties);
  const MappedFile& open_external(std::string_view location);

  const MappedFile* file_ = nullptr;
  std::filesystem::path path_;
  std::map<std::filesystem::path, MappedFile> external_files_;
  std::map<std::shared_ptr<Buffer>, int64_t> narrow_bits_;
  size_t sparse_bytes_ = 0;
};

}  // namespace whimbrel::onnx
