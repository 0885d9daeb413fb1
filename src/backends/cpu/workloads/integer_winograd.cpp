// IntegerConv by Winograd's method, on 16-bit numbers. Without a dot product of bytes, the direct
// product is too slow to beat f32, which has this method too.

#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/isa.h"
#include "backends/cpu/workloads/integer_product.h"
#include "backends/cpu/workloads/winograd_schedule.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::cpu {
namespace {

constexpr int64_t taps = 9;
constexpr std::array<int32_t, 4 * max_lanes> no_bias{};

struct Stages final : WinogradStages {
  Stages(const IntegerKernels& kernels, const IntegerWinograd& job, const int32_t* weights)
      : kernels(kernels), job(job), weights(weights) {}

  void transform_input(Interval tiles, Planes planes) const override {
    kernels.winograd_input(job, tiles, planes);
  }
  void multiply(const Product& product) const override {
    kernels.gemm({.a = reinterpret_cast<const uint8_t*>(product.inputs.data),
                  .row_strides = {0, 0, 0, 4 * product.inputs.row_stride},
                  .run_length = 4 * product.depth,
                  .depth = 4 * product.depth,
                  .b = weights + product.weights,
                  .columns = product.width,
                  .c = product.sums.data,
                  .c_stride = product.sums.row_stride,
                  .epilogue = &plain_sums},
                 {0, product.rows}, {0, product.width});
  }
  void transform_output(Interval tiles, Interval columns, Planes planes) const override {
    kernels.winograd_output(job, tiles, columns, planes);
  }

  static constexpr IntegerEpilogue plain_sums{.columns = {.bias = no_bias.data()}};
  const IntegerKernels& kernels;
  IntegerWinograd job;
  const int32_t* weights;
};

// Weights [outputs, channels, taps], less their zero points.
struct CentredFilters {
  void read(int64_t output, std::span<int16_t> to) const {
    const uint8_t* from = bytes_of(weights) + output * to.size();
    const uint8_t flip = offsets.weights_form.flip();
    const int32_t zero = offsets.weights_zero_at(output);
    for (size_t i = 0; i < to.size(); ++i)
      to[i] = static_cast<int16_t>(static_cast<int8_t>(from[i] ^ flip) - zero);
  }

  // Data less its zero point lies in a range of 255 that holds 0.
  bool keep_sums_small() const {
    std::vector<int16_t> filter(weights.shape().product(1));
    for (int64_t output = 0; output < weights.shape()[0] &&
                             255 * 255 * std::ssize(filter) >= IntegerWinograd::sum_limit;
         ++output) {
      read(output, filter);
      int64_t sum = 0;
      int64_t sizes = 0;
      for (const int16_t weight : filter) {
        sum += weight;
        sizes += std::abs(weight);
      }
      if (255 * (sizes + std::abs(sum)) / 2 >= IntegerWinograd::sum_limit) return false;
    }
    return true;
  }

  const Tensor& weights;
  const Offsets& offsets;
};

class IntegerWinogradWorkload final : public Workload {
 public:
  IntegerWinogradWorkload(Machine& machine, const IntegerKernels& pairs, Conv conv,
                          EpilogueRecipe recipe, const CentredFilters& filters)
      : machine_(machine),
        pairs_(pairs),
        conv_(std::move(conv)),
        recipe_(std::move(recipe)),
        outputs_(filters.weights.shape()[0]),
        depth_(filters.weights.shape()[1] / 2),
        data_zero_(filters.offsets.data_zero),
        bias_(round_up(outputs_, max_lanes)) {
    for (int64_t i = 0; i < outputs_; ++i) bias_[i] = filters.offsets.bias_at(i);
    packed_ = machine.pack<int32_t>(
        machine.new_form(), Winograd::points * packed_size(machine.kernels, depth_, outputs_),
        [&](int32_t* to) { pack(filters, to); });
  }

  std::string kernel() const override { return "integer winograd"; }
  bool reads(size_t input) const override { return input != 1; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    recipe_.check(operation);
    return std::make_unique<Planned>(
        *this, Geometry(Window(conv_, 2), operation.in[0].shape.extents(), Extents{3, 3}));
  }

 private:
  struct Planned final : Task {
    Planned(const IntegerWinogradWorkload& workload, const Geometry& geometry)
        : workload(workload),
          window(geometry.plane()),
          schedule(workload.machine_, geometry, workload.depth_, workload.outputs_) {
      scratch_bytes = float_bytes(schedule.scratch_floats());
      overwritable = workload.recipe_.overwritable();
    }

