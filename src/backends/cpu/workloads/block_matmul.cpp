// Keeps weights of 4 bits as they are, since a product with few rows takes as long as reading them.

#include "whimbrel/ops/block_matmul.h"

#include <algorithm>
#include <bit>

#include "backends/cpu/kernels/tensors.h"
#include "backends/cpu/workloads/tensor_workloads.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

constexpr int per_word = NibbleProduct::per_word;

uint32_t word_of(const uint8_t* codes) {
  uint32_t word = 0;
  for (int i = 0; i < per_word; ++i) word |= uint32_t{codes[i]} << 4 * i;
  return word ^ 1U << 31;
}

void pack_panels(const NibbleProduct& job, const Inputs& in, int64_t width, float* to) {
  const int64_t blocks = ceil_div(job.depth, job.block);
  const auto* codes = in.descriptor(1).constant.data<uint8_t>();
  for (int64_t first = 0; first < job.columns; first += width) {
    const int64_t count = std::min(width, job.columns - first);
    for (int64_t block = 0; block < blocks; ++block) {
      const auto add_row = [&](const auto& number_of) {
        for (int64_t i = 0; i < count; ++i) to[i] = number_of((first + i) * blocks + block);
        to = std::fill_n(to + count, width - count, 0.0F);
      };
      for (size_t input = 2; input < (job.has_zero_points ? 4 : 3); ++input) {
        const auto* numbers = in.descriptor(input).constant.data<float>();
        add_row([&](int64_t at) { return numbers[at]; });
      }
      for (int64_t k = 0; k < job.block; k += per_word)
        add_row(
            [&](int64_t at) { return std::bit_cast<float>(word_of(codes + at * job.block + k)); });
    }
  }
}

class BlockMatMulTask final : public Task {
 public:
  BlockMatMulTask(const Machine& machine, const Operation& operation, const NibbleProduct& job)
      : kernels_(*machine.kernels.tensors),
        job_(job),
        row_floats_(ceil_div(job.depth, job.block) * (NibbleProduct::block_header + job.block)) {
    const int64_t rows = operation.out[0].shape.extents().product() / job.columns;
    const int64_t operations = (rows + 2) * job.columns * job.depth / machine.kernels.lanes;
    prepared_ = share_out(machine, rows, rows * job.depth / 2);
    columns_ = share_out(machine, job.columns, operations, machine.kernels.panel_width);
    rows_ = {rows, ceil_div(machine.threads_for(operations), columns_.size())};
    scratch_bytes = float_bytes(rows * row_floats_);
  }

  void run(const Call& call) const override {
    const auto* input = call.in[0].data<float>();
    auto* output = call.out[0].data<float>();
    float* prepared = scratch_floats(call);
    call.threads.for_each(prepared_.size(), [&](int64_t piece, int /*thread*/) {
      for (auto [row, end] = prepared_[piece]; row < end; ++row)
        kernels_.prepare_for_nibbles(job_, input + row * job_.depth, prepared + row * row_floats_);
    });
    call.threads.for_each(rows_.size() * columns_.size(), [&](int64_t piece, int /*thread*/) {
      kernels_.multiply_nibbles(job_, prepared, rows_[piece / columns_.size()],
                                columns_[piece % columns_.size()], output);
    });
  }

 private:
  const TensorKernels& kernels_;
  const NibbleProduct& job_;
  int64_t row_floats_;
  Partition prepared_;
  Partition rows_;
  Partition columns_;
};

class BlockMatMulWorkload final : public Workload {
 public:
  BlockMatMulWorkload(Machine& machine, const Operation& operation) : machine_(machine) {
    const BlockMatMul& op = *operation.op.as<BlockMatMul>();
    const Extents codes = operation.in[1].shape.extents();
    job_ = {.depth = op.depth,
            .columns = codes[0],
            .block = codes[2],
            .has_zero_points = operation.in.has(3),
            .zero_point = static_cast<float>(op.usual_zero_point())};
    const int64_t width = machine.kernels.panel_width;
    const int64_t floats = round_up(job_.columns, width) * codes[1] *
                           ((job_.has_zero_points ? 2 : 1) + job_.block / per_word);
    job_.panels = machine.pack<float>(
        machine.new_form(), floats, [&](float* to) { pack_panels(job_, operation.in, width, to); });
  }

  std::string kernel() const override { return "4-bit product"; }
  bool reads(size_t input) const override { return input == 0; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    return std::make_unique<BlockMatMulTask>(machine_, operation, job_);
  }

 private:
  const Machine& machine_;
  NibbleProduct job_;
};

}  // namespace

bool has_block_matmul_kernel(const Operation& operation) {
  const auto* op = operation.op.as<BlockMatMul>();
  if (op == nullptr || op->bits > 4 || operation.in[0].dtype != DType::f32) return false;
  for (size_t i = 1; i < operation.in.size(); ++i) {
    if (operation.in.has(i) && !operation.in.descriptor(i).constant) return false;
  }
  const Tensor& codes = operation.in.descriptor(1).constant;
  uint8_t used_bits = 0;
  for (const uint8_t code : codes.values<uint8_t>()) used_bits |= code;
  return codes.size() > 0 && codes.shape()[2] % per_word == 0 && used_bits < 16;
}

std::unique_ptr<Workload> block_matmul_workload(Machine& machine, const Operation& operation) {
  if (!has_block_matmul_kernel(operation)) return nullptr;
  return std::make_unique<BlockMatMulWorkload>(machine, operation);
}

}  // namespace whimbrel::cpu
