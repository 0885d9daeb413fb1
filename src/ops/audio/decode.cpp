#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>
#include <string_view>

#include <sndfile.h>

#include "ops/audio/clip.h"
#include "ops/file_input.h"

namespace whimbrel::audio {
namespace {

uint64_t number_at(std::string_view file, size_t position, size_t size, bool is_big_endian) {
  require(position + size <= file.size(), "the file is truncated: it ends inside its header");
  uint64_t number = 0;
  for (size_t i = 0; i < size; ++i) {
    number =
        number << 8 | static_cast<uint8_t>(file[position + (is_big_endian ? i : size - 1 - i)]);
  }
  return number;
}

// libsndfile reads a truncated WAV file as a shorter clip, and its MP3 decoder prints.
void check_wav(std::string_view file) {
  const auto number = [&](size_t position, size_t size) {
    return number_at(file, position, size, file.starts_with("RIFX"));
  };
  for (size_t chunk = 12;;) {
    uint64_t size = number(chunk + 4, 4);
    const std::string_view name = file.substr(chunk, 4);
    if (name == "fmt " && number(chunk + 8, 2) == 0x55) {
      fail(ErrorCode::unsupported, "MP3 inside a WAV file is not supported");
    }
    if (name == "data") {
      // A program that writes into a pipe cannot go back, and leaves a size at the top of the
      // range.
      const bool is_open_ended = size == UINT32_MAX || (size >= 0x7fff0000 && size <= 0x80000000);
      if (file.starts_with("RF64")) {
        size = number(28, 8);
      } else if (is_open_ended) {
        return;
      }
      require(size <= file.size() - chunk - 8,
              "the file is truncated: it declares {} bytes of samples, but holds {}", size,
              file.size() - chunk - 8);
      return;
    }
    chunk += 8 + size + size % 2;
  }
}

// Taggers put ID3 blocks around FLAC files too. The first has its size in digits of seven bits.
std::string_view without_tags(std::string_view file) {
  size_t size = 0;
  if (file.starts_with("ID3") && file.size() >= 10) {
    for (const char byte : file.substr(6, 4)) size = size << 7 | (byte & 0x7f);
    size = std::min(10 + size, file.size());
  }
  if (!file.substr(size).starts_with("fLaC")) return file;
  file.remove_prefix(size);
  constexpr size_t last_tag = 128;
  const bool ends_in_tag =
      file.size() > last_tag && file.substr(file.size() - last_tag).starts_with("TAG");
  return file.substr(0, file.size() - (ends_in_tag ? last_tag : 0));
}

void check_format(std::string_view file) {
  if (file.starts_with("fLaC")) return;
  const bool is_riff =
      file.starts_with("RIFF") || file.starts_with("RIFX") || file.starts_with("RF64");
  if (is_riff && (file.size() < 12 || file.substr(8, 4) == "WAVE")) return check_wav(file);
  refuse_foreign(file, "WAV or FLAC audio");
}

struct Source {
  std::string_view file;
  sf_count_t position = 0;

  static Source& of(void* self) { return *static_cast<Source*>(self); }
  static sf_count_t size(void* self) { return std::ssize(of(self).file); }
  static sf_count_t tell(void* self) { return of(self).position; }

  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(self) : size(self);
    return of(self).position = origin + std::clamp(offset, -origin, size(self) - origin);
  }

  static sf_count_t read(void* to, sf_count_t count, void* self) {
    const size_t copied = of(self).file.copy(static_cast<char*>(to), count, tell(self));
    of(self).position += static_cast<sf_count_t>(copied);
    return static_cast<sf_count_t>(copied);
  }
};

using SoundFile = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

SoundFile open(Source& source, SF_INFO& info) {
  static SF_VIRTUAL_IO io{Source::size, Source::seek, Source::read, nullptr, Source::tell};
  static std::mutex mutex;  // the library keeps the reason for a failure in a global
  const std::scoped_lock lock(mutex);
  SoundFile sound(sf_open_virtual(&io, SFM_READ, &info, &source), sf_close);
  require(sound != nullptr, "the audio is damaged or truncated: {}", sf_strerror(nullptr));
  return sound;
}

// Memory grows with what the file really holds, whatever its header says.
std::vector<std::vector<float>> read_blocks(SNDFILE* sound, const SF_INFO& info) {
  const bool declares_length = info.frames != SF_COUNT_MAX;
  if (declares_length) require_sample_limit(info.channels, info.frames);
  const int64_t block_length = 16384 / info.channels;
  std::vector<std::vector<float>> blocks;
  int64_t length = 0;
  for (int64_t count = block_length; count == block_length; length += count) {
    std::vector<float>& block = blocks.emplace_back(block_length * info.channels);
    count = sf_readf_float(sound, block.data(), block_length);
    require(sf_error(sound) == 0, "the audio is damaged or truncated: {}", sf_strerror(sound));
    require_sample_limit(info.channels, length + count);
    block.resize(count * info.channels);
  }
  require(!declares_length || length == info.frames,
          "the file is truncated: it declares {} samples, but holds {}", info.frames, length);
  require(length > 0, "the file holds no samples");
  return blocks;
}

Tensor by_channel(const std::vector<std::vector<float>>& blocks, int64_t channels) {
  int64_t length = 0;
  for (const std::vector<float>& block : blocks) length += std::ssize(block) / channels;
  Tensor samples(DType::f32, {channels, length});
  auto* to = samples.data<float>();
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (const std::vector<float>& block : blocks) {
      for (size_t i = channel; i < block.size(); i += channels) *to++ = block[i];
    }
  }
  return samples;
}

}  // namespace

std::vector<Type> Decode::takes() { return {{DType::u8, {Dim::unknown()}}}; }

std::vector<Type> Decode::infer(const Inputs& in) {
  require_file(in[0]);
  return {{DType::f32, {Dim::unknown(), Dim::unknown()}}, {DType::i64}};
}

std::vector<Datum> Decode::compute(std::span<const Datum> in) {
  const std::span<const std::byte> bytes = in[0].tensor().bytes();
  Source source{without_tags({reinterpret_cast<const char*>(bytes.data()), bytes.size()})};
  check_format(source.file);
  SF_INFO info{};
  const SoundFile sound = open(source, info);
  require_sample_rate(info.samplerate);
  return {by_channel(read_blocks(sound.get(), info), info.channels),
          Tensor::scalar<int64_t>(info.samplerate)};
}

}  // namespace whimbrel::audio
