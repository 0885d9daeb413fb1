// Each byte and its position make one key, so that the greatest key tells where the extreme is.

#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS

void find_extremes(const Extremes& job, Interval rows) {
  constexpr int position_bits = Extremes::position_bits;
  constexpr int32_t positions = (1 << position_bits) - 1;
  const hn::RebindToSigned<Floats> ints;
  const hn::Rebind<uint8_t, Floats> bytes;
  const int32_t flip = job.flip << position_bits | (job.last_of_ties ? 0 : positions);
  const auto length = static_cast<int32_t>(job.length);
  const uint8_t* input = job.input + rows.begin * length;
  int64_t* output = job.output;

  for (int64_t row = rows.begin; row < rows.end; ++row, input += length) {
    int32_t best = 0;
    if (length < lanes) {
      for (int32_t i = 0; i < length; ++i)
        best = static_cast<int32_t>(most(best, (input[i] << position_bits | i) ^ flip));
    } else {
      const auto keys = [&](int32_t i) HWY_ATTR {
        const auto numbers = hn::PromoteTo(ints, hn::LoadU(bytes, input + i));
        const auto places = hn::Iota(ints, 0) + hn::Set(ints, i);
        return hn::Xor(hn::Or(hn::ShiftLeft<position_bits>(numbers), places), hn::Set(ints, flip));
      };
      // The last vector may overlap the one before it.
      auto greatest = keys(length - lanes);
      for (int32_t i = 0; i < length - lanes; i += lanes) greatest = hn::Max(greatest, keys(i));
      best = hn::GetLane(hn::MaxOfLanes(ints, greatest));
    }
    output[row] = (best ^ flip) & positions;
  }
}

WHIMBREL_END_KERNELS
