#include "backends/reference/reference.h"

#include <vector>

#include "graph/instructions.h"

namespace whimbrel {
namespace {

class KernelTask final : public Task {
 public:
  explicit KernelTask(const Op& op) : op_(op) {}
  void run(const Call& call) const override { op_.evaluate(call.in, call.out); }

 private:
  const Op& op_;
};

// Op::evaluate would flatten the formula, and so allocate, on every run.
class FormulaTask final : public Task {
 public:
  explicit FormulaTask(const Operation& operation) {
    std::vector<DType> dtypes(operation.in.size());
    for (size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = operation.in[i].dtype;
    instructions_ = flatten(operation.op.formula(), dtypes);
  }
  void run(const Call& call) const override { evaluate(instructions_, call.in, call.out[0]); }

 private:
  std::vector<Instruction> instructions_;
};

class ReferenceWorkload final : public Workload {
 public:
  std::string kernel() const override { return "reference"; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    if (operation.op.is_elementwise()) return std::make_unique<FormulaTask>(operation);
    return std::make_unique<KernelTask>(operation.op);
  }
};

}  // namespace

std::optional<std::string> ReferenceBackend::refusal(const Operation& operation) const {
  if (operation.op.has_reference_kernel()) return std::nullopt;
  return "the operator has no reference kernel";
}

std::unique_ptr<Workload> ReferenceBackend::compile(const Operation& /*operation*/) {
  return reference_workload();
}

std::unique_ptr<Workload> reference_workload() { return std::make_unique<ReferenceWorkload>(); }

}  // namespace whimbrel
