#include "ops/audio/framing.h"

#include <algorithm>

#include "core/check.h"
#include "ops/audio/clip.h"
#include "ops/math/spectra.h"

namespace whimbrel::audio {
namespace {

// Copies the samples [first, first + count) of a line, which may lie beyond either end.
float* copy_padded(std::span<const float> line, int64_t first, int64_t count, bool reflects,
                   float* to) {
  const int64_t size = std::ssize(line);
  const auto beyond = [&](int64_t position) {
    if (!reflects || size == 0) return 0.0F;
    const int64_t period = std::max<int64_t>(2 * size - 2, 1);
    const int64_t folded = std::abs(position) % period;
    return line[std::min(folded, period - folded)];
  };
  const int64_t end = first + count;
  for (; first < std::min<int64_t>(end, 0); ++first) *to++ = beyond(first);
  if (const int64_t inside = std::min(end, size) - first; inside > 0) {
    to = std::copy_n(line.begin() + first, inside, to);
    first += inside;
  }
  for (; first < end; ++first) *to++ = beyond(first);
  return to;
}

Framing framing_of(const Frame& op) {
  require_between(op.length, 1, max_samples, "the length");
  require_between(op.context, 0, max_samples, "the context");
  return {.length = op.context + op.length,
          .hop = op.hop == 0 ? op.length : op.hop,
          .before = op.context,
          .after = op.pad_end ? op.length - 1 : 0,
          .sample_rate = op.sample_rate,
          .stream = op.stream};
}

}  // namespace

Dim Framing::frame_count(const Inputs& in) const {
  require_clip(in, stream, counter_count);
  require_between(hop, 1, max_samples, "the hop");
  if (sample_rate != 0) require_sample_rate(sample_rate);
  return stream ? Dim::unknown() : count_frames(in[0].shape.back() + before + after, length, hop);
}

std::vector<Type> Framing::infer(const Inputs& in) const {
  const Dim count = frame_count(in);
  const Dim covered = (count - 1) * hop + length;
  return with_state({with_last(in[0], {max(covered, 0)})}, stream, counter_count);
}

std::vector<Datum> Framing::compute(std::span<const Datum> in) const {
  require_rate_of(in, sample_rate);
  const Clip clip(in, stream);
  // The counter tells where the next frame starts among the held samples, with padding before them.
  const int64_t start = (stream ? in[counters_input].tensor().integer_at(0) : 0) - before;
  require(start >= -before && start <= hop, "the stream's state is not one that it can reach");
  const int64_t end = clip.length() + (clip.is_complete() ? after : 0);
  const bool awaits_mirror = reflects && !clip.is_complete() && clip.length() <= -start;
  const int64_t count = awaits_mirror ? 0 : count_frames(end - start, length, hop).value();

  const int64_t covered = std::max<int64_t>((count - 1) * hop + length, 0);
  Tensor stretch = clip.result({covered});
  auto* to = stretch.data<float>();
  for (int64_t i = 0; i < clip.lines(); ++i) {
    to = copy_padded({clip.line(i), static_cast<size_t>(clip.length())}, start, covered, reflects,
                     to);
  }

  std::vector<Datum> results{stretch};
  if (clip.is_complete()) {
    for (const Tensor& state : stream_state(stream, counter_count)) results.emplace_back(state);
  } else {
    // The reflection of the clip's end may reach one sample further back than the last frame.
    const int64_t next = start + count * hop;
    const int64_t first = std::clamp<int64_t>(next - 1, 0, clip.length());
    results.emplace_back(clip.held_from(first));
    results.emplace_back(Tensor::of<int64_t>({next - first + before}));
  }
  return results;
}

std::vector<Type> Frame::takes() { return any_samples(); }

std::vector<Tensor> Frame::initial_state() const {
  return stream_state(stream, Framing::counter_count);
}

std::vector<Type> Frame::infer(const Inputs& in) const {
  const Framing framing = framing_of(*this);
  const Dim count = framing.frame_count(in);
  return with_state({with_last(in[0], {count, framing.length})}, stream, Framing::counter_count);
}

std::vector<Datum> Frame::compute(std::span<const Datum> in) const {
  const Framing framing = framing_of(*this);
  std::vector<Datum> results = framing.compute(in);
  const Clip stretch(results, false);
  const int64_t count = count_frames(stretch.length(), framing.length, framing.hop).value();
  require_sample_limit(stretch.lines() * count, framing.length);
  Tensor frames = stretch.result({count, framing.length});
  auto* to = frames.data<float>();
  for (int64_t i = 0; i < stretch.lines(); ++i) {
    for (int64_t frame = 0; frame < count; ++frame) {
      to = std::copy_n(stretch.line(i) + frame * framing.hop, framing.length, to);
    }
  }
  results[0] = frames;
  return results;
}

}  // namespace whimbrel::audio
