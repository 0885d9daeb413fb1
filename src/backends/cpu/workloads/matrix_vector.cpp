// A MatMul of a vector and a matrix that changes from run to run, which is read where it lies.

#include "backends/cpu/kernels/tensors.h"
#include "backends/cpu/workloads/matmul_batch.h"
#include "backends/cpu/workloads/tensor_workloads.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cpu {
namespace {

class MatrixVectorTask final : public Task {
 public:
  MatrixVectorTask(const Machine& machine, const Operation& operation)
      : kernels_(machine.kernels), batch_(operation) {
    const int64_t outputs = batch_.rows * batch_.right.columns;
    const int64_t operations = 2 * batch_.size() * outputs * batch_.right.depth / kernels_.lanes;
    are_pairs_ = outputs == 1 &&
                 operation.in[0].shape.product() == operation.in[1].shape.product() &&
                 batch_.right.batch.product() == batch_.size();
    products_ = share_out(machine, batch_.size(), operations);
    outputs_ = share_out(machine, batch_.right.columns == 1 ? batch_.rows : batch_.right.columns,
                         operations / products_.size(), 4 * max_lanes);
  }

  void run(const Call& call) const override {
    call.threads.for_each(products_.size() * outputs_.size(), [&](int64_t piece, int /*thread*/) {
      const auto [first, last] = products_[piece / outputs_.size()];
      if (const int64_t depth = batch_.right.depth; are_pairs_) {
        return kernels_.tensors->dot_pairs(
            {call.in[0].data<float>() + first * depth, last - first, depth, depth},
            call.in[1].data<float>() + first * depth, call.out[0].data<float>() + first);
      }
      for (int64_t product = first; product < last; ++product)
        multiply(call, product, outputs_[piece % outputs_.size()]);
    });
  }

 private:
  void multiply(const Call& call, int64_t product, Interval outputs) const {
    const int64_t depth = batch_.right.depth;
    const int64_t columns = batch_.right.columns;
    const auto [first, last] = outputs;
    const float* a = call.in[0].data<float>() + batch_.left_of(product) * batch_.rows * depth;
    const float* b = call.in[1].data<float>() + batch_.right_of(product) * depth * columns;
    float* out = call.out[0].data<float>() + product * batch_.rows * columns + first;
    if (columns == 1)
      return kernels_.dot_rows({a + first * depth, last - first, depth, depth}, b, out);
    for (int64_t row = 0; row < batch_.rows; ++row)
      kernels_.weigh_rows({b + first, depth, last - first, columns}, a + row * depth,
                          out + row * columns);
  }

  const Kernels& kernels_;
  MatMulBatch batch_;
  bool are_pairs_;  // of a row and a column, neither of which serves twice
  Partition products_;
  Partition outputs_;  // of one product
};

}  // namespace

bool has_matrix_vector_kernel(const Operation& operation) {
  if (!operation.op.is<MatMul>() || !is_ranked_f32(operation) ||
      operation.in.descriptor(1).constant) {
    return false;
  }
  const Shape& left = operation.in[0].shape;
  const Shape& right = operation.in[1].shape;
  if (right.rank() == 1 || right.back() == 1) return true;
  // Left-hand matrices that share a right-hand one are as many rows.
  const bool is_shared = right.product(0, right.rank() - 2) == 1;
  return left.rank() == 1 || left.product(is_shared ? 0 : left.rank() - 2, left.rank() - 1) == 1;
}

std::unique_ptr<Workload> matrix_vector_workload(Machine& machine, const Operation& operation) {
  if (!has_matrix_vector_kernel(operation)) return nullptr;
  return plain_workload<MatrixVectorTask>(machine, "matrix and vector");
}

}  // namespace whimbrel::cpu
