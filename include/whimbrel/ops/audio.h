#pragma once

// Transforms from a sound file to a network's input. Samples are f32[...,n], from -1 to 1, and
// features are f32[...,bands,frames]. The defaults are those of librosa.
//
// The rate travels beside the samples as "sample_rate". A transform with a field of that name
// refuses audio of any other rate; where the field may be 0, that accepts all.
//
// With `stream` set, a transform takes a clip in chunks, and gives what is ready after each. The
// results, joined, are those for the whole clip. A transform that needs the whole clip is refused
// behind one that streams.

#include <cstdint>
#include <string_view>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace audio {

/// The most that a length or hop may be. The limit "samples" of limits.h bounds a whole clip.
inline constexpr int64_t max_samples = int64_t{1} << 29;
inline constexpr int64_t max_sample_rate = 1'536'000;
inline constexpr int64_t max_fft_size = int64_t{1} << 20;

/// For a transform that can stream. Two more inputs and outputs then carry its state.
constexpr Traits stream_traits(std::string_view outputs) {
  return {.max_inputs = 5, .input_names = "samples, sample_rate, flush", .output_names = outputs};
}

/// From the bytes of a WAV or FLAC file to f32[channels,n] and the rate.
struct Decode {
  WHIMBREL_OPERATOR(Decode)

  static constexpr Traits traits{.input_names = "file", .output_names = "samples, sample_rate"};
  static size_t output_count() { return 2; }
  static std::vector<Type> takes();
  static std::vector<Type> infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// The mean of the channels of f32[channels,n]. An f32[n] stays as it is.
struct MixDown {
  WHIMBREL_OPERATOR(MixDown)

  static constexpr Traits traits{};
  static std::vector<Type> takes();
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// librosa's default, which is soxr at high quality; or torchaudio's, a short sinc in a Hann
/// window.
enum class Resampler : uint8_t { soxr_hq, sinc_hann };

struct Resample {
  int64_t rate = 16000;
  Resampler method = Resampler::soxr_hq;
  bool stream = false;
  WHIMBREL_OPERATOR(Resample, rate, method, stream)

  static constexpr Traits traits{.min_inputs = 2,
                                 .max_inputs = 5,
                                 .input_names = "samples, sample_rate, flush",
                                 .output_names = "samples, sample_rate"};
  size_t output_count() const { return stream ? 4 : 2; }
  static std::vector<Type> takes();
  std::vector<Tensor> initial_state() const;
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// Adds silence up to `length` samples. A longer clip is an error, unless it may be truncated.
struct Pad {
  int64_t length = 16000;
  bool truncate = false;
  int64_t sample_rate = 0;
  WHIMBREL_OPERATOR(Pad, length, truncate, sample_rate)

  static constexpr Traits traits{.max_inputs = 3, .input_names = "samples, sample_rate, flush"};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// Cuts a clip into f32[...,count,context+length]. Before its own samples, a frame repeats the
/// `context` that precede them; at the start of the clip, that is silence.
struct Frame {
  int64_t length = 512;
  int64_t context = 0;
  /// From one frame to the next. 0 means `length`.
  int64_t hop = 0;
  /// Whether frames that pass the end of the clip are filled with silence, or dropped.
  bool pad_end = true;
  int64_t sample_rate = 0;
  bool stream = false;
  WHIMBREL_OPERATOR(Frame, length, context, hop, pad_end, sample_rate, stream)

  static constexpr Traits traits = stream_traits("frames");
  size_t output_count() const { return stream ? 3 : 1; }
  static std::vector<Type> takes();
  std::vector<Tensor> initial_state() const;
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// All are periodic.
enum class Window : uint8_t { hann, hamming, blackman, rectangular };
/// What lies beyond the ends of the clip, for frames that are centred on their times. torchaudio
/// reflects. Unpadded frames start at their times, and stay inside the clip.
enum class Padding : uint8_t { zeros, reflect, unpadded };

/// The magnitudes of the short-time Fourier transform, to a power: f32[...,fft_size/2+1,frames].
struct Spectrogram {
  int64_t fft_size = 2048;
  int64_t hop = 512;
  /// 0 means `fft_size`. A shorter window lies in the middle of the frame.
  int64_t window_length = 0;
  Window window = Window::hann;
  Padding padding = Padding::zeros;
  double power = 2;
  /// Scales the window to unit energy, as torchaudio's option does.
  bool normalized = false;
  int64_t sample_rate = 0;
  bool stream = false;
  WHIMBREL_OPERATOR(Spectrogram, fft_size, hop, window_length, window, padding, power, normalized,
                    sample_rate, stream)

