// Each step is a product of bytes, the kernel of the gates, and perhaps a projection. As with
// floats, a thread takes its share of the batch through every step.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "backends/cpu/workloads/step_matrix.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "ops/nn/integer_gates.h"
#include "ops/nn/recurrence.h"
#include "whimbrel/ops/lstm.h"

namespace whimbrel::cpu {
namespace {

using enum Recurrence::Input;

Rescaling rescaling_of(FixedPoint factor) {
  return {static_cast<int32_t>(factor.multiplier), factor.shift};
}

Rescaling rescaling_of(double factor) { return rescaling_of(FixedPoint(factor)); }

Standardizing standardize(const int16_t* sums, int64_t count, double norm_scale) {
  const GateStatistics statistics({sums, static_cast<size_t>(count)}, norm_scale);
  return {statistics.mean, rescaling_of(statistics.inverse_deviation)};
}

// A constant that may be read a granule past its end. Zeros if it is left out.
template <class T>
std::vector<T> padded(const Inputs& in, size_t input, int64_t count) {
  std::vector<T> list(count + IntegerCell::granule);
  if (const Tensor given = filled_constant(in, input))
    std::ranges::copy(given.values<T>(), list.begin());
  return list;
}

class IntegerRecurrenceWorkload final : public Workload {
 public:
  IntegerRecurrenceWorkload(Machine& machine, const Operation& operation)
      : machine_(machine),
        op_(*operation.op.as<IntegerRecurrence>()),
        columns_(operation.in[weights].shape[0].value()),
        outputs_(operation.in[weights].shape[1].value()),
        weights_(machine, filled_constant(operation.in, weights), op_.weights_zero_point,
                 operation.out[0].dtype, op_.state_zero_point),
        peepholes_(padded<int16_t>(operation.in, extra, columns_)),
        norm_scales_(padded<int16_t>(operation.in, norm_scales, columns_)),
        norm_biases_(padded<int32_t>(operation.in, norm_biases, columns_)) {
    if (operation.in.has(projection)) {
      projection_.emplace(machine, filled_constant(operation.in, projection), 0, DType::i8,
                          op_.hidden_zero_point, filled_constant(operation.in, projection_bias));
    }
    describe_cell(operation);
  }

  std::string kernel() const override { return "integer recurrence"; }
  bool reads(size_t input) const override { return input != weights && input < extra; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    return std::make_unique<Planned>(*this, operation);
  }

 private:
  void describe_cell(const Operation& operation) {
    const ByteForm form = ByteForm::unsigned_of(operation.out[0].dtype);
    cell_.width = columns_ / op_.gate_count();
    cell_.pitch = round_up(cell_.width, IntegerCell::granule);
    cell_.gate_count = static_cast<int>(op_.gate_count());
    cell_.joins_sums = op_.product_factors.empty();
    cell_.standardize = standardize;
    cell_.memory_bits = static_cast<int>(op_.memory_bits);
    if (op_.memory_clip > 0) {
      cell_.memory_high = static_cast<int32_t>(op_.memory_clip);
      cell_.memory_low = -cell_.memory_high;
    }
    cell_.hidden = rescaling_of(op_.hidden_factor);
    cell_.hidden_zero_point = form.number(op_.hidden_zero_point);
    cell_.flip = form.flip();

    const LstmGates places = LstmGates::of(op_.cell());
    for (int64_t i = 0; i < op_.gate_count(); ++i) {
      IntegerCell::Gate& gate = cell_.gates[i];
      if (!cell_.joins_sums) gate.products = rescaling_of(op_.product_factors[i]);
      gate.state = rescaling_of(op_.state_factors[i]);
      if (operation.in.has(extra) && i != places.candidate) {
        gate.peephole = rescaling_of(op_.peephole_factors[places.peephole(i)]);
        gate.peepholes = &peepholes_[places.peephole(i) * cell_.width];
      }
      if (!operation.in.has(norm_scales)) continue;
      gate.norm_scale = op_.norm_scales[i];
      gate.norm = rescaling_of(gate.norm_scale * 4096);
      gate.norm_scales = &norm_scales_[i * cell_.width];
      gate.norm_biases = &norm_biases_[i * cell_.width];
    }
  }

  class Planned final : public Task {
   public:
    Planned(const IntegerRecurrenceWorkload& workload, const Operation& operation)
        : workload_(workload),
          cell_(workload.cell_),
          steps_(operation.out[0].shape[0].value()),
          batch_(operation.out[0].shape[1].value()),
          sums_pitch_(round_up(std::max(workload.columns_, workload.outputs_), max_lanes) +
                      IntegerCell::granule),
          shares_(batch_, workload.machine_.threads_for(steps_ * batch_ *
                                                        workload.weights_.operations_per_row())) {
      const auto reserve = [&](int64_t bytes_per_row) {
        return std::exchange(scratch_bytes, scratch_bytes + batch_ * bytes_per_row);
      };
      reserve(sums_pitch_ * 4);
      gates_ = reserve(cell_.pitch * 5 * 2);
      memory_ = reserve(cell_.pitch * 2);
      weights_room_ = reserve(workload.weights_.room_per_row());
      if (workload.projection_) projection_room_ = reserve(workload.projection_->room_per_row());
      hidden_ = reserve(cell_.pitch);
    }

