#include <algorithm>
#include <cstring>
#include <vector>

#include "backends/cpu/workloads/conv.h"
#include "backends/cpu/workloads/integer_product.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::cpu {
namespace {

class IntegerDepthwiseTask final : public Task {
 public:
  IntegerDepthwiseTask(const Machine& machine, const IntegerDepthwise& packed,
                       const Geometry& geometry)
      : kernels_(machine.integers), job_(packed) {
    band_threads = machine.threads;
    job_.window = geometry.plane();
    const auto& [y, x, channels] = job_.window;
    const int64_t lanes = kernels_.lanes;
    // Vectors may reach this far past the end of a line.
    const int64_t slack = 2 * max_lanes;
    job_.plane_words = round_up((x.pad_begin + x.input + x.pad_end) * channels + slack, max_lanes);
    require(job_.plane_words <= INT32_MAX, "a line of {} numbers is too long", job_.plane_words);
    job_.pixel_pitch = x.stride == 1 ? channels : round_up(channels, lanes);

    const int64_t length = x.output * job_.pixel_pitch;
    places_.resize(round_up(ceil_div(length, lanes), 4));
    for (int64_t at = 0; at < length; at += lanes) {
      const int64_t channel = at % job_.pixel_pitch;
      places_[at / lanes] = {
          static_cast<int32_t>(at / job_.pixel_pitch * x.stride * channels + channel),
          static_cast<int32_t>(channel)};
    }
    for (int64_t tap = 0; tap < job_.taps; ++tap) {
      tap_offsets_.push_back(tap / x.kernel % job_.planes * job_.plane_words +
                             tap % x.kernel * x.dilation * channels);
    }
    job_.places = places_.data();
    job_.tap_offsets = tap_offsets_.data();

    const int64_t lines = geometry.batch * y.output;
    lines_ = share_out(machine, lines, lines * std::ssize(places_) * (job_.taps + 6),
                       job_.lines_at_once);
    thread_words_ =
        job_.planes * job_.plane_words + round_up(job_.lines_at_once * length, max_lanes);
    scratch_bytes = float_bytes(thread_words_ * (lines_.size() > 1 ? machine.threads : 1));
  }

  void run(const Call& call) const override {
    IntegerDepthwise job = job_;
    job.input = bytes_of(call.in[0]);
    job.output = bytes_of(call.out[0]);
    auto* scratch = reinterpret_cast<int32_t*>(call.scratch.bytes().data());
    call.threads.for_each(lines_.size(), [&](int64_t piece, int thread) {
      kernels_.depthwise(job, lines_[piece], scratch + thread * thread_words_);
    });
  }

 private:
  const IntegerKernels& kernels_;
  IntegerDepthwise job_;
  std::vector<IntegerDepthwise::Place> places_;
  std::vector<int64_t> tap_offsets_;
  Partition lines_;
  int64_t thread_words_;
};

class IntegerDepthwiseWorkload final : public Workload {
 public:
  IntegerDepthwiseWorkload(Machine& machine, const Operation& operation,
                           const EpilogueRecipe& recipe, const Offsets& offsets)
      : machine_(machine),
        conv_(main_operation(operation).op.as<IntegerConv>()->on_floats()),
        shape_(operation.in[1].shape.extents()),
        height_(shape_.size() == 4 ? shape_[2] : 1),
        stride_(shape_.size() == 4 && !conv_.strides.empty() ? conv_.strides[0] : 1) {
    const int64_t per_word = machine.integers.numbers_per_word;
    const bool is_dilated = !conv_.dilations.empty() && conv_.dilations[0] > 1;
    job_.planes = ceil_div(height_, per_word);
    job_.lines_at_once =
        shape_.size() == 4 && !is_dilated && height_ + stride_ <= job_.planes * per_word ? 2 : 1;
    job_.channel_pitch = round_up(shape_[0] + machine.integers.lanes - 1, max_lanes);
    job_.flip = ByteForm::of_data(machine.integers, operation.in[0].dtype).flip();
    job_.zero_point = static_cast<uint8_t>(offsets.data_zero ^ job_.flip);
    job_.narrowing = recipe.narrowing().value_or(Narrowing{});
    pack(machine, operation.in.descriptor(1).constant, offsets,
         recipe.constant_scales(operation.in));
    if (recipe.keeps_sums()) job_.scales = nullptr;
  }

  std::string kernel() const override { return "integer depthwise"; }
  bool reads(size_t input) const override { return input == 0; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    const Conv conv = main_operation(operation).op.as<IntegerConv>()->on_floats();
    return std::make_unique<IntegerDepthwiseTask>(
        machine_, job_,
        Geometry(Window(conv, shape_.size() - 2), operation.in[0].shape.extents(),
                 std::span(shape_.begin() + 2, shape_.end())));
  }

