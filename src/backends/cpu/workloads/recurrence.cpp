// Each step is a product with the packed weights, which takes the inputs' products as its residual,
// and one or two tile programs. Sequences do not depend on each other, so a thread takes its share
// of the batch through every step without waiting for the others.

#include "ops/nn/recurrence.h"

#include <algorithm>
#include <array>
#include <optional>

#include "backends/cpu/tile_program.h"
#include "backends/cpu/workloads/gemm_grid.h"
#include "backends/cpu/workloads/workloads.h"

namespace whimbrel::cpu {
namespace {

// `first` gives an LSTM's memory, or a GRU's state after the reset gate. `second` gives the state.
// Their inputs are the operands that RecurrenceTask::step lists.
struct CellPrograms {
  TileProgram first;
  TileProgram second;
};

std::optional<CellPrograms> compile_cell(const Recurrence& op, bool has_peepholes) {
  constexpr auto in = Expression::input;
  const auto apply = [](const Expression& function, const Expression& x) {
    return function.substitute({&x, 1});
  };
  const auto peeking = [&](size_t sum, size_t peephole) {
    return apply(op.gate, has_peepholes ? in(sum) + in(peephole)*in(0) : in(sum));
  };
  const auto blend = [&](const Expression& sum) {
    const Expression kept = apply(op.gate, in(1));
    return (1 - kept) * apply(op.candidate, sum) + kept * in(0);
  };
  Expression first = in(0);
  Expression second = apply(op.candidate, in(0));
  if (op.has_memory()) {
    const Expression admitted = peeking(1, 4);
    const Expression kept = op.cell == Cell::lstm_coupled ? 1 - admitted : peeking(2, 5);
    first = kept * in(0) + admitted * apply(op.candidate, in(3));
    second = peeking(1, 2) * apply(op.output, in(0));
  } else if (op.cell == Cell::gru) {
    first = apply(op.gate, in(1)) * in(0);
    second = blend(in(2));
  } else if (op.cell == Cell::gru_reset_after) {
    second = blend(in(4) + apply(op.gate, in(3)) * in(2));
  }
  const auto compile = [](const Expression& formula) {
    return compile_tile_program(flatten(formula, std::vector(formula.input_count(), DType::f32)));
  };
  const std::optional<TileProgram> one = compile(first);
  const std::optional<TileProgram> two = compile(second);
  return one && two ? std::optional(CellPrograms{*one, *two}) : std::nullopt;
}

// A GRU's candidate has a product of its own, which is packed after that of the other gates.
struct WeightLayout {
  WeightLayout(const Kernels& kernels, const Recurrence& op, int64_t width)
      : width(width),
        columns(op.gate_count() * width),
        gate_columns(op.gate_count() == 3 ? 2 * width : columns),
        candidate_offset(packed_size(kernels, width, gate_columns)),
        floats(candidate_offset + packed_size(kernels, width, columns - gate_columns)) {}

  void pack(const Kernels& kernels, const float* weights, float* packed) const {
    kernels.pack(weights, width, true, width, gate_columns, packed);
    if (gate_columns == columns) return;
    kernels.pack(weights + gate_columns * width, width, true, width, width,
                 packed + candidate_offset);
  }

  int64_t width;
  int64_t columns;
  int64_t gate_columns;
  int64_t candidate_offset;
  int64_t floats;
};

class RecurrenceTask final : public Task {
 public:
  RecurrenceTask(const Machine& machine, const Operation& operation, const CellPrograms& programs,
                 const float* packed)
      : kernels_(machine.kernels),
        op_(*operation.op.as<Recurrence>()),
        programs_(programs),
        packed_(packed),
        steps_(operation.out[0].shape[0].value()),
        batch_(operation.out[0].shape[1].value()),
        layout_(kernels_, op_, operation.out[0].shape[2].value()),
        shares_(batch_, machine.threads_for(steps_ * batch_ * layout_.floats / kernels_.lanes)) {
    scratch_bytes =
        float_bytes((packed == nullptr ? layout_.floats : 0) + batch_ * layout_.columns);
  }

  void run(const Call& call) const override {
    for (int64_t row = 0; row < batch_; ++row)
      sequence_length(call.in, row);  // threads cannot throw
    Operands operands{
        .weights = packed_,
        .extra = optional_data<float>(call.in, Recurrence::extra),
        .sums = scratch_floats(call),
        .state = start(call, Recurrence::first_state, 1),
        .memory = op_.has_memory() ? start(call, Recurrence::first_memory, 2) : nullptr};
    if (packed_ == nullptr) {
      layout_.pack(kernels_, call.in[Recurrence::weights].data<float>(), operands.sums);
      operands.weights = operands.sums;
      operands.sums += layout_.floats;
    }
    call.threads.for_each(shares_.size(), [&](int64_t share, int /*thread*/) {
      unroll(call, operands, shares_[share]);
    });
  }

 private:
  // Each but the first two has one row for each sequence.
  struct Operands {
    const float* weights;
    const float* extra;
    float* sums;
    float* state;
    float* memory;
  };

