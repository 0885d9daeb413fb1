#include "runtime/batch_slicer.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <map>
#include <optional>

#include "core/strides.h"

namespace whimbrel {
namespace {

// A few tensors of this size stay in the caches of a core.
constexpr double cached_bytes = 1.5e6;
// A slice that writes less is not worth a thread.
constexpr double least_written_bytes = 250e3;
// Each slice reads all the weights again, but ahead of need: a byte of them costs this much less.
constexpr double weight_discount = 4;

class Symbols {
 public:
  void learn(const Shape& declared, const Extents& given) {
    for (size_t axis = 0; axis < declared.rank(); ++axis) {
      if (declared[axis].is_symbol()) values_[to_string(declared[axis])] = given[axis];
    }
  }

  std::optional<Extents> resolve(const Type& type) const {
    if (!type.is_tensor() || !type.shape.is_ranked()) return std::nullopt;
    Extents extents;
    for (const Dim& dim : type.shape) {
      const Dim known = dim.substitute([&](const std::string& name) {
        return values_.contains(name) ? Dim(values_.at(name)) : Dim::unknown();
      });
      if (!known.is_constant() || known.value() < 0) return std::nullopt;
      extents.push_back(known.value());
    }
    return extents;
  }

  double bytes_of(const Type& type) const {
    auto bytes = static_cast<double>(size_of(type.dtype));
    for (const int64_t extent : resolve(type).value_or(Extents{0}))
      bytes *= static_cast<double>(extent);
    return bytes;
  }

