#pragma once

// The bits of a JPEG's scan, and their Huffman codes (ITU-T T.81, annexes C and F).

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "ops/vision/jpeg/libjpeg.h"

namespace whimbrel::vision {

/// Where each coefficient of the zigzag order lies in a block. Damaged data can count past the
/// last.
inline constexpr auto natural_order = [] {
  std::array<uint8_t, 3 * DCTSIZE2> order{};
  order.fill(DCTSIZE2 - 1);
  size_t next = 0;
  for (int diagonal = 0; diagonal < 2 * DCTSIZE - 1; ++diagonal) {
    for (int i = std::max(diagonal - DCTSIZE + 1, 0); i <= std::min(diagonal, DCTSIZE - 1); ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      order[next++] = row * DCTSIZE + diagonal - row;
    }
  }
  return order;
}();

/// Reads bytes without stuffing, and does not look where they end.
class BitReader {
 public:
  explicit BitReader(const uint8_t* bytes = nullptr) : next_(bytes) {}

  /// Brings the bits at hand to 56 at least, without a branch.
  void refill() {
    uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    bits_ |= __builtin_bswap64(word) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }

  /// `count` is above 0.
  uint64_t peek(uint64_t count) const { return bits_ >> (64 - count); }
  void skip(uint64_t count) {
    bits_ <<= count;
    count_ -= count;
  }
  uint64_t take(uint64_t count) {
    const uint64_t value = bits_ >> 1 >> (63 - count);
    skip(count);
    return value;
  }
  /// A coefficient of so many bits. It is negative if the first of them is 0.
  int take_number(uint64_t size) {
    const int if_negative = static_cast<int>(bits_ >> 63) - 1;
    return static_cast<int>(take(size)) + (if_negative & (1 - (1 << size)));
  }

  bool has_passed(const uint8_t* end) const { return next_ - count_ / 8 > end; }

  /// Set by whoever finds bits that mean nothing.
  bool is_damaged = false;

 private:
  const uint8_t* next_;
  uint64_t bits_ = 0;  // from the top down
  uint64_t count_ = 0;
};

class HuffmanCode {
 public:
  /// Codes up to this length are looked up in one step.
  static constexpr int short_bits = 11;

  struct Symbol {
    uint8_t length = 0;  // 0 for the start of a longer code
    uint8_t value = 0;
  };

  /// libjpeg has checked the table.
  explicit HuffmanCode(const JHUFF_TBL& table) : table_(table) {
    auto* next = short_codes_.begin();
    for (uint8_t length = 1; length <= short_bits; ++length) {
      for (int i = 0; i < table.bits[length]; ++i) {
        next = std::fill_n(next, 1 << (short_bits - length),
                           Symbol{length, table.huffval[short_count_++]});
      }
    }
    first_long_ = next - short_codes_.begin();
  }

  Symbol starting(uint64_t window) const { return short_codes_[window]; }

  /// Takes a symbol, and leaves 40 bits at hand. There must be `short_bits` before.
  int read(BitReader& reader) const {
    Symbol symbol = starting(reader.peek(short_bits));
    reader.refill();
    if (symbol.length == 0) [[unlikely]] {
      symbol = long_code(reader.peek(16));
      reader.is_damaged |= symbol.length == 0;
    }
    reader.skip(symbol.length);
    return symbol.value;
  }

 private:
  Symbol long_code(int64_t window) const {
    int64_t first = first_long_;
    int64_t index = short_count_;
    for (uint8_t length = short_bits + 1; length <= 16; ++length) {
      const int64_t rank = (window >> (16 - length)) - 2 * first;
      if (rank < table_.bits[length]) return {length, table_.huffval[index + rank]};
      first = 2 * first + table_.bits[length];
      index += table_.bits[length];
    }
    return {};
  }

  const JHUFF_TBL& table_;
  std::array<Symbol, 1 << short_bits> short_codes_{};
  int64_t short_count_ = 0;
  int64_t first_long_ = 0;
};

}  // namespace whimbrel::vision
