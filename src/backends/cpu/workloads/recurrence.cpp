// Each step is a product with the packed weights, which takes the inputs' products as its residual,
// and one or two tile programs. Sequences do not depend on each other, so a thread takes its share
// of the batch through every step without waiting for the others.

#include "ops/nn/recurrence.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "backends/cpu/kernels/tensors.h"
#include "backends/cpu/workloads/cell_programs.h"
#include "backends/cpu/workloads/gemm_grid.h"
#include "backends/cpu/workloads/step_matrix.h"
#include "backends/cpu/workloads/workloads.h"

namespace whimbrel::cpu {
namespace {

using enum Recurrence::Input;

// A GRU's candidate has a product of its own, which is packed after that of the other gates.
struct WeightLayout {
  WeightLayout(const Kernels& kernels, const Recurrence& op, const Extents& weights)
      : columns(weights[0]),
        depth(weights[1]),
        width(columns / op.gate_count()),
        gate_columns(op.has_memory() || op.cell == Cell::plain ? columns : 2 * width),
        candidate_offset(packed_size(kernels, depth, gate_columns)),
        floats(candidate_offset + packed_size(kernels, depth, columns - gate_columns)) {}

  void pack(const Kernels& kernels, const float* weights, float* packed) const {
    kernels.pack(weights, depth, true, depth, gate_columns, packed);
    if (gate_columns == columns) return;
    kernels.pack(weights + gate_columns * width, width, true, width, width,
                 packed + candidate_offset);
  }

  int64_t columns;
  int64_t depth;  // of the state
  int64_t width;  // of a gate
  int64_t gate_columns;
  int64_t candidate_offset;
  int64_t floats;
};

// All that does not depend on the batch or on the steps.
struct Prepared {
  CellPrograms programs;
  const float* weights = nullptr;  // null if they are hybrid, or change from run to run
  const float* projection = nullptr;
  std::optional<HybridMatrix> hybrid_weights{};
  std::optional<HybridMatrix> hybrid_projection{};
};

class RecurrenceTask final : public Task {
 public:
  RecurrenceTask(const Machine& machine, const Operation& operation, const Prepared& prepared)
      : kernels_(machine.kernels),
        op_(*operation.op.as<Recurrence>()),
        prepared_(prepared),
        steps_(operation.out[0].shape[0].value()),
        batch_(operation.out[0].shape[1].value()),
        layout_(kernels_, op_, operation.in[weights].shape.extents()),
        packs_(prepared.weights == nullptr && !prepared.hybrid_weights),
        projects_(operation.in.has(projection)),
        shares_(batch_, machine.threads_for(steps_ * batch_ * layout_.floats / kernels_.lanes)) {
    if (prepared.hybrid_weights) room_ = batch_ * prepared.hybrid_weights->room_per_row();
    scratch_bytes =
        float_bytes((packs_ ? layout_.floats : 0) + batch_ * (layout_.columns + layout_.width)) +
        room_;
    if (prepared.hybrid_projection)
      scratch_bytes += batch_ * prepared.hybrid_projection->room_per_row();
  }

  void run(const Call& call) const override {
    for (int64_t row = 0; row < batch_; ++row)
      sequence_length(call.in, row);  // threads cannot throw
    Operands operands{.weights = prepared_.weights,
                      .extra = optional_data<float>(call.in, extra),
                      .norm_scales = optional_data<float>(call.in, norm_scales),
                      .norm_biases = optional_data<float>(call.in, norm_biases),
                      .projection_bias = optional_data<float>(call.in, projection_bias),
                      .sums = scratch_floats(call),
                      .state = start(call, first_state, 1),
                      .memory = op_.has_memory() ? start(call, first_memory, 2) : nullptr};
    if (packs_) {
      layout_.pack(kernels_, call.in[weights].data<float>(), operands.sums);
      operands.weights = operands.sums;
      operands.sums += layout_.floats;
    }
    operands.hidden = operands.sums + batch_ * layout_.columns;
    operands.room = reinterpret_cast<uint8_t*>(operands.hidden + batch_ * layout_.width);
    call.threads.for_each(shares_.size(), [&](int64_t share, int /*thread*/) {
      unroll(call, operands, shares_[share]);
    });
  }