  static float* start(const Call& call, Recurrence::Input input, size_t output) {
    const std::span<float> running = call.out[output].values<float>();
    if (const auto* given = optional_data<float>(call.in, input)) {
      std::copy_n(given, running.size(), running.begin());
    } else {
      std::ranges::fill(running, 0.0F);
    }
    return running.data();
  }

  void unroll(const Call& call, const Operands& operands, Interval share) const {
    const int64_t width = layout_.width;
    for (int64_t done = 0; done < steps_; ++done) {
      const int64_t time = op_.backwards ? steps_ - 1 - done : done;
      const float* x =
          call.in[Recurrence::products].data<float>() + time * batch_ * layout_.columns;
      float* y = call.out[0].data<float>() + time * batch_ * width;
      const auto is_running = [&](int64_t row) { return time < sequence_length(call.in, row); };
      for (int64_t begin = share.begin, end = begin; begin < share.end; begin = end) {
        while (end < share.end && is_running(end) == is_running(begin)) ++end;
        if (is_running(begin)) {
          step(operands, x, y, {begin, end});
          std::copy(y + begin * width, y + end * width, operands.state + begin * width);
        } else {
          std::fill(y + begin * width, y + end * width, 0.0F);
        }
      }
    }
  }

  void step(const Operands& operands, const float* x, float* y, Interval rows) const {
    const int64_t width = layout_.width;
    const auto multiply = [&](const float* state, int64_t first_column, const float* bias,
                              const float* residual) {
      Epilogue epilogue;
      epilogue.bias = bias;
      epilogue.residual = residual;
      const int64_t columns = first_column == 0 ? layout_.gate_columns : width;
      kernels_.gemm({.a = state,
                     .row_strides = {0, 0, 0, width},
                     .run_length = width,
                     .depth = width,
                     .b = operands.weights + (first_column == 0 ? 0 : layout_.candidate_offset),
                     .columns = columns,
                     .c = operands.sums + first_column,
                     .c_stride = layout_.columns,
                     .epilogue = &epilogue},
                    rows, {0, columns});
    };
    const auto run = [&](const TileProgram& program, std::initializer_list<TileOperand> in,
                         float* out) {
      kernels_.elementwise(program, in.begin(), static_cast<int>(in.size()), out, width, rows,
                           {0, width});
    };
    const auto sum = [&](int64_t gate) {
      return TileOperand{operands.sums + gate * width, layout_.columns};
    };
    const auto peephole = [&](int64_t gate) {
      return operands.extra != nullptr ? TileOperand{operands.extra + gate * width} : sum(gate);
    };
    const TileOperand state{operands.state, width};
    const TileOperand memory{operands.memory, width};

    multiply(operands.state, 0, nullptr, x);
    if (op_.has_memory()) {
      run(programs_.first, {memory, sum(0), sum(2), sum(3), peephole(0), peephole(2)},
          operands.memory);
      run(programs_.second, {memory, sum(1), peephole(1)}, y);
    } else if (op_.cell == Cell::gru) {
      run(programs_.first, {state, sum(1)}, y);
      multiply(y, 2 * width, nullptr, x + 2 * width);
      run(programs_.second, {state, sum(0), sum(2)}, y);
    } else if (op_.cell == Cell::gru_reset_after) {
      multiply(operands.state, 2 * width, operands.extra, nullptr);
      run(programs_.second, {state, sum(0), sum(2), sum(1), {x + 2 * width, layout_.columns}}, y);
    } else {
      run(programs_.second, {sum(0)}, y);
    }
  }

  const Kernels& kernels_;
  const Recurrence& op_;
  const CellPrograms& programs_;
  const float* packed_;  // null if the weights change from run to run
  int64_t steps_;
  int64_t batch_;
  WeightLayout layout_;
  Partition shares_;
};

class RecurrenceWorkload final : public Workload {
 public:
  RecurrenceWorkload(Machine& machine, const Operation& operation, const CellPrograms& programs)
      : machine_(machine), programs_(programs) {
    const Tensor& weights = operation.in.descriptor(Recurrence::weights).constant;
    if (!weights || weights.size() == 0) return;
    const WeightLayout layout(machine.kernels, *operation.op.as<Recurrence>(), weights.shape()[1]);
    packed_ = machine.pack<float>(machine.new_form(), layout.floats, [&](float* to) {
      layout.pack(machine.kernels, weights.data<float>(), to);
    });
  }

  std::string kernel() const override { return "recurrence"; }
  bool reads(size_t input) const override {
    return input != Recurrence::weights || packed_ == nullptr;
  }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    return std::make_unique<RecurrenceTask>(machine_, operation, programs_, packed_);
  }

 private:
  const Machine& machine_;
  CellPrograms programs_;
  const float* packed_ = nullptr;
};

}  // namespace

std::unique_ptr<Workload> recurrence_workload(Machine& machine, const Operation& operation) {
  const auto* op = operation.op.as<Recurrence>();
  if (op == nullptr || operation.out[0].dtype != DType::f32 ||
      !operation.out[0].shape.is_ranked()) {
    return nullptr;
  }
  const std::optional<CellPrograms> programs =
      compile_cell(*op, operation.in.has(Recurrence::extra));
  return programs ? std::make_unique<RecurrenceWorkload>(machine, operation, *programs) : nullptr;
}

}  // namespace whimbrel::cpu