 private:
  std::vector<int32_t> centred(const Tensor& weights, const Offsets& offsets) const {
    std::vector<int32_t> numbers(weights.size());
    const int64_t taps = shape_.product(1);
    const uint8_t* bytes = bytes_of(weights);
    const uint8_t flip = offsets.weights_form.flip();
    for (int64_t channel = 0; channel < shape_[0]; ++channel) {
      const int32_t zero = offsets.weights_zero_at(channel);
      for (int64_t i = channel * taps; i < (channel + 1) * taps; ++i)
        numbers[i] = static_cast<int8_t>(bytes[i] ^ flip) - zero;
    }
    return numbers;
  }

  // A weight less its zero point may not fit a byte. It is then the sum of several terms, each of
  // which is a tap of its own.
  int64_t terms_for(const Tensor& stored, const Offsets& offsets) const {
    if (offsets.weights_zero.size() <= 1 && offsets.weights_zero_at(0) == 0) return 1;
    const auto [lowest, highest] = std::ranges::minmax(centred(stored, offsets));
    return std::max({ceil_div(highest, 127), ceil_div(-lowest, 128), int64_t{1}});
  }

  void pack(Machine& machine, const Tensor& stored, const Offsets& offsets, const Tensor& scales) {
    const int64_t per_word = machine.integers.numbers_per_word;
    const int64_t terms = per_word == 2 ? 1 : terms_for(stored, offsets);
    const int64_t width = shape_.back();
    const int64_t pitch = job_.channel_pitch;
    job_.taps = terms * job_.planes * width;
    const int64_t count = (2 + job_.taps * job_.lines_at_once) * pitch;
    const auto fill = [&](int32_t* bias) {
      const std::vector<int32_t> weights = centred(stored, offsets);
      int32_t* packed = bias + 2 * pitch;
      std::fill_n(bias, count, 0);

      const int64_t bits = 32 / per_word;
      const int64_t taps = height_ * width;
      std::vector<int32_t> left(pitch);
      std::vector<int64_t> sums(pitch);
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t place = 0; place < pitch; ++place) {
          left[place] = place < shape_[0] ? weights[place * taps + tap] : left[place - shape_[0]];
          sums[place] += left[place];
        }
        for (int64_t term = 0; term < terms; ++term) {
          const auto part = [&](int32_t x) { return per_word == 2 ? x : std::clamp(x, -128, 127); };
          for (int64_t line = 0; line < job_.lines_at_once; ++line) {
            const int64_t row = tap / width + line * stride_;
            const int64_t word = (term * job_.planes + row / per_word) * width + tap % width;
            const int64_t shift = row % per_word * bits;
            int32_t* to = packed + (word * job_.lines_at_once + line) * pitch;
            for (int64_t place = 0; place < pitch; ++place) {
              to[place] |= static_cast<int32_t>((part(left[place]) & ((1U << bits) - 1)) << shift);
            }
          }
          for (int32_t& number : left) number -= part(number);
        }
      }
      const std::span<const float> factors = scales.values<float>();
      for (int64_t place = 0; place < pitch; ++place) {
        const int64_t channel = place % shape_[0];
        bias[place] =
            static_cast<int32_t>(offsets.bias_at(channel) - sums[place] * offsets.data_zero);
        std::memcpy(bias + pitch + place, &factors[factors.size() == 1 ? 0 : channel], 4);
      }
    };
    const auto* bias = machine.pack<int32_t>(machine.new_form(), count, fill);
    job_.bias = bias;
    job_.scales = reinterpret_cast<const float*>(bias + pitch);
    job_.weights = bias + 2 * pitch;
  }

  const Machine& machine_;
  Conv conv_;
  Extents shape_;  // of the weights
  int64_t height_;
  int64_t stride_;  // between lines
  IntegerDepthwise job_{};
};

}  // namespace

bool is_integer_depthwise(const Operation& operation) {
  const auto* conv = operation.op.as<IntegerConv>();
  const Shape& weights = operation.in[1].shape;
  return conv != nullptr && weights.rank() <= 4 && weights[1] == 1 && weights[0] == conv->groups;
}

std::unique_ptr<Workload> integer_depthwise_workload(Machine& machine, const Operation& operation) {
  const Operation main = main_operation(operation);
  const EpilogueRecipe recipe = EpilogueRecipe::of(operation).value();
  const Offsets offsets = Offsets::of(machine.integers, main.in).value();
  const bool suits = is_integer_depthwise(main) && (recipe.narrowing() || recipe.keeps_sums()) &&
                     !offsets.is_data_zero_late;
  return suits ? std::make_unique<IntegerDepthwiseWorkload>(machine, operation, recipe, offsets)
               : nullptr;
}

}  // namespace whimbrel::cpu
