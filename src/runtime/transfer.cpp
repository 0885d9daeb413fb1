#include "runtime/transfer.h"

namespace whimbrel {
namespace {

class TransferTask final : public Task {
 public:
  void run(const Call& call) const override { call.queue->copy(call.in[0], call.out[0]); }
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

}  // namespace whimbrel
