// Chooses an algorithm for each convolution, and keeps the weights in the forms that they need.

#include "backends/cpu/workloads/conv.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "backends/cpu/workloads/conv_windows.h"
#include "backends/cpu/workloads/winograd_schedule.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

// Weights that change from run to run are packed into scratch memory each time.
class PlannedConv final : public Task {
 public:
  PlannedConv(const ConvAlgorithm& algorithm, const ConvPlan& plan, Packed packed)
      : algorithm_(algorithm), task_(algorithm.plan(plan)), packed_(packed) {
    overwritable = task_->overwritable;
    if (packed.data == nullptr) weight_floats_ = round_up(algorithm.packed_floats(), max_lanes);
    const int64_t spare_floats = packed.data == nullptr ? algorithm.spare_floats() : 0;
    scratch_bytes = float_bytes(weight_floats_ + std::max(task_->scratch_floats, spare_floats));
  }

  void run(const Call& call) const override {
    float* scratch = scratch_floats(call);
    if (packed_.data == nullptr)
      algorithm_.pack(call.in[1].data<float>(), scratch + weight_floats_, scratch);
    task_->run(call, packed_.data != nullptr ? packed_ : Packed{scratch}, scratch + weight_floats_);
  }

 private:
  const ConvAlgorithm& algorithm_;
  std::unique_ptr<ConvTask> task_;
  Packed packed_;
  int64_t weight_floats_ = 0;
};

class ConvWorkload final : public Workload {
 public:
  ConvWorkload(Machine& machine, const Operation& operation)
      : machine_(machine),
        direct_form_(machine.new_form()),
        winograd_form_(machine.new_form()),
        conv_(*main_operation(operation).op.as<Conv>()),
        epilogue_(EpilogueRecipe::of(operation).value()),
        shape_(operation.in[1].shape.extents()),
        filters_{conv_.groups, shape_[1], shape_[0] / conv_.groups, shape_.product(2)},
        run_taps_(taps_per_run(conv_.groups, shape_.back(),
                               conv_.dilations.empty() ? 1 : conv_.dilations.back())),
        direct_kernels_(machine.product_kernels(
            {run_taps_ * filters_.inputs, filters_.outputs,
             static_cast<bool>(operation.in.descriptor(1).constant), conv_.allows_bf16})),
        weights_(operation.in.descriptor(1).constant),
        has_constant_weights_(weights_) {
    uses_winograd_ = foresee(operation.out[0].shape);
    if (uses_winograd_) {
      form(*uses_winograd_);
      weights_ = {};
    }
  }

  std::string kernel() const override {
    return uses_winograd_ ? form(*uses_winograd_).algorithm->name() : "winograd or direct";
  }

  bool reads(size_t input) const override { return input != 1 || !has_constant_weights_; }

  std::unique_ptr<Task> plan(const Operation& operation) const override {
    const Form& chosen =
        form(uses_winograd_ ? *uses_winograd_ : pays(operation.out[0].shape.extents()));
    epilogue_.check(operation);
    const Geometry geometry(Window(*main_operation(operation).op.as<Conv>(), shape_.size() - 2),
                            operation.in[0].shape.extents(),
                            std::span(shape_.begin() + 2, shape_.end()));
    auto task = std::make_unique<PlannedConv>(
        *chosen.algorithm, ConvPlan{machine_, filters_, geometry, epilogue_}, chosen.packed);
    // A band's few lines would fill square tiles badly, and must not change the algorithm.
    const bool takes_bands =
        has_square_tiles() ? uses_winograd_ == false : uses_winograd_.has_value();
    if (has_constant_weights_ && takes_bands) task->band_threads = machine_.threads;
    return task;
  }

 private:
  struct Form {
    std::unique_ptr<ConvAlgorithm> algorithm;
    Packed packed{};
  };

  bool has_square_tiles() const { return suits_winograd(conv_, shape_); }

  bool pays(const Extents& out) const {
    const int64_t lanes = machine_.kernels.lanes;
    const double share = has_square_tiles()
                             ? winograd_share(lanes, conv_, filters_.inputs, filters_.outputs, out)
                             : line_winograd_share(lanes, conv_, shape_, out);
    const double direct_speed = direct_kernels_.product_form == ProductForm::bf16 ? 2 : 1;
    // Wide direct products skip the zeros that most inputs have, and transformed inputs have none.
    return share * direct_speed < (filters_.outputs > 7 * lanes ? 0.66
                                   : has_square_tiles()         ? 1
                                                                : 0.8);
  }

