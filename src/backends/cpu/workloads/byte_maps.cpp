// QuantizedAdd, Lookup and DynamicQuantize.

#include <algorithm>

#include "backends/cpu/workloads/integer_product.h"
#include "backends/cpu/workloads/loop_nest.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/integer_range.h"
#include "core/strides.h"
#include "ops/quantization/dynamic_range.h"
#include "passes/equalized_quantize.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::cpu {
namespace {

// For kernels that take about ten operations for each vector of bytes.
Partition share_bytes(const Machine& machine, int64_t count) {
  return share_out(machine, count, 10 * count / (4 * machine.integers.lanes), 4 * max_lanes);
}

class AddTask final : public Task {
 public:
  AddTask(const Machine& machine, const Operation& operation)
      : kernels_(machine.integers),
        nest_(broadcast_nest(operation, 1)),
        pieces_(share_bytes(machine, nest_.shape.product())) {
    band_threads = machine.threads;
    const QuantizedAdd& add = *operation.op.as<QuantizedAdd>();
    int64_t offset = add.offset;
    for (size_t i = 0; i < 2; ++i) {
      const ByteForm form = ByteForm::unsigned_of(operation.in[i].dtype);
      sum_.flips[i] = form.flip();
      sum_.repeats[i] = nest_.strides[i].back() == 0;
      sum_.multipliers[i] = static_cast<int32_t>(add.multipliers[i]);
      offset -= form.number(0) * add.multipliers[i];
    }
    sum_.offset = static_cast<int32_t>(offset);
    sum_.shift = static_cast<int>(add.shift);
    sum_.narrowing = narrowing_to(add.to, 0, add.min, add.max);
    overwritable = {0, 1};
  }

  void run(const Call& call) const override {
    call.threads.for_each(pieces_.size(), [&](int64_t piece, int /*thread*/) {
      const auto [first, last] = pieces_[piece];
      Extents index = index_at(first, nest_.shape);
      int64_t& column = index[index.size() - 1];
      for (int64_t at = first, count = 0; at < last; at += count) {
        count = std::min(last - at, nest_.shape.back() - column);
        kernels_.add(sum_, bytes_of(call.in[0]) + offset_of(index, nest_.strides[0]),
                     bytes_of(call.in[1]) + offset_of(index, nest_.strides[1]), count,
                     bytes_of(call.out[0]) + at);
        column += count - 1;
        advance(index, nest_.shape);
      }
    });
  }

 private:
  const IntegerKernels& kernels_;
  LoopNest nest_;
  Partition pieces_;
  ByteSum sum_{};
};

class LookupTask final : public Task {
 public:
  LookupTask(const Machine& machine, const Operation& operation)
      : kernels_(machine.integers),
        flip_(ByteForm::unsigned_of(operation.in[0].dtype).flip()),
        pieces_(share_bytes(machine, operation.out[0].shape.extents().product())) {
    overwritable = {0};
  }

  void run(const Call& call) const override {
    call.threads.for_each(pieces_.size(), [&](int64_t piece, int /*thread*/) {
      const auto [first, last] = pieces_[piece];
      kernels_.look_up(bytes_of(call.in[1]), flip_, bytes_of(call.in[0]) + first, last - first,
                       bytes_of(call.out[0]) + first);
    });
  }

 private:
  const IntegerKernels& kernels_;
  uint8_t flip_;
  Partition pieces_;
};

// With one range for all the data, threads find the extremes of their own parts first.
class DynamicQuantizeTask final : public Task {
 public:
  DynamicQuantizeTask(const Machine& machine, const Operation& operation)
      : kernels_(machine.integers),
        is_equalized_(operation.op.is<EqualizedQuantize>()),
        op_(is_equalized_ ? EqualizedQuantize::last_step : *operation.op.as<DynamicQuantize>()) {
    const int64_t size = operation.in[0].shape.extents().product();
    const int64_t rows = operation.out[1].shape.extents().product();
    length_ = size / rows;
    const int64_t operations = 10 * size / kernels_.lanes;
    pieces_ = op_.by_row ? share_out(machine, rows, operations)
                         : share_out(machine, size, operations, 4 * max_lanes);
    scratch_bytes = is_equalized_ ? float_bytes(machine.threads * round_up(length_, max_lanes))
                                  : pieces_.size() * sizeof(Bounds);
  }

  void run(const Call& call) const override {
    if (op_.by_row) {
      return call.threads.for_each(pieces_.size(), [&](int64_t piece, int thread) {
        quantize_rows(call, pieces_[piece], thread);
      });
    }
    const float* in = call.in[0].data<float>();
    auto* found = reinterpret_cast<Bounds*>(call.scratch.bytes().data());
    call.threads.for_each(pieces_.size(), [&](int64_t piece, int /*thread*/) {
      const auto [first, last] = pieces_[piece];
      found[piece] = kernels_.find_bounds(in + first, last - first, nullptr);
    });
    const auto [low, high] = kernels_.find_bounds(&found->low, 2 * pieces_.size(), nullptr);
    const DynamicRange range(low, high, op_.symmetric);
    const auto zero_point = static_cast<uint8_t>(range.zero_point);
    *call.out[1].data<float>() = range.scale;
    *bytes_of(call.out[2]) = zero_point;
    call.threads.for_each(pieces_.size(), [&](int64_t piece, int /*thread*/) {
      const auto [first, last] = pieces_[piece];
      kernels_.quantize(in + first, last - first, range.scale, zero_point,
                        bytes_of(call.out[0]) + first);
    });
  }

 private:
  void quantize_rows(const Call& call, Interval rows, int thread) const {
    Equalization equalization{};
    if (is_equalized_) {
      equalization = {call.in[1].data<float>(), call.in[2].data<float>(),
                      scratch_floats(call) + thread * round_up(length_, max_lanes)};
    }
    const float* in = call.in[0].data<float>() + rows.begin * length_;
    uint8_t* out = bytes_of(call.out[0]);
    auto* scales = call.out[1].data<float>();
    uint8_t* zero_points = bytes_of(call.out[2]);
    for (int64_t row = rows.begin; row < rows.end; ++row, in += length_) {
      const auto [low, high] =
          kernels_.find_bounds(in, length_, is_equalized_ ? &equalization : nullptr);
      const DynamicRange range(low, high, op_.symmetric);
      scales[row] = range.scale;
      zero_points[row] = static_cast<uint8_t>(range.zero_point);
      kernels_.quantize(is_equalized_ ? equalization.out : in, length_, range.scale,
                        zero_points[row], out + row * length_);
    }
  }

  const IntegerKernels& kernels_;
  bool is_equalized_;
  DynamicQuantize op_;
  int64_t length_;
  Partition pieces_;
};

}  // namespace

bool has_byte_map_kernel(const Operation& operation) {
  return operation.op.is<QuantizedAdd>() || operation.op.is<DynamicQuantize>() ||
         operation.op.is<EqualizedQuantize>() ||
         (operation.op.is<Lookup>() && is_byte(operation.in[0].dtype) &&
          size_of(operation.in[1].dtype) == 1);
}

std::unique_ptr<Workload> byte_map_workload(Machine& machine, const Operation& operation) {
  if (!has_byte_map_kernel(operation)) return nullptr;
  if (operation.op.is<QuantizedAdd>()) return plain_workload<AddTask>(machine, "integer add");
  if (operation.op.is<Lookup>()) return plain_workload<LookupTask>(machine, "table");
  return plain_workload<DynamicQuantizeTask>(machine, "quantize");
}

}  // namespace whimbrel::cpu
