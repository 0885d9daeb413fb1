#include "tools/runner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/check.h"
#include "core/integer_range.h"
#include "whimbrel/chain.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::tools {
namespace {

Model compile_unsaved(Graph graph, Options options) {
  options.savable = false;
  options.keep_on_device = false;
  return compile(std::move(graph), options);
}

Tensor converted(const Tensor& tensor, const Expression& formula) {
  return evaluate(Formula{formula}, {tensor})[0];
}

Tensor as_input(Tensor tensor, const Port& port) {
  const DType wanted = port.type.dtype;
  const Expression x = Expression::input(0);
  if (wanted == DType::string && tensor.dtype() == DType::u8) {
    const Datum bytes = std::move(tensor);
    tensor = parse_chain("text.decode")[0].compute({&bytes, 1})[0].tensor();
  } else if (is_float(tensor.dtype()) && port.quantization && port.quantization->is_per_tensor()) {
    const auto zero_point = static_cast<double>(port.quantization->zero_points[0]);
    tensor = converted(tensor, cast(round(x / port.quantization->scales[0]) + zero_point, wanted));
  } else if (is_float(tensor.dtype()) && is_float(wanted) && tensor.dtype() != wanted) {
    tensor = converted(tensor, cast(x, wanted));
  }
  if (tensor.rank() + 1 != port.type.rank()) return tensor;
  Extents batch{1};
  for (const int64_t extent : tensor.shape()) batch.push_back(extent);
  return tensor.reshaped(batch);
}

// The tensors of a sequence are laid end to end, and an empty optional has no elements.
Tensor as_tensor(const Datum& datum) {
  if (datum.is_tensor()) return datum.tensor();
  std::vector<float> numbers;
  for (const Tensor& item : datum.is_sequence() ? datum.sequence() : Sequence()) {
    for (int64_t i = 0; i < item.size(); ++i) numbers.push_back(item.number_at(i));
  }
  return Tensor::of(numbers);
}

Tensor as_answer(const Tensor& tensor, const Port& port) {
  const Expression real = cast(Expression::input(0), DType::f32);
  if (port.quantization && port.quantization->is_per_tensor()) {
    const auto zero_point = static_cast<double>(port.quantization->zero_points[0]);
    return converted(tensor, (real - zero_point) * port.quantization->scales[0]);
  }
  if (is_float(tensor.dtype()) && tensor.dtype() != DType::f32) return converted(tensor, real);
  return tensor;
}

}  // namespace

Runner::Runner(Graph graph, Options options)
    : model_(compile_unsaved(std::move(graph), std::move(options))), context_(model_.context()) {}

std::vector<NamedInput> Runner::inputs_for(const Feed& sample) const {
  for (const auto& [name, datum] : sample) {
    require(name.empty() || std::ranges::count(model_.inputs(), name, &Port::name) > 0,
            "the model has no input \"{}\"", name);
  }
  std::vector<NamedInput> inputs;
  auto unnamed = sample.find("");
  for (const Port& port : model_.inputs()) {
    auto given = sample.find(port.name);
    if (given == sample.end()) given = std::exchange(unnamed, sample.end());
    if (given != sample.end()) {
      const Datum& datum = given->second;
      inputs.push_back({port.name, datum.is_tensor() ? as_input(datum.tensor(), port) : datum});
    } else if (port.name == "flush" && port.type.dtype == DType::boolean) {
      inputs.push_back({port.name, Tensor::scalar(true)});  // a sample is a whole stream
    }
  }
  require(unnamed == sample.end(), "the model has no input left for the sample");
  return inputs;
}

Context& Runner::context() {
  context_.reset_state();
  return context_;
}

Answer Runner::run(const Feed& sample) {
  const Outputs results = context().run(inputs_for(sample));
  Answer answer(results.size());
  for (size_t i = 0; i < answer.size(); ++i)
    answer[i] = as_answer(as_tensor(results.datum(i)), outputs()[i]);
  return answer;
}

Stage::Stage(const ProgressCallback& callback, std::string name, size_t steps)
    : callback_(callback), name_(std::move(name)), steps_(steps) {
  if (callback_) callback_(name_, 0, steps_);
}

void Stage::advance() {
  if (callback_) callback_(name_, ++done_, steps_);
}

}  // namespace whimbrel::tools
