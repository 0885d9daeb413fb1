// Truncation and padding.

#include "ops/text/ids.h"

#include <algorithm>

#include "core/check.h"
#include "core/strides.h"

namespace whimbrel::text {
namespace {

void require_ids(const Inputs& in, Kind kind) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in.has(i)) continue;
    require(in[i].kind == kind && in[i].dtype == DType::i64 && in[i].rank() == 1,
            "expected {}, i64[n], but found {}", kind == Kind::tensor ? "ids" : "a batch of ids",
            in[i]);
  }
}

// The tokens of one text: the inputs themselves, or one item of each.
class Row {
 public:
  explicit Row(std::span<const Datum> in, size_t item = 0) {
    for (size_t i = 0; i < in.size(); ++i) {
      if (in[i].empty()) continue;
      require(!in[i].is_sequence() || item < in[i].sequence().size(), "a batch lacks item {}",
              item);
      columns_[i] =
          (in[i].is_sequence() ? in[i].sequence()[item] : in[i].tensor()).values<int64_t>();
      require(std::ssize(columns_[i]) == size(), "there are {} ids, but a mask or types for {}",
              size(), columns_[i].size());
    }
  }

  int64_t size() const { return std::ssize(columns_[0]); }

  void copy(int64_t first, int64_t count, TokenWriter& writer) const {
    const auto& [ids, mask, types] = columns_;
    for (int64_t i = first; i < first + count; ++i) {
      writer.add({ids[i], mask.empty() ? 1 : mask[i], types.empty() ? 0 : types[i]});
    }
  }

 private:
  std::array<std::span<const int64_t>, 3> columns_;
};

}  // namespace

void require_padded_length(int64_t length) {
  require(length > 0, "expected a positive length, but found {}", length);
  if (length > max_padded_length) {
    fail(ErrorCode::limit, "ids are padded to at most {}, not {}", max_padded_length, length);
  }
}

std::vector<Type> token_types(const Shape& shape) { return {3, Type{DType::i64, shape}}; }

TokenWriter::TokenWriter(const Extents& shape) : row_length_(shape.back()) {
  tensors_.reserve(columns_.size());
  for (int64_t*& column : columns_) {
    Tensor tensor(DType::i64, shape);
    column = tensor.data<int64_t>();
    tensors_.emplace_back(std::move(tensor));
  }
}

void TokenWriter::start_row(int64_t count, const Token& padding, Side side) {
  const int64_t start = row_end_;
  row_end_ += row_length_;
  next_ = side == Side::left ? start : start + count;
  for (int64_t i = count; i < row_length_; ++i) add(padding);
  if (side == Side::right) next_ = start;
}

std::vector<Type> Truncate::takes() { return {{DType::i64, {Dim::unknown()}}}; }

std::vector<Type> Truncate::infer(const Inputs& in) const {
  require_ids(in, Kind::tensor);
  require(length > 0, "expected a positive length, but found {}", length);
  return token_types({min(in[0].shape[0], length)});
}

std::vector<Datum> Truncate::compute(std::span<const Datum> in) const {
  const Row row(in);
  const int64_t count = std::min(row.size(), length);
  TokenWriter writer({count});
  row.copy(side == Side::left ? row.size() - count : 0, count, writer);
  return writer.finish();
}

std::vector<Type> Pad::takes() { return Truncate::takes(); }

std::vector<Type> Pad::infer(const Inputs& in) const {
  require_ids(in, Kind::tensor);
  require_padded_length(length);
  return token_types({length});
}

std::vector<Datum> Pad::compute(std::span<const Datum> in) const {
  const Row row(in);
  require(row.size() <= length, "{} ids do not fit in {}: truncate them first", row.size(), length);
  TokenWriter writer({length});
  writer.start_row(row.size(), {id, 0, 0}, side);
  row.copy(0, row.size(), writer);
  return writer.finish();
}

std::vector<Type> PadBatch::takes() { return {{DType::i64, {Dim::unknown()}, Kind::sequence}}; }

std::vector<Type> PadBatch::infer(const Inputs& in) const {
  require_ids(in, Kind::sequence);
  require_padded_length(multiple);
  return token_types({Dim::unknown(), Dim::unknown()});
}

std::vector<Datum> PadBatch::compute(std::span<const Datum> in) const {
  std::vector<Row> rows;
  int64_t longest = 0;
  for (size_t item = 0; item < in[0].sequence().size(); ++item) {
    longest = std::max(longest, rows.emplace_back(in, item).size());
  }
  TokenWriter writer({std::ssize(rows), round_up(longest, multiple)});
  for (const Row& row : rows) {
    writer.start_row(row.size(), {id, 0, 0}, side);
    row.copy(0, row.size(), writer);
  }
  return writer.finish();
}

}  // namespace whimbrel::text