 private:
  std::map<std::string, int64_t> values_;
};

Tensor rows_of(const Tensor& all, int64_t slice, int64_t slices) {
  Extents shape = all.shape();
  const int64_t first = shape[0] * slice / slices;
  const size_t offset = all.byte_size() / shape[0] * first;
  shape[0] = shape[0] * (slice + 1) / slices - first;
  return {all.dtype(), shape, all.buffer(), all.offset() + offset};
}

}  // namespace

BatchSlicer::Lane::Lane(const CompiledModel& model)
    : frame(model.program), workspace(model.backends, model.threads, model.memory_rules) {}

BatchSlicer::BatchSlicer(const CompiledModel& model, Frame& frame, Workspace& workspace)
    : model_(model),
      frame_(frame),
      workspace_(workspace),
      may_slice_(model.batch_axes && model.interface.states.empty() &&
                 std::ranges::all_of(*model.batch_axes, [](size_t axis) { return axis == 0; }) &&
                 std::ranges::none_of(model.backends, &Backend::has_device)),
      // One workspace keeps count of the limit, and calls the allocator from the caller's thread.
      threads_(
          model.memory_rules.allocator || model.memory_rules.limit > 0 ? 1 : model.threads.size()) {
}

bool BatchSlicer::takes(std::span<const Datum* const> inputs) {
  const auto has_rows = [](const Datum* input) {
    return input != nullptr && input->tensor().shape()[0] > 1 &&
           input->tensor().buffer()->host() != nullptr;
  };
  // Whoever watches expects each workload once, with the whole of its outputs.
  if (!may_slice_ || workspace_.observer.is_active() || !std::ranges::all_of(inputs, has_rows))
    return false;
  const auto has_shape = [](const Datum* input, const Extents& shape) {
    return input->tensor().shape() == shape;
  };
  if (!std::ranges::equal(inputs, input_shapes_, has_shape)) choose_slices(inputs);
  return slices_ > 1;
}

void BatchSlicer::choose_slices(std::span<const Datum* const> inputs) {
  const Program& program = model_.program;
  const auto type_of = [&](SlotId slot) -> const Type& {
    return program.slots[slot].descriptor.type;
  };
  slices_ = 1;
  input_shapes_.clear();
  output_shapes_.clear();
  Symbols symbols;
  for (size_t i = 0; i < inputs.size(); ++i)
    symbols.learn(type_of(program.inputs[i]).shape,
                  input_shapes_.emplace_back(inputs[i]->tensor().shape()));
  for (const SlotId slot : program.outputs) {
    const std::optional<Extents> shape = symbols.resolve(type_of(slot));
    if (!shape) return;
    output_shapes_.push_back(*shape);
  }

  double weights = 1;
  double written = 0;
  double largest = 0;
  for (const Slot& slot : program.slots)
    weights += slot.is_constant ? symbols.bytes_of(slot.descriptor.type) : 0;
  for (const Step& step : program.steps) {
    const double bytes = step.workload ? symbols.bytes_of(type_of(step.outputs[0])) : 0;
    written += bytes;
    largest = std::max(largest, bytes);
  }
  const double affordable = written / std::max(weights / weight_discount, least_written_bytes);
  const auto most =
      static_cast<int64_t>(std::min(affordable, static_cast<double>(input_shapes_[0][0])));
  // With too few slices to go round, the threads share each, and so do their caches.
  const int sharers = threads_ > 1 && most >= threads_ ? 1 : model_.threads.size();
  const auto cached = static_cast<int64_t>(
      std::min(std::ceil(largest / (sharers * cached_bytes)), static_cast<double>(most)));
  const int64_t slices = std::min(sharers == 1 ? round_up(cached, threads_) : cached, most);
  parts_.resize(threads_ * output_shapes_.size());
  spares_.resize(output_shapes_.size());
  while (slices >= threads_ && std::ssize(lanes_) < threads_ - 1) lanes_.emplace_back(model_);
  slices_ = slices;
}

void BatchSlicer::run(std::span<const Datum* const> inputs, std::span<Datum> results) {
  const Program& program = model_.program;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].is_tensor() && results[i].tensor().shape() == output_shapes_[i]) continue;
    const DType dtype = program.slots[program.outputs[i]].descriptor.type.dtype;
    results[i] =
        Tensor(dtype, output_shapes_[i],
               workspace_.recycle(spares_[i], host_memory, byte_size(dtype, output_shapes_[i])));
  }

  // While the threads have a slice each, their tasks find the pool taken, and work alone.
  const int64_t apart = slices_ / threads_ * threads_;
  std::atomic_flag has_failed;
  std::exception_ptr failure;
  model_.threads.for_each(threads_ > 1 ? apart : 0, [&](int64_t slice, int thread) {
    try {
      if (!has_failed.test()) run_slice(slice, thread, inputs, results);
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
  for (int64_t slice = threads_ > 1 ? apart : 0; slice < slices_; ++slice)
    run_slice(slice, 0, inputs, results);
}

void BatchSlicer::run_slice(int64_t slice, int thread, std::span<const Datum* const> inputs,
                            std::span<const Datum> results) {
  Frame& frame = thread == 0 ? frame_ : lanes_[thread - 1].frame;
  const std::span parts = std::span(parts_).subspan(thread * results.size(), results.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    frame.input(i) = rows_of(inputs[i]->tensor(), slice, slices_);
  for (size_t i = 0; i < results.size(); ++i)
    frame.offer(i, rows_of(results[i].tensor(), slice, slices_));
  frame.run(thread == 0 ? workspace_ : lanes_[thread - 1].workspace, parts);
  for (size_t i = 0; i < results.size(); ++i) {
    const Datum part = std::exchange(parts[i], {});
    Tensor place = rows_of(results[i].tensor(), slice, slices_);
    if (part.tensor().buffer() != place.buffer()) transfer(part.tensor(), place);
  }
}

size_t BatchSlicer::working_bytes() const {
  size_t bytes = 0;
  for (const Lane& lane : lanes_) bytes += lane.workspace.bytes();
  return bytes;
}

void BatchSlicer::trim() {
  input_shapes_.clear();
  lanes_.clear();
  spares_.clear();
}

}  // namespace whimbrel
