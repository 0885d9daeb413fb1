#pragma once

#include <cstdint>
#include <vector>

#include "whimbrel/ops/audio.h"

namespace whimbrel::audio {

/// Pads a clip by `before` and `after`, and gives the stretch that its whole frames cover. In a
/// stream, those are the frames that are ready. Frames and spectra are made from this.
struct Framing {
  static constexpr int64_t counter_count = 1;

  int64_t length = 1;
  int64_t hop = 1;
  int64_t before = 0;
  int64_t after = 0;
  bool reflects = false;
  int64_t sample_rate = 0;
  bool stream = false;
  WHIMBREL_OPERATOR(Framing, length, hop, before, after, reflects, sample_rate, stream)

  static constexpr Traits traits = stream_traits("samples");
  size_t output_count() const { return stream ? 3 : 1; }
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;

  /// Validates the inputs, and counts the frames.
  Dim frame_count(const Inputs& in) const;
};

}  // namespace whimbrel::audio
