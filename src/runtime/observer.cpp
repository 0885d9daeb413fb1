#include "runtime/observer.h"

#include "core/text.h"
#include "runtime/arithmetic.h"

namespace whimbrel {
namespace {

using Seconds = std::chrono::duration<double>;

std::string show(std::span<const Operand> operands) {
  return join(operands, " ", [](const Operand& operand) {
    return fmt::format("{}{}", operand.dtype, operand.shape);
  });
}

Tensor tensor_in(const Datum& datum) { return datum.is_tensor() ? datum.tensor() : Tensor(); }

}  // namespace

void Observer::watch(Queue* queue, const std::function<void()>& body) {
  start_ = Clock::now();
  if (queue != nullptr) {
    seconds_ = queue->seconds_of(body);
    queue->finish();
  } else {
    body();
    seconds_ = Seconds(Clock::now() - start_).count();
  }
}

void Observer::report(const Step& step, std::span<const Operand> operands, InTensors outputs,
                      bool is_view) {
  if (timings != nullptr) {
    if (timings->empty()) origin_ = start_;
    const std::span in = operands.first(step.inputs.size());
    const std::span out = operands.subspan(in.size(), outputs.size());
    Timing& timing = timings->emplace_back(Timing{.placement = step.placement,
                                                  .types = show(in) + " -> " + show(out),
                                                  .seconds = seconds_,
                                                  .start = Seconds(start_ - origin_).count()});
    if (is_view) {
      timing.placement.kernel = "view";
    } else {
      timing.flops = count_flops(step.op, in, out);
      timing.bytes = count_bytes(step.op, in, out);
    }
  }
  if (!callback || only_workload.value_or(step.placement.id) != step.placement.id) return;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    if (output)
      callback(step.placement, i, output.buffer()->host() != nullptr ? output : output.clone());
  }
}

void Observer::report(const Step& step, std::span<const Datum> inputs,
                      std::span<const Datum> outputs) {
  std::vector<Tensor> tensors;
  std::vector<Operand> operands;
  for (const std::span data : {inputs, outputs}) {
    for (const Datum& datum : data) {
      const Tensor& tensor = tensors.emplace_back(tensor_in(datum));
      operands.push_back(tensor ? Operand{.dtype = tensor.dtype(), .shape = tensor.shape()}
                                : Operand());
    }
  }
  report(step, operands, std::span(tensors).subspan(inputs.size()), false);
}

}  // namespace whimbrel
