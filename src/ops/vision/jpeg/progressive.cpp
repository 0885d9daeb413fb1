// The four kinds of scan of ITU-T T.81, annex G. A refinement has to know which coefficients are
// not zero. With those as a set of bits, it needs no branch for each one that it passes.

#include <bit>
#include <optional>

#include "ops/vision/jpeg/scan.h"

namespace whimbrel::vision {
namespace {

constexpr int sixteen_zeros = 15;  // as the run of a symbol without a coefficient

uint64_t from_bit(int k) { return k < 64 ? ~uint64_t{0} << k : 0; }

// The first bits of the DC coefficients, or one more.
class DcScan final : public Scan {
 public:
  explicit DcScan(jpeg_decompress_struct& info) : Scan(info) {
    for (int i = 0; i < info.comps_in_scan && info.Ah == 0; ++i) {
      codes_[i].emplace(*info.dc_huff_tbl_ptrs[info.cur_comp_info[i]->dc_tbl_no]);
    }
  }

 private:
  void decode(BitReader& reader, JBLOCKROW* blocks, int64_t /*unit*/) override {
    reader.refill();
    for (int i = 0; i < info_.blocks_in_MCU; ++i) {
      JCOEF& dc = (*blocks[i])[0];
      dc = static_cast<JCOEF>(info_.Ah == 0
                                  ? read_dc(reader, *codes_[info_.MCU_membership[i]], i) << info_.Al
                                  : dc | reader.take(1) << info_.Al);
    }
  }

  std::array<std::optional<HuffmanCode>, MAX_COMPS_IN_SCAN> codes_;
};

// The same for a band of AC coefficients. A unit is one block.
class AcScan final : public Scan {
 public:
  AcScan(jpeg_decompress_struct& info, Occupancy& occupancy)
      : Scan(info),
        code_(*info.ac_huff_tbl_ptrs[component_of(0).ac_tbl_no]),
        occupancy_(occupancy[component_of(0).component_index]),
        band_(from_bit(info.Ss) & ~from_bit(info.Se + 1)) {
    occupancy_.resize(size_t{info.MCUs_per_row} * info.MCU_rows_in_scan);
  }

 private:
  void decode(BitReader& shared, JBLOCKROW* blocks, int64_t unit) override {
    const bool is_empty = carried_.empty_blocks > 0;
    carried_.empty_blocks -= is_empty ? 1 : 0;
    const uint64_t known = occupancy_[unit] & band_;
    if (is_empty && (info_.Ah == 0 || known == 0)) return;
    BitReader reader = shared;  // which can then stay in registers
    occupancy_[unit] |=
        info_.Ah == 0 ? begin(reader, **blocks) : refine(reader, **blocks, known, is_empty);
    shared = reader;
  }

  // This block has no more new coefficients, and nor have some that follow.
  void end_band(BitReader& reader, int run) {
    carried_.empty_blocks = (1 << run) + static_cast<int64_t>(reader.take(run)) - 1;
  }

  // Both give the coefficients that they have made other than zero.
  [[gnu::always_inline]] uint64_t begin(BitReader& reader, JCOEF* block) {
    const int last = info_.Se;
    const int unit = 1 << info_.Al;
    uint64_t added = 0;
    for (int k = info_.Ss; k <= last; ++k) {
      const int symbol = code_.read(reader);
      const int run = symbol >> 4;
      const int size = symbol & 15;
      if (size == 0 && run != sixteen_zeros) {
        end_band(reader, run);
        break;
      }
      k += run;
      if (size == 0) continue;
      block[natural_order[k]] = static_cast<JCOEF>(reader.take_number(size) * unit);
      added |= uint64_t{1} << (k & 63);
    }
    return added;
  }

  // Runs count only zeros. Each known coefficient that a run passes gets a bit of correction.
  [[gnu::always_inline]] uint64_t refine(BitReader& reader, JCOEF* block, uint64_t known,
                                         bool is_empty) {
    const int last = info_.Se;
    const int unit = 1 << info_.Al;
    uint64_t corrections = 0;
    const auto take_corrections = [&](int count) {
      for (constexpr int most = 28; count > most; count -= most) {
        corrections = corrections << most | reader.take(most);
        reader.refill();
      }
      corrections = corrections << count | reader.take(count);
    };

    uint64_t added = 0;
    uint64_t zeros = band_ & ~known;
    int k = info_.Ss;
    while (!is_empty && k <= last) {
      const int symbol = code_.read(reader);
      const int run = symbol >> 4;
      const int size = symbol & 15;
      if (size == 0 && run != sixteen_zeros) {
        end_band(reader, run);
        break;
      }
      const int value = (2 * static_cast<int>(reader.peek(1)) - 1) * unit * size;
      reader.skip(size != 0 ? 1 : 0);
      for (int i = 0; i < 3; ++i) zeros &= zeros - (i < run ? 1 : 0);  // most runs are short
      for (int i = 3; i < run; ++i) zeros &= zeros - 1;
      reader.is_damaged |= size > (zeros != 0 ? 1 : 0);
      if (zeros == 0) break;
      const int target = std::countr_zero(zeros);
      zeros &= zeros - 1;
      take_corrections(target - k - run);
      block[natural_order[target]] = static_cast<JCOEF>(value);
      added |= uint64_t{size != 0} << target;
      k = target + 1;
    }
    reader.refill();
    take_corrections(std::popcount(known & from_bit(k)));

    for (; corrections != 0; corrections >>= 1) {
      const int highest = std::bit_width(known) - 1;
      known ^= uint64_t{1} << highest;
      JCOEF& coefficient = block[natural_order[highest]];
      const int step = static_cast<int>(corrections & 1) * unit;
      coefficient = static_cast<JCOEF>(coefficient + step * (1 | coefficient >> 15));
    }
    return added;
  }

  HuffmanCode code_;
  std::vector<uint64_t>& occupancy_;
  uint64_t band_;
};

}  // namespace

std::unique_ptr<Scan> progressive_scan(jpeg_decompress_struct& info, Occupancy& occupancy) {
  if (info.Ss == 0) return std::make_unique<DcScan>(info);
  return std::make_unique<AcScan>(info, occupancy);
}

}  // namespace whimbrel::vision
