#pragma once

// Undoing the Huffman codes is most of the work on a JPEG, and cropping or scaling saves none of
// it. libjpeg is built of replaceable modules, and these decoders take the place of its own for
// that step. They give it the same coefficients, and it does all the rest.

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "ops/vision/jpeg/bits.h"

// clang-format off
#include <jpegint.h>
// clang-format on

namespace whimbrel::vision {

/// Decodes the scan whose header libjpeg has just read, for as long as it lives.
class Scan : jpeg_entropy_decoder {
 public:
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;
  virtual ~Scan() { info_.entropy = original_; }

  /// Leaves out the blocks that lie wholly below this row of the full-size picture.
  void stop_at(int64_t row);

 protected:
  explicit Scan(jpeg_decompress_struct& info);

  /// Decodes one minimum coded unit. `blocks` is null in the rows that libjpeg skips.
  virtual void decode(BitReader& reader, JBLOCKROW* blocks, int64_t unit) = 0;

  const jpeg_component_info& component_of(int block) const {
    return *info_.cur_comp_info[info_.MCU_membership[block]];
  }
  /// Takes the difference from the component's last DC coefficient, and gives the new one.
  uint32_t read_dc(BitReader& reader, const HuffmanCode& code, int block) {
    return carried_.dc[info_.MCU_membership[block]] += reader.take_number(code.read(reader));
  }

  jpeg_decompress_struct& info_;
  /// What a restart marker resets.
  struct {
    std::array<uint32_t, MAX_COMPS_IN_SCAN> dc{};
    int64_t empty_blocks = 0;
  } carried_;

 private:
  void unstuff();
  void start_interval();
  void next_unit(JBLOCKROW* blocks);

  jpeg_entropy_decoder* original_;
  std::vector<uint8_t> bytes_;
  std::vector<size_t> borders_{0};  // of the intervals between restart markers
  size_t intervals_begun_ = 0;
  BitReader reader_;
  int64_t unit_ = 0;
  int64_t next_restart_ = 0;
  int64_t end_unit_ = INT64_MAX;
};

/// For each block of each component, which coefficients are not zero, by their zigzag order.
using Occupancy = std::array<std::vector<uint64_t>, MAX_COMPONENTS>;

std::unique_ptr<Scan> sequential_scan(jpeg_decompress_struct& info);
/// `occupancy` starts empty, and is handed from scan to scan.
std::unique_ptr<Scan> progressive_scan(jpeg_decompress_struct& info, Occupancy& occupancy);

}  // namespace whimbrel::vision
