#pragma once

// The ids, mask and types that models take together.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "whimbrel/ops/text.h"

namespace whimbrel::text {

/// No text is padded to more ids than this.
inline constexpr int64_t max_padded_length = int64_t{1} << 24;

/// One id, mask and type.
using Token = std::array<int64_t, 3>;

void require_padded_length(int64_t length);

/// The three types for one shape.
std::vector<Type> token_types(const Shape& shape);

/// Fills three new tensors in step, row by row.
class TokenWriter {
 public:
  explicit TokenWriter(const Extents& shape);

  /// Pads a row that will be given `count` more tokens, on the side where they will not be.
  void start_row(int64_t count, const Token& padding, Side side);
  void add(const Token& token) {
    for (size_t i = 0; i < token.size(); ++i) columns_[i][next_] = token[i];
    ++next_;
  }
  std::vector<Datum> finish() { return std::move(tensors_); }

 private:
  std::vector<Datum> tensors_;
  std::array<int64_t*, 3> columns_{};
  int64_t row_length_;
  int64_t row_end_ = 0;
  int64_t next_ = 0;
};

}  // namespace whimbrel::text
