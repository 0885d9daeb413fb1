// Runs on the buffers that a context is given, and between its accessors.

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/session.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  if (!a || !b || a.buffer()->host() == nullptr || b.buffer()->host() == nullptr) return false;
  const std::less<const std::byte*> before;
  return before(a.bytes().data(), b.bytes().data() + b.byte_size()) &&
         before(b.bytes().data(), a.bytes().data() + a.byte_size());
}

void check_buffer(const Port& output, const Tensor& buffer) {
  require(buffer && buffer.buffer()->host() != nullptr && buffer.dtype() != DType::string,
          "output \"{}\" needs a buffer of numbers on the host", output.name);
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
    feed(fed_);
    frame_.prepare(workspace_);
    for (size_t i = 0; i < inputs.size(); ++i) inputs_[i].buffer = inputs[i];
    for (size_t i = 0; i < outputs.size(); ++i) outputs_[i].buffer = outputs[i];
  });
}

void Context::Session::execute() {
  exclusively([&] {
    for (size_t i = 0; i < outputs_.size(); ++i) check_buffer((*ports_)[i], outputs_[i].buffer);
    run_on_buffers();
  });
}

size_t Context::Session::stream() {
  return exclusively([&] {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& [name, type, quantization] = model_->interface.inputs[i];
      if (inputs_[i].buffer || !inputs_[i].accessor) continue;
      require(type.shape.is_static(), "input \"{}\" is {}: set its buffer to give it a shape", name,
              type);
      inputs_[i].buffer = Tensor::zeros(type.dtype, type.shape.extents());
    }
    const bool has_source =
        std::ranges::any_of(inputs_, &Accessor::operator bool, &Binding::accessor);
    size_t runs = 0;
    while (call_accessors(inputs_)) {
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
  for (size_t i = 0; i < inputs_.size(); ++i) fed_[i].datum = inputs_[i].buffer;
  feed(fed_);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& buffer = outputs_[i].buffer;
    const auto overlaps = [&](const Binding& input) { return overlap(input.buffer, buffer); };
    if (buffer && std::ranges::none_of(inputs_, overlaps)) frame_.offer(positions[i], buffer);
  }
  run_frame();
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
    std::ranges::copy(result.bytes(), buffer.bytes().begin());
  }
}

}  // namespace whimbrel
