#include "runtime/transfer.h"

namespace whimbrel {
namespace {

class TransferTask final : public Task {
 public:
  void run(const Call& call) const override { transfer(call.in[0], call.out[0]); }
};

class TransferWorkload final : public Workload {
 public:
  std::string kernel() const override { return "copy"; }
  std::unique_ptr<Task> plan(const Operation& /*operation*/) const override {
    return std::make_unique<TransferTask>();
  }
};

}  // namespace

std::unique_ptr<Workload> transfer_workload() { return std::make_unique<TransferWorkload>(); }

void transfer(const Tensor& from, Tensor& to) {
  if (to.buffer()->host() != nullptr) {
    from.buffer()->read(from.offset(), to.bytes());
  } else {
    to.buffer()->write(to.offset(), from.bytes());
  }
}

}  // namespace whimbrel
