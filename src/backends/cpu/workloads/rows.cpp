// Softmax, LogSoftmax and LayerNorm, which normalise each row of a matrix.

#include <algorithm>

#include "backends/cpu/kernels/tensors.h"
#include "backends/cpu/workloads/short_rows.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel::cpu {
namespace {

class RowTask : public Task {
 protected:
  RowTask(const Machine& machine, const Operation& operation, int64_t axis, int64_t cost)
      : kernels_(machine.kernels) {
    const Extents shape = operation.in[0].shape.extents();
    length_ = shape.product(resolve_axis(axis, shape.size()));
    const int64_t rows = shape.product() / length_;
    rows_ = share_out(machine, rows, rows * cost * (ceil_div(length_, kernels_.lanes) + 4));
    overwritable = {0};
  }

  /// Calls `body(input, output, rows)` for each share of the rows.
  template <class Body>
  void for_rows(const Call& call, const Body& body) const {
    const auto* input = call.in[0].data<float>();
    auto* output = call.out[0].data<float>();
    call.threads.for_each(rows_.size(), [&](int64_t piece, int /*thread*/) {
      const auto [first, last] = rows_[piece];
      body(input + first * length_, output + first * length_, last - first);
    });
  }

  const Kernels& kernels_;
  int64_t length_;
  Partition rows_;
};

class SoftmaxTask final : public RowTask {
 public:
  SoftmaxTask(const Machine& machine, const Operation& operation)
      : RowTask(machine, operation, -1, 24) {}

  void run(const Call& call) const override {
    for_rows(call, [&](const float* input, float* output, int64_t rows) {
      if (!is_short_row(length_) || rows < 4)
        return kernels_.softmax({input, output, rows, length_, length_});
      const auto of_strip = [&](int64_t row, Matrix strip, float* results) {
        kernels_.tensors->softmax_columns(strip, results);
        kernels_.transpose(results, strip.stride, length_, strip.columns, output + row * length_,
                           length_);
      };
      for_rows_as_columns(kernels_, input, {0, rows}, length_, of_strip);
    });
  }
};

class LogSoftmaxTask final : public RowTask {
 public:
  LogSoftmaxTask(const Machine& machine, const Operation& operation)
      : RowTask(machine, operation, -1, 24) {}

  void run(const Call& call) const override {
    for_rows(call, [&](const float* input, float* output, int64_t rows) {
      kernels_.log_softmax(input, output, rows, length_);
    });
  }
};

class LayerNormTask final : public RowTask {
 public:
  LayerNormTask(const Machine& machine, const Operation& operation)
      : RowTask(machine, operation, operation.op.as<LayerNorm>()->axis, 12),
        epsilon_(static_cast<float>(operation.op.as<LayerNorm>()->epsilon)) {}

  void run(const Call& call) const override {
    const auto optional = [&](size_t i) {
      return i < call.in.size() && call.in[i] ? call.in[i].data<float>() : nullptr;
    };
    const float* scale = optional(1);
    const float* bias = optional(2);
    for_rows(call, [&](const float* input, float* output, int64_t rows) {
      kernels_.layer_norm({input, output, rows, length_, scale, bias, epsilon_});
    });
  }

 private:
  float epsilon_;
};

template <Operator T>
bool is_along_f32_rows(const Operation& operation) {
  const auto* op = operation.op.as<T>();
  if (op == nullptr || !is_ranked_f32(operation)) return false;
  const size_t rank = operation.in[0].rank();
  return resolve_axis(op->axis, rank) + 1 == rank;
}

}  // namespace

bool has_log_softmax_kernel(const Operation& operation) {
  return is_along_f32_rows<LogSoftmax>(operation);
}

std::unique_ptr<Workload> softmax_workload(Machine& machine, const Operation& operation) {
  if (has_log_softmax_kernel(operation)) {
    return plain_workload<LogSoftmaxTask>(machine, "log softmax");
  }
  if (!is_along_f32_rows<Softmax>(operation)) return nullptr;
  return plain_workload<SoftmaxTask>(machine, "softmax");
}

std::unique_ptr<Workload> layer_norm_workload(Machine& machine, const Operation& operation) {
  const auto* norm = operation.op.as<LayerNorm>();
  if (norm == nullptr || !is_ranked_f32(operation)) return nullptr;
  const Shape& shape = operation.in[0].shape;
  const size_t axis = resolve_axis(norm->axis, shape.rank());
  // The kernel wants one scale and one bias for each element of a row.
  for (size_t i = 1; i < operation.in.size(); ++i) {
    if (!operation.in.has(i)) continue;
    const Shape& given = operation.in[i].shape;
    const size_t leading = given.rank() - std::min(given.rank(), shape.rank() - axis);
    if (given.product(0, leading) != 1 || given.product(leading) != shape.product(axis))
      return nullptr;
  }
  return plain_workload<LayerNormTask>(machine, "layer norm");
}

}  // namespace whimbrel::cpu
