// Concat and Split by rows of the whole, so that each thread copies what it has probably just
// written.

#include <algorithm>

#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::cpu {
namespace {

template <Operator T>
class PartsTask final : public Task {
  static constexpr bool joins = std::is_same_v<T, Concat>;

 public:
  PartsTask(const Machine& machine, const Operation& operation) : kernels_(machine.kernels) {
    const Type& whole = joins ? operation.out[0] : operation.in[0];
    const Extents shape = whole.shape.extents();
    axis_ = resolve_axis(operation.op.as<T>()->axis, shape.size());
    element_ = static_cast<int64_t>(size_of(whole.dtype));
    width_ = shape.product(axis_) * element_;
    const int64_t rows = shape.product(0, axis_);
    rows_ = share_out(machine, rows, 3 * rows * width_ / (2 * kernels_.lanes));
  }

  void run(const Call& call) const override {
    // Few enough rows at a time that the lines which two parts share are still in L1.
    const int64_t step = std::max<int64_t>(16384 / width_, 1);
    call.threads.for_each(rows_.size(), [&](int64_t piece, int /*thread*/) {
      for (auto [row, end] = rows_[piece]; row < end; row += step) {
        copy_rows(call, row, std::min(step, end - row));
      }
    });
  }

 private:
  void copy_rows(const Call& call, int64_t row, int64_t count) const {
    int64_t in_whole = row * width_;
    for (size_t i = 0; i < (joins ? call.in.size() : call.out.size()); ++i) {
      const Tensor& from = call.in[joins ? i : 0];
      Tensor& to = call.out[joins ? 0 : i];
      const int64_t run = (joins ? from : to).shape().product(axis_) * element_;
      kernels_.move({.from = from.bytes().data() + (joins ? row * run : in_whole),
                     .to = to.bytes().data() + (joins ? in_whole : row * run),
                     .run = run,
                     .columns = {count, joins ? run : width_, joins ? width_ : run}});
      in_whole += run;
    }
  }

  const Kernels& kernels_;
  size_t axis_;
  int64_t element_;  // in bytes, like the width of a row
  int64_t width_;
  Partition rows_;
};

}  // namespace

std::unique_ptr<Workload> concat_workload(Machine& machine, const Operation& operation) {
  if (operation.op.is<Concat>()) return plain_workload<PartsTask<Concat>>(machine, "concat");
  if (operation.op.is<Split>()) return plain_workload<PartsTask<Split>>(machine, "split");
  return nullptr;
}

}  // namespace whimbrel::cpu