 private:
  // Those that are written have one row for each sequence.
  struct Operands {
    const float* weights;
    const float* extra;
    const float* norm_scales;
    const float* norm_biases;
    const float* projection_bias;
    float* sums;
    float* state;
    float* memory;
    float* hidden = nullptr;
    uint8_t* room = nullptr;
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
    const int64_t width = layout_.depth;
    for (int64_t done = 0; done < steps_; ++done) {
      const int64_t time = op_.backwards ? steps_ - 1 - done : done;
      const float* x = call.in[products].data<float>() + time * batch_ * layout_.columns;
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

  void map(const TileProgram& program, std::initializer_list<TileOperand> in, float* out,
           int64_t stride, Interval rows) const {
    kernels_.elementwise(program, in.begin(), static_cast<int>(in.size()), out, stride, rows,
                         {0, layout_.width});
  }

  void multiply(const float* a, int64_t depth, const float* packed, int64_t columns,
                const Epilogue& epilogue, float* c, int64_t c_stride, Interval rows) const {
    kernels_.gemm({.a = a,
                   .row_strides = {0, 0, 0, depth},
                   .run_length = depth,
                   .depth = depth,
                   .b = packed,
                   .columns = columns,
                   .c = c,
                   .c_stride = c_stride,
                   .epilogue = &epilogue},
                  rows, {0, columns});
  }

  TileOperand sum(const Operands& operands, int64_t gate) const {
    return {operands.sums + gate * layout_.width, layout_.columns};
  }

  void step(const Operands& operands, const float* x, float* y, Interval rows) const {
    if (prepared_.hybrid_weights) {
      prepared_.hybrid_weights->multiply(operands.state, rows, batch_, {x, layout_.columns},
                                         operands.room, operands.sums);
    } else {
      multiply(operands.state, layout_.depth, operands.weights, layout_.gate_columns,
               {.residual = x, .operands = {}}, operands.sums, layout_.columns, rows);
    }
    if (op_.cell == Cell::plain) {
      map(prepared_.programs.second, {sum(operands, 0)}, y, layout_.width, rows);
    } else if (op_.has_memory()) {
      lstm(operands, projects_ ? operands.hidden : y, rows);
      if (projects_) project(operands, y, rows);
    } else {
      gru(operands, x, y, rows);
    }
  }

  void gru(const Operands& operands, const float* x, float* y, Interval rows) const {
    const int64_t width = layout_.width;
    const auto recall = [&](const float* state, const Epilogue& epilogue) {
      multiply(state, width, operands.weights + layout_.candidate_offset, width, epilogue,
               operands.sums + 2 * width, layout_.columns, rows);
    };
    const TileOperand state{operands.state, width};
    if (op_.cell == Cell::gru) {
      map(prepared_.programs.first, {state, sum(operands, 1)}, y, width, rows);
      recall(y, {.residual = x + 2 * width, .operands = {}});
    } else {
      recall(operands.state, {.bias = operands.extra, .operands = {}});
    }
    if (prepared_.programs.is_usual) return usual_gru(operands, x, y, rows);
    map(prepared_.programs.second,
        {state,
         sum(operands, 0),
         sum(operands, 2),
         sum(operands, 1),
         {x + 2 * width, layout_.columns}},
        y, width, rows);
  }

  void usual_gru(const Operands& operands, const float* x, float* y, Interval rows) const {
    const int64_t width = layout_.width;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const float* sums = operands.sums + row * layout_.columns;
      kernels_.tensors->gru_cell({sums, sums + 2 * width,
                                  op_.cell == Cell::gru ? nullptr : sums + width,
                                  x + row * layout_.columns + 2 * width,
                                  operands.state + row * width, y + row * width, width});
    }
  }

  void usual_lstm(const Operands& operands, float* hidden, Interval rows) const {
    const int64_t width = layout_.width;
    const auto [input, forget, candidate, output] = LstmGates::of(op_.cell);
    const float bound = op_.memory_clip > 0 ? static_cast<float>(op_.memory_clip)
                                            : std::numeric_limits<float>::infinity();
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const float* sums = operands.sums + row * layout_.columns;
      kernels_.tensors->lstm_cell({sums + input * width, sums + forget * width,
                                   sums + candidate * width, sums + output * width,
                                   operands.memory + row * width, hidden + row * width, width,
                                   bound});
    }
  }