  static constexpr Traits traits = stream_traits("features");
  size_t output_count() const { return stream ? 3 : 1; }
  static std::vector<Type> takes();
  std::vector<Tensor> initial_state() const;
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Value> decompose(Builder& builder, std::span<const Value> in) const;
};

/// torchaudio's default is htk.
enum class MelScale : uint8_t { slaney, htk };
/// Whether the triangular filters have equal areas or, as in torchaudio, a height of 1.
enum class MelNorm : uint8_t { area, peak };

/// A Spectrogram, summed in bands of the mel scale from `low` to `high` hertz.
struct Mel {
  int64_t bands = 128;
  int64_t sample_rate = 16000;
  int64_t fft_size = 2048;
  int64_t hop = 512;
  int64_t window_length = 0;
  Window window = Window::hann;
  Padding padding = Padding::zeros;
  double power = 2;
  bool normalized = false;
  double low = 0;
  /// 0 means half the rate.
  double high = 0;
  MelScale scale = MelScale::slaney;
  MelNorm norm = MelNorm::area;
  bool stream = false;
  WHIMBREL_OPERATOR(Mel, bands, sample_rate, fft_size, hop, window_length, window, padding, power,
                    normalized, low, high, scale, norm, stream)

  static constexpr Traits traits = stream_traits("features");
  size_t output_count() const { return stream ? 3 : 1; }
  static std::vector<Type> takes();
  std::vector<Tensor> initial_state() const;
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Value> decompose(Builder& builder, std::span<const Value> in) const;
};

/// 10 log10(x / reference) of a power, or 20 log10 of an amplitude.
struct Decibels {
  /// Nothing lies further below the peak. 0 sets no such limit, and so needs no whole clip.
  double range = 80;
  /// 0 means the peak.
  double reference = 1;
  /// The least power that is told apart from silence.
  double floor = 1e-10;
  bool amplitude = false;
  WHIMBREL_OPERATOR(Decibels, range, reference, floor, amplitude)

  static constexpr Traits traits{.max_inputs = 2, .input_names = "features, flush"};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// The first coefficients of the orthonormal DCT-II over the bands.
struct Cepstrum {
  int64_t coefficients = 20;
  WHIMBREL_OPERATOR(Cepstrum, coefficients)

  static constexpr Traits traits{};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Mel, Decibels and Cepstrum in a row.
struct Mfcc {
  int64_t coefficients = 20;
  int64_t bands = 128;
  int64_t sample_rate = 16000;
  int64_t fft_size = 2048;
  int64_t hop = 512;
  int64_t window_length = 0;
  Padding padding = Padding::zeros;
  double low = 0;
  double high = 0;
  MelScale scale = MelScale::slaney;
  MelNorm norm = MelNorm::area;
  WHIMBREL_OPERATOR(Mfcc, coefficients, bands, sample_rate, fft_size, hop, window_length, padding,
                    low, high, scale, norm)

  static constexpr Traits traits{.max_inputs = 3, .input_names = "samples, sample_rate, flush"};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Near the ends, the fit to the first or last whole window holds; or, as in torchaudio, the first
/// and last frames repeat.
enum class Ends : uint8_t { fit, replicate };

/// The first or second derivative along the frames, by least squares over an odd `width`.
struct Deltas {
  int64_t order = 1;
  int64_t width = 9;
  Ends ends = Ends::fit;
  WHIMBREL_OPERATOR(Deltas, order, width, ends)

  static constexpr Traits traits{.max_inputs = 2, .input_names = "features, flush"};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// What Whisper's encoder takes, f32[...,bands,3000], from up to 30 seconds at 16 kHz. A longer
/// clip is an error, unless it may be truncated; `Frame{480000}` before it gives a batch of all
/// parts.
struct WhisperLogMel {
  int64_t bands = 80;
  bool truncate = false;
  WHIMBREL_OPERATOR(WhisperLogMel, bands, truncate)

  static constexpr Traits traits{.max_inputs = 3, .input_names = "samples, sample_rate, flush"};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace audio
}  // namespace WHIMBREL_PUBLIC whimbrel
