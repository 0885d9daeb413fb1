#include "formats/tflite/file.h"

#include <algorithm>
#include <array>

#include "core/limit_checks.h"
#include "formats/tflite/sparse.h"
#include "formats/tflite/types.h"

namespace whimbrel::tflite {

Verified::Verified(Bytes bytes, bool (*verify)(flatbuffers::Verifier&), std::string_view what)
    // Whatever lies further is not part of the FlatBuffer.
    : bytes_(bytes.first(std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1))) {
  if (reinterpret_cast<uintptr_t>(bytes_.data()) % alignof(uint64_t) != 0) {
    copy_.assign(bytes_.begin(), bytes_.end());
  }
  const std::byte* first = copy_.empty() ? bytes_.data() : copy_.data();
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(first), bytes_.size());
  require(verify(verifier), "{} is damaged or truncated", what);
}

File::File(Bytes bytes, const MappedFile* mapping)
    : bytes_(bytes),
      mapping_(mapping),
      verified_(bytes, schema::VerifyModelBuffer, "the TFLite model") {
  constexpr uint32_t version = 3;
  if (model().version() != version) {
    fail(ErrorCode::unsupported, "the model has version {} of the TFLite format, not {}",
         model().version(), version);
  }
  for (const auto* graph : tables_of(model().subgraphs())) {
    require_within(Limit::nodes, count_of(graph->operators()), "the number of nodes");
    operators_ += count_of(graph->operators());
    spend_on(*graph);
  }
  for (const auto* signature : tables_of(model().signatures())) {
    spend(count_of(signature->key()));
    for (const auto* aliases : {signature->inputs(), signature->outputs()}) {
      for (const auto* alias : tables_of(aliases)) spend(count_of(alias->name()));
    }
  }
}

Bytes File::buffer(int64_t position) const {
  if (position == 0 && count_of(model().buffers()) == 0) return {};
  const schema::Buffer& buffer = at(model().buffers(), position, "buffer");
  return inside_or_after(buffer.data(), buffer.offset(), buffer.size());
}

Bytes File::custom_options(const schema::Operator& op) const {
  return inside_or_after(op.custom_options(), op.custom_offset(), op.custom_size());
}

Bytes File::inside_or_after(const List<uint8_t>* inside, uint64_t offset, uint64_t size) const {
  if (count_of(inside) > 0) return std::as_bytes(std::span(inside->data(), inside->size()));
  if (offset <= 1) return {};  // writers hold the field's place with 1
  require(offset <= bytes_.size() && size <= bytes_.size() - offset,
          "it needs {} bytes from offset {}, but the file is truncated at {} bytes", size, offset,
          bytes_.size());
  return bytes_.subspan(offset, size);
}

schema::Builtin File::code_of(const schema::Operator& op) const {
  const schema::OperatorCode& code = at(model().operator_codes(), op.code(), "operator code");
  return std::max(code.code(), static_cast<schema::Builtin>(code.short_code()));
}

std::string File::name_of(const schema::Operator& op) const {
  const schema::Builtin code = code_of(op);
  if (code == schema::Builtin::CUSTOM) {
    return text_of(model().operator_codes()->Get(op.code())->custom_name());
  }
  const std::string name = EnumNameBuiltin(code);
  return name.empty() ? fmt::format("built-in {}", static_cast<int>(code)) : name;
}

Tensor File::contents_of(const schema::Tensor& tensor) {
  if (tensor.external_buffer() != 0) {
    fail(ErrorCode::unsupported, "weights in another file are not supported");
  }
  const Bytes stored = buffer(tensor.buffer());
  const Extents shape = extents_of(tensor);
  if (stored.empty() && tensor.sparsity() == nullptr) return {};
  const DType dtype = dtype_of(tensor);
  if (tensor.sparsity() != nullptr) {
    Tensor dense = zeros(dtype, shape);
    scatter_sparse(*tensor.sparsity(), stored, dense);
    return with_valid_booleans(dense);
  }
  const int bits = packed_bits(tensor);
  if (bits == 0) return copy(dtype, shape, stored);
  spend(stored.size() * 8 / bits);
  return unpack(dtype, shape, Tensor::borrow(DType::u8, {std::ssize(stored)}, stored.data()), bits);
}

Tensor File::copy(DType dtype, const Extents& shape, Bytes stored) {
  expect_stored(dtype, shape, byte_size(dtype, shape), stored.size(), "bytes");
  Tensor& known = copies_[stored.data()];
  if (!known || known.dtype() != dtype || known.byte_size() != stored.size()) {
    spend(stored.size());
    known = from_bytes(dtype, shape, std::array{stored}, mapping_);
  }
  return known.reshaped(shape);
}

Tensor File::zeros(DType dtype, const Extents& shape) {
  spend(byte_size(dtype, shape));
  return Tensor::zeros(dtype, shape);
}

void File::spend(size_t bytes) {
  // Weights of 2 bits fill four times their size, and as much again when they are transposed.
  const size_t limit = 8 * bytes_.size() + (size_t{1} << 30);
  bytes_spent_ += bytes;
  if (bytes_spent_ > limit) {
    fail(ErrorCode::limit,
         "the tensors and names of a model of this size may fill at most {} bytes", limit);
  }
}

void File::spend_on(const schema::Subgraph& graph) {
  const auto spend_on_tensors = [&](const List<int32_t>* positions) {
    for (const int64_t position : numbers_of(positions)) {
      spend(sizeof(Tensor));
      if (position < 0 || position >= count_of(graph.tensors())) continue;  // its reader refuses it
      const schema::Tensor& tensor = *graph.tensors()->Get(position);
      spend(count_of(tensor.name()) + sizeof(int64_t) * count_of(tensor.shape_signature()));
      if (const schema::Quantization* lists = tensor.quantization()) {
        spend(sizeof(double) * std::max(count_of(lists->scales()), count_of(lists->zero_points())));
      }
    }
  };
  spend_on_tensors(graph.inputs());
  spend_on_tensors(graph.outputs());
  for (const schema::Operator* op : tables_of(graph.operators())) {
    spend_on_tensors(op->inputs());
    spend_on_tensors(op->outputs());
    spend(name_of(*op).size() + count_of(op->custom_options()));
    spend(std::min<uint64_t>(op->custom_size(), bytes_.size()));  // its reader refuses more
    if (const auto* variable = op->options_as_VariableOptions()) {
      spend(count_of(variable->container()) + count_of(variable->name()));
    }
  }
}

void File::count_operator() {
  const int64_t limit = 32 * operators_ + 10'000;
  if (++operators_translated_ > limit) {
    fail(ErrorCode::limit, "the subgraphs of a model of this size may unfold to at most {} nodes",
         limit);
  }
}

}  // namespace whimbrel::tflite
