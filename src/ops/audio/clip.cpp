#include "ops/audio/clip.h"

#include <algorithm>

#include "core/check.h"
#include "core/limit_checks.h"
#include "ops/checks.h"

namespace whimbrel::audio {

void require_clip(const Inputs& in, bool stream, int64_t counters) {
  require(in[0].is_tensor() && in[0].dtype == DType::f32 && in[0].rank() >= 1,
          "expected samples, f32[...,n], but found {}", in[0]);
  if (in.has(rate_input)) {
    require_integer(in[rate_input], "the sample rate");
    require_one_element(in[rate_input], "the sample rate");
  }
  if (!stream) return require_whole_clip(in, flush_input, counters > 0 ? ": set `stream`" : "");
  require(in.has(flush_input) && in.has(held_input) && in.has(counters_input),
          "a stream needs its flush and its state as inputs");
  require_one_element(in[flush_input], "flush");
  const std::vector<Type> state = with_state({}, true, counters);
  for (size_t i = 0; i < state.size(); ++i) {
    const Type& given = in[held_input + i];
    require(given.dtype == state[i].dtype && may_equal(given.shape, state[i].shape),
            "expected the state {}, but found {}", state[i], given);
  }
}

void require_whole_clip(const Inputs& in, size_t flush, std::string_view remedy) {
  require(!in.has(flush), "it needs the whole clip, but follows a transform that streams{}",
          remedy);
}

void require_between(int64_t count, int64_t least, int64_t most, std::string_view what) {
  if (count >= least && count <= most) return;
  fail(count > most ? ErrorCode::limit : ErrorCode::invalid, "{} must be from {} to {}, but is {}",
       what, least, most, count);
}

void require_sample_rate(int64_t rate) {
  require_between(rate, 1, max_sample_rate, "the sample rate");
}

void require_sample_limit(int64_t lines, int64_t length) {
  if (lines == 0 || length <= limit_on(Limit::samples) / lines) return;
  refuse_past(Limit::samples, fmt::format("a clip of {} x {} samples", lines, length));
}

void require_rate_of(std::span<const Datum> in, int64_t wanted) {
  if (wanted == 0 || in.size() <= rate_input || in[rate_input].empty()) return;
  const int64_t rate = in[rate_input].tensor().integer_at(0);
  require(rate == wanted, "expected audio at {} Hz, but found {} Hz: resample it first", wanted,
          rate);
}

Type with_last(const Type& type, const std::vector<Dim>& extents) {
  std::vector<Dim> dims = type.shape.dims();
  dims.pop_back();
  dims.insert(dims.end(), extents.begin(), extents.end());
  return type.with_shape(dims);
}

std::vector<Tensor> stream_state(bool stream, int64_t counters) {
  if (!stream) return {};
  return {Tensor(DType::f32, {0, 0}), Tensor::zeros(DType::i64, {counters})};
}

std::vector<Type> with_state(std::vector<Type> results, bool stream, int64_t counters) {
  if (stream) {
    results.push_back({DType::f32, {Dim::unknown(), Dim::unknown()}});
    results.push_back({DType::i64, {counters}});
  }
  return results;
}

Clip::Clip(std::span<const Datum> in, bool stream)
    : samples_(in[0].tensor()),
      lines_(samples_.shape().product(0, samples_.rank() - 1)),
      is_complete_(!stream || in[flush_input].tensor().number_at(0) != 0) {
  if (!stream || in[held_input].tensor().shape()[0] == 0) return;
  const Tensor& held = in[held_input].tensor();
  require(held.shape()[0] == lines_, "the stream has {} channels, but this chunk has {}",
          held.shape()[0], lines_);
  const int64_t count = held.shape()[1];
  Tensor joined = result({count + length()});
  auto* to = joined.data<float>();
  for (int64_t i = 0; i < lines_; ++i) {
    to = std::copy_n(held.data<float>() + i * count, count, to);
    to = std::copy_n(line(i), length(), to);
  }
  samples_ = joined;
}

Tensor Clip::result(std::initializer_list<int64_t> extents) const {
  Extents shape(std::span(samples_.shape().begin(), samples_.rank() - 1));
  for (const int64_t extent : extents) shape.push_back(extent);
  return {DType::f32, shape};
}

Tensor Clip::held_from(int64_t first) const {
  Tensor held(DType::f32, {lines_, length() - first});
  auto* to = held.data<float>();
  for (int64_t i = 0; i < lines_; ++i) to = std::copy(line(i) + first, line(i) + length(), to);
  return held;
}

}  // namespace whimbrel::audio
