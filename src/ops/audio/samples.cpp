// Mixing down and padding.

#include <algorithm>

#include "core/check.h"
#include "ops/audio/clip.h"

namespace whimbrel::audio {

std::vector<Type> MixDown::takes() { return {{DType::f32, {Dim::unknown(), Dim::unknown()}}}; }

Type MixDown::infer(const Inputs& in) {
  require_clip(in, false);
  require(in[0].rank() <= 2, "expected f32[channels,n], but found {}", in[0]);
  return in[0].with_shape({in[0].shape.back()});
}

std::vector<Datum> MixDown::compute(std::span<const Datum> in) {
  // Low enough to catch a chunk that is laid out as [n,channels].
  constexpr int64_t max_channels = 64;
  const Clip clip(in, false);
  require(clip.lines() >= 1 && clip.lines() <= max_channels,
          "expected f32[channels,n] with 1 to {} channels, but found {}", max_channels,
          Type::of(in[0].tensor()));
  if (clip.lines() == 1) return {in[0].tensor().reshaped({clip.length()})};
  Tensor mixed = Tensor::zeros(DType::f32, {clip.length()});
  const std::span<float> sums = mixed.values<float>();
  for (int64_t i = 0; i < clip.lines(); ++i) {
    std::transform(sums.begin(), sums.end(), clip.line(i), sums.begin(), std::plus());
  }
  for (float& sum : sums) sum /= static_cast<float>(clip.lines());
  return {mixed};
}

std::vector<Type> Pad::takes() { return any_samples(); }

Type Pad::infer(const Inputs& in) const {
  require_clip(in, false);
  require_between(length, 1, max_samples, "the length");
  if (sample_rate != 0) require_sample_rate(sample_rate);
  return with_last(in[0], {length});
}

std::vector<Datum> Pad::compute(std::span<const Datum> in) const {
  require_rate_of(in, sample_rate);
  const Clip clip(in, false);
  require(truncate || clip.length() <= length,
          "the clip has {0} samples, but only {1} fit: put `frame {1}` before, or set `truncate`",
          clip.length(), length);
  if (clip.length() == length) return {in[0]};
  require_sample_limit(clip.lines(), length);
  Tensor padded = clip.result({length});
  const int64_t kept = std::min(length, clip.length());
  auto* to = padded.data<float>();
  for (int64_t i = 0; i < clip.lines(); ++i) {
    to = std::fill_n(std::copy_n(clip.line(i), kept, to), length - kept, 0.0F);
  }
  return {padded};
}

}  // namespace whimbrel::audio