    void run(const Call& call) const override {
      const Machine& machine = workload.machine_;
      const IntegerEpilogue epilogue =
          workload.recipe_.bind_integer(machine.kernels, call, workload.outputs_);
      const IntegerWinograd job{.window = window,
                                .output_channels = workload.outputs_,
                                .input = bytes_of(call.in[0]),
                                .flip = ByteForm::unsigned_of(call.in[0].dtype()).flip(),
                                .zero_point = static_cast<int16_t>(workload.data_zero_ + 128),
                                .output = bytes_of(call.out[0]),
                                .bias = workload.bias_.data(),
                                .scales = epilogue.scales,
                                .scale = epilogue.scale,
                                .narrowing = epilogue.narrowing,
                                .to_floats = workload.recipe_.narrowing() ? nullptr : &epilogue};
      schedule.run(Stages(workload.pairs_, job, workload.packed_), scratch_floats(call),
                   call.threads);
    }

    const IntegerWinogradWorkload& workload;
    Window2D window;
    WinogradSchedule schedule;
  };

  void pack(const CentredFilters& filters, int32_t* packed) const {
    const Kernels& kernels = machine_.kernels;
    std::vector<int16_t> filter(2 * depth_ * taps);
    for (int64_t first = 0; first < outputs_; first += kernels.panel_width) {
      const int64_t count = std::min<int64_t>(kernels.panel_width, outputs_ - first);
      const int64_t pitch = round_up(count, kernels.lanes);
      std::vector<int32_t> pairs(taps * depth_ * pitch);
      for (int64_t i = 0; i < count; ++i) {
        filters.read(first + i, filter);
        for (int64_t word = 0; word < depth_; ++word) {
          const int16_t* even = &filter[2 * word * taps];
          for (int64_t tap = 0; tap < taps; ++tap)
            pairs[(tap * depth_ + word) * pitch + i] =
                static_cast<uint16_t>(even[tap]) | even[taps + tap] << 16;
        }
      }
      pairs_.winograd_weights(pairs.data(), depth_ * pitch,
                              packed + Winograd::points * depth_ * first);
    }
  }

  const Machine& machine_;
  const IntegerKernels& pairs_;
  Conv conv_;
  EpilogueRecipe recipe_;
  int64_t outputs_;
  int64_t depth_;      // in pairs
  int32_t data_zero_;  // signed
  std::vector<int32_t> bias_;
  const int32_t* packed_ = nullptr;
};

}  // namespace

// AMD's processors add on other pipes than they multiply on, and so take pairs at half the rate of
// their dot product. Others fall to a quarter, which is all that the method saves.
const IntegerKernels* winograd_kernels(const Machine& machine) {
  if (machine.integers.numbers_per_word == 2) return &machine.integers;
#ifdef __x86_64__
  for (const Isa& isa : instruction_sets()) {
    if (isa.kernels == &machine.kernels && __builtin_cpu_is("amd")) return isa.integers;
  }
#endif
  return nullptr;
}

std::unique_ptr<Workload> integer_winograd_workload(Machine& machine, const Operation& operation) {
  const Operation main = main_operation(operation);
  const Conv conv = main.op.as<IntegerConv>()->on_floats();
  const Tensor& weights = main.in.descriptor(1).constant;
  const bool is_dilated = std::ranges::any_of(conv.dilations, [](int64_t d) { return d > 1; });
  const IntegerKernels* pairs =
      !is_dilated && suits_winograd(conv, weights.shape()) ? winograd_kernels(machine) : nullptr;
  if (pairs == nullptr) return nullptr;

  const int64_t lanes = machine.integers.lanes;
  const int64_t channels = weights.shape()[1];
  // A size that is left open is taken for that of a usual picture, deep in a network.
  const auto extent = [&](size_t axis, int64_t usual) {
    const Dim& dim = operation.out[0].shape[axis];
    return dim.is_constant() ? dim.value() : usual;
  };
  // Against a dot product, few tiles do not pay for weights that are eight times as large.
  const double limit = pairs == &machine.integers            ? 1
                       : extent(1, 14) * extent(2, 14) < 400 ? 0
                                                             : 0.45;
  const bool pays = channels % 2 == 0 && channels >= 2 * lanes &&
                    winograd_share(lanes, conv, channels / 2, weights.shape()[0],
                                   {extent(0, 1), extent(1, 14), extent(2, 14)}) < limit;
  EpilogueRecipe recipe = EpilogueRecipe::of(operation).value();
  const Offsets offsets = Offsets::of(*pairs, main.in).value();
  const CentredFilters filters{weights, offsets};
  const bool gives_sums = operation.out[0].dtype == DType::i32;
  if (!pays || gives_sums || offsets.is_data_zero_late || !filters.keep_sums_small())
    return nullptr;
  return std::make_unique<IntegerWinogradWorkload>(machine, *pairs, conv, std::move(recipe),
                                                   filters);
}

}  // namespace whimbrel::cpu
