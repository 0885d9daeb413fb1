#include <algorithm>
#include <array>
#include <variant>
#include <vector>

#include "backends/cpu/tile_program.h"
#include "backends/cpu/workloads/loop_nest.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

using Program = std::variant<TileProgram, WholeProgram>;

std::optional<Program> program_for(const Operation& operation) {
  if (!operation.op.is_elementwise() || operation.in.size() > TileProgram::max_operands)
    return std::nullopt;
  std::vector<DType> dtypes;
  for (size_t i = 0; i < operation.in.size(); ++i) {
    dtypes.push_back(operation.in[i].dtype);
    if (!storage_of(dtypes[i])) return std::nullopt;
  }
  const std::vector<Instruction> instructions = flatten(operation.op.formula(), dtypes);
  if (std::ranges::none_of(dtypes, is_float)) {
    if (const auto program = compile_whole_program(instructions, dtypes.size())) return *program;
  }
  if (const auto program = compile_tile_program(instructions)) return *program;
  return std::nullopt;
}

// The kernel takes the last two loops as a matrix.
class ElementwiseTask final : public Task {
 public:
  ElementwiseTask(const Machine& machine, const Operation& operation, const Program& program)
      : kernels_(machine.kernels), program_(program), nest_(broadcast_nest(operation, 2)) {
    band_threads = machine.threads;
    const int64_t rows = nest_.shape.product() / nest_.shape.back();
    const int steps = std::visit([](const auto& either) { return either.size; }, program);
    const int64_t operations =
        rows * ceil_div(nest_.shape.back(), kernels_.lanes) * (4 + 4 * steps);
    rows_ = share_out(machine, rows, operations);
    columns_ = rows_.size() < machine.threads_for(operations)
                   ? share_out(machine, nest_.shape.back(), operations, 4 * max_lanes)
                   : Partition(nest_.shape.back(), 1);
    for (size_t i = 0; i < operation.in.size(); ++i) {
      storages_[i] = storage_of(operation.in[i].dtype).value();
      if (operation.in[i].dtype == operation.out[0].dtype) overwritable.bits |= 1U << i;
    }
  }

  void run(const Call& call) const override {
    call.threads.for_each(rows_.size() * columns_.size(), [&](int64_t piece, int /*thread*/) {
      run_rows(call, rows_[piece / columns_.size()], columns_[piece % columns_.size()]);
    });
  }

 private:
  void run_rows(const Call& call, Interval rows, Interval columns) const {
    const size_t row_axis = nest_.shape.size() - 2;
    const int64_t height = nest_.shape[row_axis];
    const int64_t width = nest_.shape.back();
    std::array<TileOperand, TileProgram::max_operands> operands;
    for (int64_t top = rows.begin / height * height; top < rows.end; top += height) {
      const Extents index = index_at(top * width, nest_.shape);
      for (size_t i = 0; i < call.in.size(); ++i) {
        const Extents& strides = nest_.strides[i];
        const size_t element = size_of(call.in[i].dtype());
        operands[i] = {call.in[i].bytes().data() + offset_of(index, strides) * element,
                       strides[row_axis], strides.back() == 0, storages_[i]};
      }
      std::byte* out = call.out[0].bytes().data() + top * width * size_of(call.out[0].dtype());
      const auto run = [&](const auto kernel, const auto& program) {
        kernel(program, operands.data(), static_cast<int>(call.in.size()), out, width,
               {std::max<int64_t>(rows.begin - top, 0), std::min(rows.end - top, height)}, columns);
      };
      if (const auto* whole = std::get_if<WholeProgram>(&program_)) {
        run(kernels_.whole_elementwise, *whole);
      } else {
        run(kernels_.elementwise, *std::get_if<TileProgram>(&program_));
      }
    }
  }

  const Kernels& kernels_;
  const Program& program_;
  LoopNest nest_;
  std::array<Storage, TileProgram::max_operands> storages_{};
  Partition rows_;  // of all matrices
  Partition columns_;
};

class ElementwiseWorkload final : public Workload {
 public:
  ElementwiseWorkload(const Machine& machine, const Program& program)
      : machine_(machine), program_(program) {}

  std::string kernel() const override { return "elementwise"; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    return std::make_unique<ElementwiseTask>(machine_, operation, program_);
  }

 private:
  const Machine& machine_;
  Program program_;
};

}  // namespace

bool has_elementwise_kernel(const Operation& operation) {
  return program_for(operation).has_value();
}

std::unique_ptr<Workload> elementwise_workload(Machine& machine, const Operation& operation) {
  const std::optional<Program> program = program_for(operation);
  return program ? std::make_unique<ElementwiseWorkload>(machine, *program) : nullptr;
}

}  // namespace whimbrel::cpu
