#include "runtime/bound_plan.h"

#include <utility>

namespace whimbrel {
namespace {

using Place = Operand::Place;

// The tensor does not own the buffer: it costs no counting, and keeps nothing of the caller's
// alive.
Tensor view(const Operand& operand, Buffer& buffer, size_t offset) {
  return {operand.dtype, operand.shape, std::shared_ptr<Buffer>(std::shared_ptr<void>(), &buffer),
          offset};
}

Tensor view(const Operand& operand, const Tensor& storage) {
  return view(operand, *storage.buffer(), storage.offset() + operand.offset);
}

}  // namespace

BoundPlan::BoundPlan(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)), tensors_(plan_->operands.size()) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Operand& operand = plan_->operands[i];
    if (operand.place == Place::constant) tensors_[i] = view(operand, operand.contents);
    if (operand.place == Place::frame) in_frame_.push_back(i);
  }
}

void BoundPlan::bind_arenas(Workspace& workspace) {
  workspace.reserve(plan_->arena_bytes);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Operand& operand = plan_->operands[i];
    if (operand.place != Place::arena) continue;
    tensors_[i] = view(operand, workspace.arena(operand.memory), operand.offset);
  }
  generation_ = workspace.generation();
}

void BoundPlan::run(std::span<const Datum> values, Workspace& workspace) {
  if (generation_ != workspace.generation()) bind_arenas(workspace);
  for (const size_t i : in_frame_) {
    const Operand& operand = plan_->operands[i];
    tensors_[i] = view(operand, values[operand.slot].tensor());
  }

  for (size_t position = 0; position < plan_->steps.size(); ++position) {
    const PlannedStep& planned = plan_->steps[position];
    if (planned.stretch && !workspace.observer.is_active()) {
      planned.stretch->run(std::span(tensors_).subspan(planned.first_operand), workspace.threads());
      position += planned.stretch->size() - 1;
      continue;
    }
    const size_t inputs = planned.step->inputs.size();
    const size_t outputs = planned.step->outputs.size();
    Tensor* first = &tensors_[planned.first_operand];
    const Call call{{first, inputs},
                    {first + inputs, outputs},
                    first[inputs + outputs],
                    workspace.threads(),
                    workspace.queue(planned.step->memory)};
    workspace.observer.run(
        *planned.step, call.queue,
        [&] {
          if (planned.task) planned.task->run(call);
        },
        [&] {
          workspace.observer.report(*planned.step,
                                    std::span(plan_->operands).subspan(planned.first_operand),
                                    call.out, !planned.task);
        });
  }

  for (const Export& exported : plan_->exports) {
    if (!exported.is_copied) continue;
    const Tensor& from = tensors_[exported.operand];
    Tensor to = values[exported.slot].tensor();
    if (Queue* queue = workspace.queue(plan_->operands[exported.operand].memory)) {
      queue->copy(from, to);
    } else {
      transfer(from, to);
    }
  }
}

}  // namespace whimbrel
