// Each look-up has to wait for the one before, so one takes two coefficients where it can.

#include <optional>

#include "ops/vision/jpeg/scan.h"

namespace whimbrel::vision {
namespace {

constexpr int window_bits = HuffmanCode::short_bits;
constexpr int last = DCTSIZE2 - 1;

// How far an AC symbol moves along the zigzag. The end of a block passes its last coefficient.
int advance_of(int symbol) {
  return symbol % 16 != 0 || symbol == 0xf0 ? symbol / 16 + 1 : DCTSIZE2;
}

// What the bits of a window say: a symbol and its coefficient, perhaps with a lead before them.
struct Step {
  uint8_t length = 0;  // 0 if the window says too little
  uint8_t advance = 0;
  // The coefficient is `base` plus the step's last bits, where those lie beyond the window.
  int16_t base = 0;
  uint8_t low_mask = 0;
  // Without a lead, a zero is written where there is one anyway.
  uint8_t lead_length = 0;
  uint8_t lead_advance = 1;
  int8_t lead = 0;
};

class AcCode {
 public:
  explicit AcCode(const JHUFF_TBL& table) : code_(table) {
    for (size_t window = 0, count = 0; window < steps_.size(); window += count) {
      const Step first = step_at(window, 0);
      const bool can_lead =
          first.length != 0 && first.advance <= last && std::abs(first.base) < 128;
      count = first.length == 0 ? 1 : 1 << std::max(window_bits - first.length, 0);
      for (size_t i = 0; i < count; ++i) {
        Step both = can_lead ? step_at(i, first.length) : Step();
        both.advance += first.advance;
        both.lead_length = first.length;
        both.lead_advance = first.advance;
        both.lead = static_cast<int8_t>(first.base);
        steps_[window + i] = both.length == 0 ? first : both;
      }
    }
  }

  [[gnu::always_inline]] void read(BitReader& reader, JCOEF* block) const {
    for (size_t k = 0; k < last;) {
      const Step& step = steps_[reader.peek(window_bits)];
      const uint64_t length = step.length;
      if (length == 0) [[unlikely]] {
        const int symbol = code_.read(reader);
        k += advance_of(symbol);
        block[natural_order[k]] = static_cast<JCOEF>(reader.take_number(symbol % 16));
        continue;
      }
      reader.refill();
      const size_t lead_k = k + step.lead_advance;
      block[natural_order[lead_k]] = step.lead;  // NOLINT(bugprone-signed-char-misuse)
      if (lead_k >= last && step.lead_length != 0) return reader.skip(step.lead_length);
      k += step.advance;
      block[natural_order[k]] =
          static_cast<JCOEF>(step.base + (reader.peek(length) & step.low_mask));
      reader.skip(length);
    }
  }

 private:
  // The symbol that starts so many bits into the window, if its code and its sign lie within.
  Step step_at(size_t window, int start) const {
    if (start >= window_bits) return {};
    const auto [length, symbol] = code_.starting((window << start) % steps_.size());
    const int size = symbol % 16;
    const int end = start + length + size;
    const int beyond = std::max(end - window_bits, 0);
    if (length == 0 || beyond > std::min(std::max(size - 1, 0), 8)) return {};
    const int bits =
        static_cast<int>(window << beyond >> (window_bits + beyond - end)) % (1 << size);
    return {.length = static_cast<uint8_t>(end),
            .advance = static_cast<uint8_t>(advance_of(symbol)),
            .base = static_cast<int16_t>(2 * bits >= 1 << size ? bits : bits + 1 - (1 << size)),
            .low_mask = static_cast<uint8_t>((1 << beyond) - 1)};
  }

  HuffmanCode code_;
  std::array<Step, 1 << window_bits> steps_;
};

class SequentialScan final : public Scan {
 public:
  explicit SequentialScan(jpeg_decompress_struct& info) : Scan(info) {
    for (int block = 0; block < info.blocks_in_MCU; ++block) {
      const int dc = component_of(block).dc_tbl_no;
      const int ac = component_of(block).ac_tbl_no;
      if (!dc_codes_[dc]) dc_codes_[dc].emplace(*info.dc_huff_tbl_ptrs[dc]);
      if (!ac_codes_[ac]) ac_codes_[ac].emplace(*info.ac_huff_tbl_ptrs[ac]);
      codes_[block] = {&*dc_codes_[dc], &*ac_codes_[ac]};
    }
  }

 private:
  void decode(BitReader& shared, JBLOCKROW* blocks, int64_t /*unit*/) override {
    BitReader reader = shared;  // which can then stay in registers
    for (int i = 0; i < info_.blocks_in_MCU; ++i) {
      JCOEF* block = blocks != nullptr ? *blocks[i] : unwanted_.data();
      block[0] = static_cast<JCOEF>(read_dc(reader, *codes_[i].first, i));
      codes_[i].second->read(reader, block);
    }
    shared = reader;
  }

  std::array<std::optional<HuffmanCode>, NUM_HUFF_TBLS> dc_codes_;
  std::array<std::optional<AcCode>, NUM_HUFF_TBLS> ac_codes_;
  std::array<std::pair<const HuffmanCode*, const AcCode*>, D_MAX_BLOCKS_IN_MCU> codes_{};
  std::array<JCOEF, DCTSIZE2> unwanted_{};
};

}  // namespace

std::unique_ptr<Scan> sequential_scan(jpeg_decompress_struct& info) {
  return std::make_unique<SequentialScan>(info);
}

}  // namespace whimbrel::vision
