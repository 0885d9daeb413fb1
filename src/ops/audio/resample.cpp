// An output sample depends only on the input near its time, and the pattern repeats once both rates
// have counted whole samples. So a stream needs no state from inside the resampler: it holds back
// the last input, from the start of such a period, and resamples that again with the next chunk.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include <soxr.h>

#include "core/check.h"
#include "core/strides.h"
#include "ops/audio/clip.h"

namespace whimbrel::audio {
namespace {

// The rate of the stream, the input that is no longer held, and the output that has been given.
constexpr int64_t counter_count = 3;

// torchaudio's filter: this many zero crossings on each side, at a share of the lower rate.
constexpr double sinc_crossings = 6;
constexpr double sinc_rolloff = 0.99;
// The filters of soxr's high quality reach up to 102 samples of the lower rate.
constexpr double soxr_crossings = 112;

class Conversion {
 public:
  Conversion(int64_t from, int64_t to, Resampler method)
      : from_(from),
        to_(to),
        in_(from / std::gcd(from, to)),
        out_(to / std::gcd(from, to)),
        method_(method) {
    const double crossings =
        method == Resampler::soxr_hq ? soxr_crossings : sinc_crossings / sinc_rolloff;
    reach_ = std::lround(std::ceil(crossings * std::max(1.0, 1 / ratio())));
  }

  /// librosa rounds up a product of doubles, which may lie just above a whole number.
  int64_t total_output(int64_t input) const {
    if (method_ != Resampler::soxr_hq) return ceil_div(input * out_, in_);
    return std::llround(std::ceil(static_cast<double>(input) * ratio()));
  }
  /// The output that no later input can change.
  int64_t settled_output(int64_t input) const {
    return std::max<int64_t>(input - reach_, 0) * out_ / in_;
  }
  /// The start of the last period before all that `output` depends on.
  int64_t first_input(int64_t output) const {
    return std::max<int64_t>(output * in_ / out_ - reach_, 0) / in_ * in_;
  }
  int64_t output_at(int64_t period_start) const { return period_start / in_ * out_; }

  /// Gives the output from `first` on, for an input with silence around it.
  void run(std::span<const float> input, int64_t first, std::span<float> output) const {
    if (method_ == Resampler::sinc_hann) return run_sinc(input, first, output);
    if (first == 0) return run_soxr(input, output);
    std::vector<float> all(first + output.size());
    run_soxr(input, all);
    std::ranges::copy(std::span(all).subspan(first), output.begin());
  }

 private:
  double ratio() const { return static_cast<double>(to_) / static_cast<double>(from_); }

  void run_soxr(std::span<const float> input, std::span<float> output) const {
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
    size_t done = 0;
    const soxr_error_t error = soxr_oneshot(static_cast<double>(from_), static_cast<double>(to_), 1,
                                            input.data(), input.size(), nullptr, output.data(),
                                            output.size(), &done, nullptr, &quality, &one_thread);
    require(error == nullptr, "cannot resample from {} to {} Hz: {}", from_, to_,
            soxr_strerror(error));
    std::ranges::fill(output.subspan(done), 0.0F);
  }

  // The weights of the inputs around an output, starting `reach_` before it.
  void append_weights(int64_t output, std::vector<float>& weights) const {
    const double cutoff = sinc_rolloff * std::min(1.0, ratio());
    const double fraction = static_cast<double>(output * in_ % out_) / static_cast<double>(out_);
    for (int64_t tap = -reach_; tap <= reach_; ++tap) {
      const double time = (static_cast<double>(tap) - fraction) * cutoff;
      const double angle = std::numbers::pi * std::clamp(time, -sinc_crossings, sinc_crossings);
      const double window = std::pow(std::cos(angle / sinc_crossings / 2), 2);
      weights.push_back(
          static_cast<float>(cutoff * window * (angle == 0 ? 1 : std::sin(angle) / angle)));
    }
  }

  void run_sinc(std::span<const float> input, int64_t first, std::span<float> output) const {
    std::vector<float> weights;
    for (int64_t i = 0; i < std::ssize(output); ++i) {
      if (i < out_) append_weights(first + i, weights);
      const int64_t middle = (first + i) * in_ / out_;
      const int64_t begin = std::max<int64_t>(middle - reach_, 0);
      const int64_t end = std::min(middle + reach_ + 1, std::ssize(input));
      const float* from = weights.data() + i % out_ * (2 * reach_ + 1) + begin - middle + reach_;
      output[i] = std::transform_reduce(input.begin() + begin, input.begin() + end, from, 0.0F);
    }
  }

  int64_t from_, to_;
  int64_t in_, out_;  // the samples of one period
  Resampler method_;
  int64_t reach_;
};

}  // namespace

std::vector<Type> Resample::takes() { return {any_samples()[0], {DType::i64}}; }

std::vector<Tensor> Resample::initial_state() const { return stream_state(stream, counter_count); }

std::vector<Type> Resample::infer(const Inputs& in) const {
  require_clip(in, stream, counter_count);
  require_sample_rate(rate);
  return with_state({with_last(in[0], {Dim::unknown()}), {DType::i64}}, stream, counter_count);
}

std::vector<Datum> Resample::compute(std::span<const Datum> in) const {
  const int64_t from = in[rate_input].tensor().integer_at(0);
  require_sample_rate(from);
  const auto counter = [&](int i) {
    return stream ? in[counters_input].tensor().integer_at(i) : 0;
  };
  require(counter(0) == 0 || counter(0) == from, "the stream is at {} Hz, but this chunk at {} Hz",
          counter(0), from);
  const Clip clip(in, stream);
  const Conversion conversion(from, rate, method);
  const int64_t dropped = counter(1);
  const int64_t given = counter(2);
  require(given >= 0 && given <= INT64_MAX / (4 * max_sample_rate) &&
              dropped == conversion.first_input(given),
          "the stream's state is not one that it can reach");

  std::vector<Datum> results{in[0], Tensor::scalar(rate)};
  int64_t ready = 0;
  if (from != rate) {
    const int64_t seen = dropped + clip.length();
    ready = clip.is_complete() ? conversion.total_output(seen) : conversion.settled_output(seen);
    const int64_t count = ready - given;
    require_sample_limit(clip.lines(), count);
    Tensor samples = clip.result({count});
    for (int64_t i = 0; i < clip.lines() && count > 0; ++i) {
      conversion.run({clip.line(i), static_cast<size_t>(clip.length())},
                     given - conversion.output_at(dropped),
                     samples.values<float>().subspan(i * count, count));
    }
    results[0] = samples;
  }

  if (clip.is_complete()) {
    for (const Tensor& state : initial_state()) results.emplace_back(state);
  } else {
    const int64_t first = conversion.first_input(ready);
    results.emplace_back(clip.held_from(from == rate ? clip.length() : first - dropped));
    results.emplace_back(Tensor::of<int64_t>({from, first, ready}));
  }
  return results;
}

}  // namespace whimbrel::audio