    void run(const Call& call) const override {
      call.threads.for_each(shares_.size(),
                            [&](int64_t share, int /*thread*/) { unroll(call, shares_[share]); });
    }

   private:
    template <class T>
    static T* at(const Call& call, size_t offset) {
      return reinterpret_cast<T*>(bytes_of(call.scratch) + offset);
    }

    void start(const Call& call, int64_t row) const {
      const int64_t outputs = workload_.outputs_;
      uint8_t* state = bytes_of(call.out[1]) + row * outputs;
      if (call.in.size() > first_state && call.in[first_state]) {
        std::copy_n(bytes_of(call.in[first_state]) + row * outputs, outputs, state);
      } else {
        std::fill_n(state, outputs, static_cast<uint8_t>(workload_.op_.state_zero_point));
      }
      int16_t* memory = at<int16_t>(call, memory_) + row * cell_.pitch;
      std::fill_n(memory, cell_.pitch, 0);
      if (const auto* given = optional_data<int16_t>(call.in, first_memory)) {
        std::copy_n(given + row * cell_.width, cell_.width, memory);
      }
    }

    void unroll(const Call& call, Interval rows) const {
      const int64_t outputs = workload_.outputs_;
      const auto* products_data = call.in[products].data<int32_t>();
      auto* sums = at<int32_t>(call, 0);
      auto* gates = at<int16_t>(call, gates_);
      auto* memory = at<int16_t>(call, memory_);
      auto* hidden = at<uint8_t>(call, hidden_);
      auto* room = at<uint8_t>(call, weights_room_);
      uint8_t* states = bytes_of(call.out[0]);
      const uint8_t* state = bytes_of(call.out[1]);
      for (int64_t row = rows.begin; row < rows.end; ++row) start(call, row);
      for (int64_t done = 0; done < steps_; ++done) {
        const int64_t first_row = (workload_.op_.backwards ? steps_ - 1 - done : done) * batch_;
        uint8_t* next = states + first_row * outputs;
        workload_.weights_.multiply(state, outputs, rows, room, sums, sums_pitch_);
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          const int64_t own = row * cell_.pitch;
          workload_.machine_.integers.cell(
              cell_, {products_data + (first_row + row) * workload_.columns_,
                      sums + row * sums_pitch_, gates + 5 * own, memory + own, hidden + own});
          if (!workload_.projection_) std::copy_n(hidden + own, outputs, next + row * outputs);
        }
        if (workload_.projection_) project(call, *workload_.projection_, rows, next);
        state = next;
      }
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        if (steps_ > 0)
          std::copy_n(state + row * outputs, outputs, bytes_of(call.out[1]) + row * outputs);
        std::copy_n(memory + row * cell_.pitch, cell_.width,
                    call.out[2].data<int16_t>() + row * cell_.width);
      }
    }

    void project(const Call& call, const ByteMatrix& matrix, Interval rows, uint8_t* states) const {
      const int64_t outputs = workload_.outputs_;
      auto* sums = at<int32_t>(call, 0);
      matrix.multiply(at<uint8_t>(call, hidden_), cell_.pitch, rows,
                      at<uint8_t>(call, projection_room_), sums, sums_pitch_);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        finish_projection(workload_.op_, {sums + row * sums_pitch_, static_cast<size_t>(outputs)},
                          reinterpret_cast<int8_t*>(states + row * outputs));
      }
    }

    const IntegerRecurrenceWorkload& workload_;
    const IntegerCell& cell_;
    int64_t steps_;
    int64_t batch_;
    int64_t sums_pitch_;
    Partition shares_;
    // Where these lie in the scratch memory, after the sums.
    size_t gates_ = 0;
    size_t memory_ = 0;
    size_t weights_room_ = 0;
    size_t projection_room_ = 0;
    size_t hidden_ = 0;
  };

  const Machine& machine_;
  IntegerRecurrence op_;
  int64_t columns_;
  int64_t outputs_;
  ByteMatrix weights_;
  std::optional<ByteMatrix> projection_;
  std::vector<int16_t> peepholes_;
  std::vector<int16_t> norm_scales_;
  std::vector<int32_t> norm_biases_;
  IntegerCell cell_;
};

}  // namespace

std::unique_ptr<Workload> integer_recurrence_workload(Machine& machine,
                                                      const Operation& operation) {
  if (!operation.op.is<IntegerRecurrence>() || !operation.out[0].shape.is_ranked()) return nullptr;
  for (const auto input : {weights, extra, norm_scales, norm_biases, projection, projection_bias}) {
    if (operation.in.has(input) && !filled_constant(operation.in, input)) return nullptr;
  }
  return std::make_unique<IntegerRecurrenceWorkload>(machine, operation);
}

}  // namespace whimbrel::cpu
