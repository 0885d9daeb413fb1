#include "runtime/control_flow.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "runtime/interface.h"
#include "whimbrel/interrupt.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/loop.h"

namespace whimbrel {
namespace {

int64_t only_element(const Datum& datum, std::string_view what) {
  const Tensor& tensor = datum.tensor();
  if (tensor.size() != 1) fail("{} must have one element, but is {}", what, Type::of(tensor));
  return tensor.integer_at(0);
}

bool holds(const Datum& condition) { return only_element(condition, "the condition") != 0; }

void run_if(std::span<Frame> frames, std::span<Datum> arguments, Workspace& workspace,
            std::span<Datum> results) {
  Frame& taken = frames[holds(arguments[0]) ? 0 : 1];
  for (size_t i = 1; i < arguments.size(); ++i) taken.input(i - 1) = std::move(arguments[i]);
  taken.run(workspace, results);
}

// The body was compiled for its declared shapes, and would go wrong silently on others.
void check_carried(const Datum& value, const Type& declared) {
  if (!value.is_tensor() || fits(value.tensor(), declared)) return;
  fail("the body expects {}, but would be given {}", declared, Type::of(value.tensor()));
}

// The type of a result of the body, with the extents that its arguments tell.
Type result_type(const Program& body, size_t output, std::span<const Datum> arguments) {
  const auto extent_of = [&](const std::string& symbol) {
    for (size_t i = 1; i < arguments.size(); ++i) {
      const Shape& declared = body.slots[body.inputs[i]].descriptor.type.shape;
      const size_t axis = std::ranges::find(declared, Dim::symbol(symbol)) - declared.begin();
      if (axis < declared.rank() && arguments[i].is_tensor()) {
        return Dim(Shape(arguments[i].tensor().shape())[axis]);
      }
    }
    return Dim::unknown();
  };
  Type type = body.slots[body.outputs[output]].descriptor.type;
  for (size_t axis = 0; axis < type.rank(); ++axis) {
    type.shape[axis] = type.shape[axis].substitute(extent_of);
  }
  return type;
}

// Without any item, extents that only a round could have told are 0.
Tensor stack(const Sequence& items, const Type& item_type) {
  Extents shape{std::ssize(items)};
  for (const Dim& dim : items.empty() ? item_type.shape : Shape(items[0].shape())) {
    shape.push_back(dim.is_constant() ? dim.value() : 0);
  }
  Tensor stacked(item_type.dtype, shape);
  auto next = stacked.bytes().begin();
  for (const Tensor& item : items) {
    require(item.shape() == items[0].shape(), "cannot stack the results {} and {} of two rounds",
            items[0].shape(), item.shape());
    next = std::ranges::copy(item.bytes(), next).out;
  }
  return stacked;
}

void run_loop(const Loop& loop, const Program& body, Frame& frame, std::span<Datum> arguments,
              Workspace& workspace, std::span<Datum> results) {
  const auto type_of = [&](SlotId slot) -> const Type& { return body.slots[slot].descriptor.type; };
  const auto carried = static_cast<size_t>(loop.carried);
  const int64_t limit = only_element(arguments[0], "the number of rounds");
  std::vector<Datum> given(body.outputs.size());
  std::vector<Sequence> collected(results.size() - carried);

  // From here on, the arguments line up with the body's outputs, and all but the first with its
  // inputs.
  arguments = arguments.subspan(1);
  for (int64_t round = 0; round < limit && holds(arguments[0]); ++round) {
    InterruptCheck::poll();  // the body may have no workload
    for (size_t i = 1; i <= carried; ++i) check_carried(arguments[i], type_of(body.inputs[i]));
    frame.input(0) = Tensor::scalar(round);
    for (size_t i = 1; i < arguments.size(); ++i) frame.input(i) = arguments[i];
    frame.run(workspace, given);
    for (size_t i = 0; i <= carried; ++i) arguments[i] = std::exchange(given[i], {});
    for (size_t i = 0; i < collected.size(); ++i) {
      collected[i].push_back(given[1 + carried + i].tensor());
    }
  }

  for (size_t i = carried; i < results.size(); ++i) {
    Sequence& items = collected[i - carried];
    results[i] = loop.stacks ? Datum(stack(items, result_type(body, i + 1, arguments)))
                             : Datum(std::move(items));
  }
  std::ranges::move(arguments.subspan(1, carried), results.begin());
}

}  // namespace

void compile_control_flow(Step& step, Backends backends) {
  for (const Subgraph& graph : step.op.subgraphs()) {
    step.branches.push_back(compile_program(*graph, backends));
  }
  step.op = step.op.map_subgraphs([](const Subgraph& /*graph*/) { return Subgraph(); });
  step.placement.kernel = step.op.is<Loop>() ? "loop" : "branch";
  // A copy in every round would make a growing sequence quadratic. The loop's own outputs are
  // copied instead, if they leave the program.
  if (step.op.is<Loop>()) step.branches[0].may_alias.assign(step.branches[0].outputs.size(), false);
}

void run_control_flow(const Step& step, std::span<Frame> frames, std::span<Datum> arguments,
                      Workspace& workspace, std::span<Datum> results) {
  if (const auto* loop = step.op.as<Loop>()) {
    run_loop(*loop, step.branches[0], frames[0], arguments, workspace, results);
  } else {
    run_if(frames, arguments, workspace, results);
  }
}

}  // namespace whimbrel
