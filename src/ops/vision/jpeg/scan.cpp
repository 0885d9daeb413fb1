#include "ops/vision/jpeg/scan.h"

#include <algorithm>
#include <cstring>

namespace whimbrel::vision {
namespace {

// The end of the data is looked for after each unit, and no coefficient takes over four bytes.
constexpr size_t overrun = D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 32;

}  // namespace

Scan::Scan(jpeg_decompress_struct& info)
    : jpeg_entropy_decoder{}, info_(info), original_(info.entropy) {
  unstuff();
  decode_mcu = [](j_decompress_ptr codec, JBLOCKROW* blocks) -> boolean {
    static_cast<Scan*>(codec->entropy)->next_unit(blocks);
    return TRUE;
  };
  info.entropy = this;
}

void Scan::stop_at(int64_t row) {
  const int64_t units_per_band = info_.comps_in_scan == 1 ? component_of(0).v_samp_factor : 1;
  const int64_t bands = row / (info_.max_v_samp_factor * DCTSIZE) + 1;
  end_unit_ = bands * units_per_band * info_.MCUs_per_row;
}

// Takes the scan out of libjpeg's input, without its markers and the zero behind each 0xff.
void Scan::unstuff() {
  jpeg_source_mgr& source = *info_.src;
  const uint8_t* next = source.next_input_byte;
  const uint8_t* const end = next + source.bytes_in_buffer;
  bytes_.reserve(source.bytes_in_buffer + overrun);
  while (next != end) {
    const auto* found = static_cast<const uint8_t*>(std::memchr(next, 0xff, end - next));
    bytes_.insert(bytes_.end(), next, found != nullptr ? found : end);
    next = found != nullptr ? found : end;
    const uint8_t* code = std::find_if(next, end, [](uint8_t byte) { return byte != 0xff; });
    if (code == end || (*code != 0 && *code != JPEG_RST0 + (borders_.size() - 1) % 8)) break;
    *code == 0 ? bytes_.push_back(0xff) : borders_.push_back(bytes_.size());
    next = code + 1;
  }
  borders_.push_back(bytes_.size());
  bytes_.resize(bytes_.size() + overrun);
  source.next_input_byte = next;
  source.bytes_in_buffer = end - next;
}

void Scan::start_interval() {
  if (intervals_begun_ + 1 == borders_.size()) ERREXIT(&info_, JWRN_HIT_MARKER);
  reader_ = BitReader(&bytes_[borders_[intervals_begun_++]]);
  reader_.refill();
  carried_ = {};
  next_restart_ = info_.restart_interval != 0 ? unit_ + info_.restart_interval : -1;
}

// A failure leaves by longjmp, so nothing here has a destructor.
void Scan::next_unit(JBLOCKROW* blocks) {
  if (unit_ >= end_unit_) return;
  if (unit_ == next_restart_) start_interval();
  decode(reader_, blocks, unit_++);
  if (reader_.has_passed(&bytes_[borders_[intervals_begun_]])) ERREXIT(&info_, JWRN_HIT_MARKER);
  if (reader_.is_damaged) ERREXIT(&info_, JWRN_HUFF_BAD_CODE);
}

}  // namespace whimbrel::vision