  // Nothing while it depends on extents that are not known.
  std::optional<bool> foresee(const Shape& out) const {
    if (!weights_ || (!has_square_tiles() && !suits_line_winograd(conv_, shape_))) return false;
    // Past this extent the choice stays the same.
    constexpr int64_t plenty = 1 << 12;
    Extents large;
    bool is_open = false;
    for (const Dim& dim : out) {
      const bool is_batch = large.empty();
      large.push_back(dim.is_constant() ? std::min(dim.value(), plenty) : is_batch ? 1 : plenty);
      is_open = is_open || (!is_batch && !dim.is_constant());
    }
    if (large.product() == 0 || !pays(large)) return false;
    if (!is_open) return true;
    // An open choice keeps the weights twice more, which along one axis gains too little if large.
    if (!has_square_tiles() && weights_.byte_size() > 1 << 20) return false;
    return std::nullopt;
  }

  std::unique_ptr<ConvAlgorithm> algorithm_for(bool winograd) const {
    if (winograd && has_square_tiles()) return winograd_conv(machine_.kernels, filters_);
    if (winograd) return line_winograd_conv(machine_.kernels, conv_, filters_, shape_);
    std::unique_ptr<ConvAlgorithm> depthwise;
    if (filters_.groups > 1 && shape_.size() <= 4)
      depthwise = depthwise_conv(machine_.kernels, filters_, shape_.back());
    return depthwise ? std::move(depthwise)
                     : direct_conv(direct_kernels_, filters_, filters_.taps / run_taps_);
  }

  // Each is made on first need.
  const Form& form(bool winograd) const {
    const std::scoped_lock lock(mutex_);
    if (const auto known = forms_.find(winograd); known != forms_.end()) return known->second;
    Form made{algorithm_for(winograd)};
    if (weights_) {
      const auto fill = [&](float* to) {
        Tensor spare(DType::f32, {made.algorithm->spare_floats()});
        made.algorithm->pack(weights_.data<float>(), spare.data<float>(), to);
      };
      const int64_t count = made.algorithm->packed_floats();
      made.packed = winograd ? Packed{machine_.pack<float>(winograd_form_, count, fill)}
                             : machine_.pack_product(direct_kernels_, direct_form_, count, fill);
    }
    return forms_[winograd] = std::move(made);
  }

  const Machine& machine_;
  WeightForm direct_form_;
  WeightForm winograd_form_;
  Conv conv_;
  EpilogueRecipe epilogue_;
  Extents shape_;  // of the weights
  Filters filters_;
  int64_t run_taps_;
  const Kernels& direct_kernels_;
  Tensor weights_;  // kept only while another form may be needed
  bool has_constant_weights_;
  std::optional<bool> uses_winograd_;  // open while it depends on shapes
  mutable std::mutex mutex_;
  mutable std::map<bool, Form> forms_;
};

}  // namespace

Geometry::Geometry(const Window& window, const Extents& input, std::span<const int64_t> kernel)
    : batch(input[0]), channels(input.back()) {
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    axes[axes.size() - kernel.size() + axis] = window.resolve(axis, input[axis + 1], kernel[axis]);
  }
}

Window2D Geometry::plane() const {
  const auto plain = [](const WindowAxis& axis) -> Window2D::Axis {
    return {axis.input,    axis.output,    axis.kernel, axis.stride,
            axis.dilation, axis.pad_begin, axis.pad_end};
  };
  return {plain(axes[1]), plain(axes[2]), channels};
}

bool has_modest_padding(const Conv& conv, const Extents& weights) {
  const size_t count = weights.size() - 2;
  double corner = 1;
  for (size_t axis = 0; axis < count; ++axis) {
    const int64_t given = conv.pads.empty() ? 0 : conv.pads[axis] + conv.pads[count + axis];
    const int64_t dilation = conv.dilations.empty() ? 1 : conv.dilations[axis];
    const double reach = static_cast<double>(weights[axis + 2] - 1) * static_cast<double>(dilation);
    corner *= 1 + (conv.padding == Padding::as_given ? static_cast<double>(given) : reach);
  }
  return corner <= 1 << 16;
}

bool has_conv_kernel(const Operation& operation) {
  const auto* conv = operation.op.as<Conv>();
  return conv != nullptr && conv->layout == Layout::channels_last && is_ranked_f32(operation) &&
         operation.in[0].rank() <= 5 && operation.in[1].shape.is_static() &&
         operation.in[1].shape.product() != 0 &&
         has_modest_padding(*conv, operation.in[1].shape.extents());
}

std::unique_ptr<Workload> conv_workload(Machine& machine, const Operation& operation) {
  if (!has_conv_kernel(main_operation(operation))) return nullptr;
  return std::make_unique<ConvWorkload>(machine, operation);
}

}  // namespace whimbrel::cpu
