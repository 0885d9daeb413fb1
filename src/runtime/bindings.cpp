// Runs on the buffers that a context is given, and between its accessors.

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory_resource>
#include <utility>

#include "runtime/conveyor.h"
#include "runtime/session.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

// Where a tensor's bytes lie: in a device's buffer, or in the host's memory, which is number 0.
struct Region {
  Region(const Tensor& tensor, size_t position) : position(position) {
    if (!tensor) return;
    const auto host = reinterpret_cast<uintptr_t>(tensor.buffer()->host());
    const uintptr_t memory = host != 0 ? 0 : reinterpret_cast<uintptr_t>(tensor.buffer().get());
    begin = {memory, host + tensor.offset()};
    end = {memory, begin.second + tensor.byte_size()};
  }

  std::pair<uintptr_t, uintptr_t> begin;
  std::pair<uintptr_t, uintptr_t> end;
  size_t position;
};

void check_buffer(const Port& output, const Tensor& buffer) {
  require(buffer && buffer.dtype() != DType::string, "output \"{}\" needs a buffer of numbers",
          output.name);
  if (!output.type.is_tensor() || !fits(buffer, output.type)) {
    fail("output \"{}\" is {}, but its buffer is {}", output.name, output.type, Type::of(buffer));
  }
}

// Every accessor is called, even after one has given false, so that streams stay in step.
bool call_accessors(std::span<const Binding> bindings) {
  bool goes_on = true;
  for (const Binding& binding : bindings) {
    // A copy, because the accessor may change its own binding.
    if (binding.accessor && !binding.accessor(Tensor(binding.buffer))) goes_on = false;
  }
  return goes_on;
}

// Has the accessors fill new buffers of the shapes that are bound, from another thread.
Source source_of(const std::vector<Port>& ports, const std::vector<Binding>& originals) {
  // An accessor may keep its place in itself, so it is not copied.
  std::vector<Binding> bindings = originals;
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (bindings[i].accessor) bindings[i].accessor.access = std::ref(originals[i].accessor.access);
  }
  return [&ports, bindings = std::move(bindings),
          has_failed = false]() mutable -> std::optional<Feed> {
    if (std::exchange(has_failed, true)) return std::nullopt;
    Feed feed;
    for (size_t i = 0; i < bindings.size(); ++i) {
      Tensor& buffer = bindings[i].buffer;
      if (bindings[i].accessor) feed[ports[i].name] = buffer = buffer.clone();
    }
    if (!call_accessors(bindings)) return std::nullopt;
    has_failed = false;
    return feed;
  };
}

}  // namespace

Binding& Context::Session::input(std::string_view name) {
  return inputs_[position_of(model_->interface.inputs, name, "input")];
}

Binding& Context::Session::output(std::string_view name) {
  return outputs_[position_of(*ports_, name, "output")];
}

void Context::Session::bind(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  exclusively([&] {
    validate_count(inputs.size(), inputs_.size(), inputs_.size(), "inputs");
    validate_count(outputs.size(), outputs_.size(), outputs_.size(), "outputs");
    for (size_t i = 0; i < outputs.size(); ++i) check_buffer((*ports_)[i], outputs[i]);
    for (size_t i = 0; i < inputs.size(); ++i) fed_[i].datum = inputs[i];
    arrange(fed_);
    feed();
    frame_.prepare(workspace_);
    for (size_t i = 0; i < inputs.size(); ++i) inputs_[i].buffer = inputs[i];
    for (size_t i = 0; i < outputs.size(); ++i) outputs_[i].buffer = outputs[i];
  });
}

void Context::Session::execute() {
  exclusively([&] {
    for (size_t i = 0; i < outputs_.size(); ++i) check_buffer((*ports_)[i], outputs_[i].buffer);
    feed_from_buffers();
    run_on_buffers();
  });
}