  void lstm(const Operands& operands, float* hidden, Interval rows) const {
    if (prepared_.programs.is_usual && operands.norm_scales == nullptr)
      return usual_lstm(operands, hidden, rows);
    const int64_t width = layout_.width;
    const LstmGates gates = LstmGates::of(op_.cell);
    const TileOperand memory{operands.memory, width};
    // A program ignores the operands of what the cell lacks.
    const auto sums = [&](int64_t gate) {
      return gate == LstmGates::none ? memory : sum(operands, gate);
    };
    const auto peepholes = [&](int64_t gate) {
      if (gate == LstmGates::none || operands.extra == nullptr) return memory;
      return TileOperand{operands.extra + gates.peephole(gate) * width};
    };
    const auto normalize = [&](int64_t gate) {
      if (gate == LstmGates::none || operands.norm_scales == nullptr) return;
      float* first = operands.sums + gate * width;
      if (gate != gates.candidate && operands.extra != nullptr) {
        map(prepared_.programs.peek, {sums(gate), peepholes(gate), memory}, first, layout_.columns,
            rows);
      }
      const float* bias =
          operands.norm_biases != nullptr ? operands.norm_biases + gate * width : nullptr;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        float* own = first + row * layout_.columns;
        kernels_.layer_norm({own, own, 1, width, operands.norm_scales + gate * width, bias,
                             static_cast<float>(gate_norm_epsilon)});
      }
    };
    for (const int64_t gate : {gates.input, gates.forget, gates.candidate}) normalize(gate);
    map(prepared_.programs.first,
        {memory, sums(gates.input), sums(gates.forget), sums(gates.candidate),
         peepholes(gates.input), peepholes(gates.forget)},
        operands.memory, width, rows);
    normalize(gates.output);
    map(prepared_.programs.second, {memory, sums(gates.output), peepholes(gates.output)}, hidden,
        width, rows);
  }

  void project(const Operands& operands, float* y, Interval rows) const {
    if (prepared_.hybrid_projection) {
      return prepared_.hybrid_projection->multiply(
          operands.hidden, rows, batch_, {operands.projection_bias}, operands.room + room_, y);
    }
    const auto clip = static_cast<float>(op_.projection_clip);
    multiply(operands.hidden, layout_.width, prepared_.projection, layout_.depth,
             {.bias = operands.projection_bias,
              .clamps = clip > 0,
              .low = -clip,
              .high = clip,
              .operands = {}},
             y, layout_.depth, rows);
  }

  const Kernels& kernels_;
  const Recurrence& op_;
  const Prepared& prepared_;
  int64_t steps_;
  int64_t batch_;
  WeightLayout layout_;
  bool packs_;
  bool projects_;
  Partition shares_;
  int64_t room_ = 0;  // for the hybrid weights; that for the projection follows
};

class RecurrenceWorkload final : public Workload {
 public:
  RecurrenceWorkload(Machine& machine, const Operation& operation, const CellPrograms& programs)
      : machine_(machine), prepared_{programs} {
    const auto& op = *operation.op.as<Recurrence>();
    const Tensor matrix = filled_constant(operation.in, weights);
    if (matrix && matrix.dtype() == DType::i8) {
      prepared_.hybrid_weights.emplace(machine, matrix, op.weight_scales, op.symmetric);
    } else if (matrix) {
      const WeightLayout layout(machine.kernels, op, matrix.shape());
      prepared_.weights = machine.pack<float>(machine.new_form(), layout.floats, [&](float* to) {
        layout.pack(machine.kernels, matrix.data<float>(), to);
      });
    }
    const Tensor projector = filled_constant(operation.in, projection);
    if (projector && projector.dtype() == DType::i8) {
      prepared_.hybrid_projection.emplace(machine, projector, std::span(&op.projection_scale, 1),
                                          op.symmetric, op.projection_clip);
    } else if (projector) {
      const int64_t outputs = projector.shape()[0];
      const int64_t width = projector.shape()[1];
      const int64_t floats = packed_size(machine.kernels, width, outputs);
      prepared_.projection = machine.pack<float>(machine.new_form(), floats, [&](float* to) {
        machine.kernels.pack(projector.data<float>(), width, true, width, outputs, to);
      });
    }
  }

  std::string kernel() const override {
    return prepared_.hybrid_weights ? "hybrid recurrence" : "recurrence";
  }
  bool reads(size_t input) const override {
    if (input == weights) return prepared_.weights == nullptr && !prepared_.hybrid_weights;
    return input != projection;
  }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    return std::make_unique<RecurrenceTask>(machine_, operation, prepared_);
  }

 private:
  const Machine& machine_;
  Prepared prepared_;
};

}  // namespace

std::unique_ptr<Workload> recurrence_workload(Machine& machine, const Operation& operation) {
  const auto* op = operation.op.as<Recurrence>();
  const Inputs& in = operation.in;
  if (op == nullptr || operation.out[0].dtype != DType::f32 ||
      !operation.out[0].shape.is_ranked() ||
      (in[weights].dtype == DType::i8 && !filled_constant(in, weights)) ||
      (in.has(projection) && !filled_constant(in, projection))) {
    return nullptr;
  }
  const std::optional<CellPrograms> programs =
      CellPrograms::of(*op, in.has(extra) && !in.has(norm_scales));
  return programs ? std::make_unique<RecurrenceWorkload>(machine, operation, *programs) : nullptr;
}

}  // namespace whimbrel::cpu
