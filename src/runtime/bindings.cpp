// Runs on the buffers that a context is given, and between its accessors.

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/conveyor.h"
#include "runtime/session.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  if (!a || !b) return false;
  if (a.buffer()->host() == nullptr || b.buffer()->host() == nullptr) {
    return a.buffer() == b.buffer() && a.offset() < b.offset() + b.byte_size() &&
           b.offset() < a.offset() + a.byte_size();
  }
  const std::less<const std::byte*> before;
  return before(a.bytes().data(), b.bytes().data() + b.byte_size()) &&
         before(b.bytes().data(), a.bytes().data() + a.byte_size());
}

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
  for (size_t i = 0; i < outputs_.size(); ++i) {
    for (size_t other = 0; other < i; ++other) {
      require(!overlap(outputs_[i].buffer, outputs_[other].buffer),
              "outputs \"{}\" and \"{}\" share a buffer", (*ports_)[other].name, (*ports_)[i].name);
    }
  }
  const Program& program = model_->program;
  const ScopeExit forget([&] { std::ranges::fill(offers_, Tensor()); });
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& buffer = outputs_[i].buffer;
    const auto overlaps = [&](const Binding& input) { return overlap(input.buffer, buffer); };
    if (!buffer || std::ranges::any_of(inputs_, overlaps)) continue;
    const bool is_in_reach =
        buffer.buffer()->host() != nullptr
            ? program.slots[program.outputs[positions[i]]].memory == host_memory
            : lies_in(buffer, program.output_memories[positions[i]]) && buffer.offset() % 64 == 0;
    if (is_in_reach) offers_[i] = buffer;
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