void Context::Session::provide_input_buffers() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = model_->interface.inputs[i];
    if (inputs_[i].buffer || !inputs_[i].accessor) continue;
    require(port.type.shape.is_static(), "input \"{}\" is {}: set its buffer to give it a shape",
            port.name, port.type);
    inputs_[i].buffer = Tensor::zeros(port.type.dtype, port.type.shape.extents());
  }
}

void Context::Session::feed_from_buffers() {
  for (size_t i = 0; i < inputs_.size(); ++i) fed_[i].datum = inputs_[i].buffer;
}

size_t Context::Session::stream(size_t ahead) {
  return exclusively([&] {
    provide_input_buffers();
    const std::vector<Port>& ports = model_->interface.inputs;
    const bool has_source =
        std::ranges::any_of(inputs_, &Accessor::operator bool, &Binding::accessor);
    std::optional<Conveyor> reader;
    if (ahead > 0 && has_source) reader.emplace(source_of(ports, inputs_), ahead);
    const auto read_inputs = [&] {
      const std::optional<Conveyor::Item> item = reader ? reader->next() : std::nullopt;
      if (reader ? !item : !call_accessors(inputs_)) return false;
      feed_from_buffers();
      for (const auto& [name, datum] : item ? item->inputs : Feed()) {
        fed_[position_of(ports, name, "input")].datum = datum;
      }
      return true;
    };
    size_t runs = 0;
    while (read_inputs()) {
      for (size_t i = 0; i < outputs_.size(); ++i) {
        Tensor& buffer = outputs_[i].buffer;
        if (buffer.buffer().get() == provided_[i]) buffer = {};
        if (buffer) check_buffer((*ports_)[i], buffer);
      }
      run_on_buffers();
      ++runs;
      if (!call_accessors(outputs_) || !has_source) break;
    }
    return runs;
  });
}

// Kernels write straight into an output's buffer, unless an input lies there too.
void Context::Session::run_on_buffers() {
  const std::vector<size_t>& positions = model_->interface.output_positions;
  const Program& program = model_->program;
  const ScopeExit forget([&] { std::ranges::fill(offers_, Tensor()); });
  std::array<std::byte, 256 * sizeof(Region)> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<Region> regions(&memory);
  regions.reserve(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& buffer = outputs_[i].buffer;
    if (!buffer) continue;
    if (buffer.size() > 0) regions.emplace_back(buffer, i);
    const bool is_in_reach =
        buffer.buffer()->host() != nullptr
            ? program.slots[program.outputs[positions[i]]].memory == host_memory
            : lies_in(buffer, program.output_memories[positions[i]]) && buffer.offset() % 64 == 0;
    if (is_in_reach) offers_[i] = buffer;
  }
  std::ranges::sort(regions, {}, &Region::begin);
  for (size_t i = 1; i < regions.size(); ++i) {
    const auto [first, second] = std::minmax(regions[i - 1].position, regions[i].position);
    require(regions[i - 1].end <= regions[i].begin, "outputs \"{}\" and \"{}\" share a buffer",
            (*ports_)[first].name, (*ports_)[second].name);
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Region input(inputs_[i].buffer, i);
    for (auto output = std::ranges::upper_bound(regions, input.begin, {}, &Region::end);
         output != regions.end() && output->begin < input.end; ++output) {
      offers_[output->position] = {};
    }
  }
  run_frame(fed_, offers_);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    deliver(i, std::exchange(results_[positions[i]], {}).tensor());
  }
  commit_state();
}

void Context::Session::deliver(size_t output, const Tensor& result) {
  Tensor& buffer = outputs_[output].buffer;
  if (!buffer) {
    buffer = result;
    provided_[output] = result.buffer().get();
  } else if (buffer.buffer() != result.buffer()) {
    if (result.shape() != buffer.shape()) {
      check_buffer({(*ports_)[output].name, Type::of(result)}, buffer);
    }
    transfer(result, buffer);
  }
}

}  // namespace whimbrel
