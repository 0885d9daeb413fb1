#pragma once

// What the transforms of samples share: their inputs, and the samples that a stream holds back.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "whimbrel/ops/audio.h"

namespace whimbrel::audio {

/// The inputs of `stream_traits`. The state is the samples held back, f32[lines,n], and counters.
enum Input : uint8_t { samples_input, rate_input, flush_input, held_input, counters_input };

inline std::vector<Type> any_samples() { return {{DType::f32, {Dim::unknown()}}}; }

/// Validates all those inputs. A transform that does not stream needs the whole clip.
void require_clip(const Inputs& in, bool stream, int64_t counters = 0);
/// An error if the input `flush` is there, since an earlier transform then streams.
void require_whole_clip(const Inputs& in, size_t flush, std::string_view remedy = "");
void require_sample_rate(int64_t rate);
/// `count` lies from `least` to `most`.
void require_between(int64_t count, int64_t least, int64_t most, std::string_view what);
void require_sample_limit(int64_t lines, int64_t length);
/// An error if the audio says that its rate is not `wanted`, unless that is 0.
void require_rate_of(std::span<const Datum> in, int64_t wanted);

/// `type` with these extents in the place of its last.
Type with_last(const Type& type, const std::vector<Dim>& extents);

std::vector<Tensor> stream_state(bool stream, int64_t counters);
/// The types of the results, then those of the state if there is any.
std::vector<Type> with_state(std::vector<Type> results, bool stream, int64_t counters);

/// The samples that were held back, followed by those of this call.
class Clip {
 public:
  Clip(std::span<const Datum> in, bool stream);

  int64_t lines() const { return lines_; }
  int64_t length() const { return samples_.shape().back(); }
  const float* line(int64_t index) const { return samples_.data<float>() + index * length(); }
  /// Whether the clip ends with these samples.
  bool is_complete() const { return is_complete_; }

  /// A new tensor with these extents in the place of the samples' axis.
  Tensor result(std::initializer_list<int64_t> extents) const;
  /// The state that holds back the samples from `first` on.
  Tensor held_from(int64_t first) const;

 private:
  Tensor samples_;
  int64_t lines_;
  bool is_complete_;
};

}  // namespace whimbrel::audio
