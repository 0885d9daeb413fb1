// The transforms of sound and text. Their answers are checked in Python, against other libraries.

#include <string>
#include <string_view>

#include "ops/cases.h"
#include "whimbrel/ops/audio.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/text.h"

namespace whimbrel::test {
namespace {

[[maybe_unused]] Tensor file_of(std::string_view bytes) {
  return Tensor::of(std::vector<uint8_t>(bytes.begin(), bytes.end()));
}

}  // namespace

void fourier_cases(Cases& cases, Sampler& random) {
  const Dft real{.one_sided = true};
  for (const int64_t length : {1, 2, 6, 7, 16, 37, 40, 45, 62, 128}) {
    cases.push_back({real, {random({17 + 256 / length, length, 1})}});
    cases.push_back({Dft{}, {random({1 + 256 / length, length, 2})}});
  }
  cases.push_back({real, {random({23, 9, 1}), Tensor::scalar<int64_t>(12)}});
  cases.push_back({real, {random({22, 13, 1}), Tensor::scalar<int64_t>(12)}});
  cases.push_back({Dft{}, {random({29, 10, 1})}});
  cases.push_back({Dft{1, true}, {random({3, 12, 9, 2})}});
  cases.push_back({Dft{0, true, true}, {random({8, 19, 2}), Tensor::scalar<int64_t>(15)}});
#ifdef WHIMBREL_AUDIO
  for (const int64_t size : {2, 15, 24}) {
    cases.push_back({audio::Spectrogram{size, 3}, {random({2, 90})}});
    cases.push_back(
        {audio::Spectrogram{.fft_size = size, .hop = 30, .power = 1}, {random({size})}});
    cases.push_back(
        {audio::Mel{
             .bands = 3, .fft_size = size, .hop = 1, .power = 0.6, .norm = audio::MelNorm::peak},
         {random({60})}});
  }
#endif
}

void signal_cases([[maybe_unused]] Cases& cases, [[maybe_unused]] Sampler& random) {
#ifdef WHIMBREL_AUDIO
  using namespace std::string_view_literals;
  constexpr auto wav =
      "RIFF(\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0@\x1f\0\0@\x1f\0\0\1\0\x08\0data\4\0\0\0\0@\x80\xff"sv;
  const Tensor rate = Tensor::scalar<int64_t>(16000);
  const Cases sound = {
      {audio::Decode{}, {file_of(wav)}},
      {audio::MixDown{}, {random({2, 9})}},
      {audio::Resample{8000}, {random({2, 300}), rate}},
      {audio::Pad{12}, {random({2, 9}), rate}},
      {audio::Frame{4, 2}, {random({2, 9})}},
      {audio::Spectrogram{16, 5}, {random({2, 100})}},
      {audio::Mel{.bands = 5, .fft_size = 32, .hop = 8}, {random({200}), rate}},
      {audio::Decibels{.range = 5}, {random({3, 20}, 0, 9)}},
      {audio::Cepstrum{4}, {random({2, 6, 20})}},
      {audio::Mfcc{.coefficients = 3, .bands = 5, .fft_size = 32, .hop = 8}, {random({200})}},
      {audio::Deltas{}, {random({3, 20})}},
      // Without a clip: the reference takes seconds for each one.
      {audio::WhisperLogMel{}, {random({0, 100})}},
  };
  cases.insert(cases.end(), sound.begin(), sound.end());
#endif
#ifdef WHIMBREL_TEXT
  const Tensor sentence = Tensor::scalar<std::string>("a B\u00e9 b");
  const Tensor ids = Tensor::of<int64_t>({3, 1, 2});
  const Cases words = {
      {text::Decode{}, {file_of("abc")}},
      {text::Tokenizer{R"({"model": {"vocab": [["?", 0], ["a", -1], ["b", -2]], "unk_id": 0}})"},
       {sentence}},
      {text::Normalize{text::Form::nfd}, {sentence}},
      {text::FoldCase{}, {sentence}},
      {text::Replace{" +", "_"}, {sentence}},
      {text::SplitRegex{"B"}, {sentence}},
      {text::SplitWhitespace{}, {sentence}},
      {text::SplitCharacters{}, {sentence}},
      {text::Lookup{{"?", "b"}, "?"}, {Tensor::of<std::string>({"a", "b"})}},
      {text::Truncate{2}, {ids}},
      {text::Pad{5}, {ids}},
      {text::PadBatch{}, {Sequence{ids, Tensor::of<int64_t>({7})}}},
  };
  cases.insert(cases.end(), words.begin(), words.end());
#endif
}

}  // namespace whimbrel::test
