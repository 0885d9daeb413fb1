#include "formats/tflite/scope.h"

#include <algorithm>

#include "core/limit_checks.h"
#include "formats/tflite/translation.h"
#include "formats/tflite/types.h"
#include "ops/shape/transpose.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tflite {

Scope::Scope(File& file, int64_t subgraph, Graph& graph, Variables& variables, int depth)
    : file_(file),
      position_(subgraph),
      subgraph_(file.subgraph(subgraph)),
      graph_(graph),
      variables_(variables),
      depth_(depth) {}

Scope Scope::nested(int64_t subgraph, Graph& graph, Variables& variables) const {
  require_within(Limit::nesting, depth_ + 1, "the depth of subgraphs");
  file_.spend_on(file_.subgraph(subgraph));
  return {file_, subgraph, graph, variables, depth_ + 1};
}

std::vector<Binding> Scope::import(std::span<const Binding> inputs) {
  const std::vector<int64_t> parameters = numbers_of(subgraph_.inputs());
  require(parameters.size() == inputs.size(), "subgraph {} takes {} inputs, but is given {}",
          position_, parameters.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) define(parameters[i], inputs[i]);
  for (const schema::Operator* op : tables_of(subgraph_.operators())) {
    file_.count_operator();
    Translation(*op, *this).run();
  }
  std::vector<Binding> results;
  for (const int64_t output : numbers_of(subgraph_.outputs())) results.push_back(lookup(output));
  return results;
}

Binding Scope::lookup(int64_t tensor) {
  if (const auto known = bindings_.find(tensor); known != bindings_.end()) return known->second;
  if (declaration(tensor).is_variable()) return {variables_.read(variable_of(tensor))};
  return bindings_[tensor] = {read_constant(declaration(tensor))};
}

Value Scope::value_of(int64_t tensor) {
  const Value value = lookup(tensor).value;
  if (!value) fail("{} is a resource, but numbers are expected", describe(declaration(tensor)));
  return value;
}

void Scope::define(int64_t tensor, Binding binding) {
  const schema::Tensor& declared = declaration(tensor);
  if (const Value value = binding.value) {
    if (value.dtype() != dtype_of(declared)) {
      fail("{} is declared as {}, but would be {}", describe(declared), dtype_of(declared),
           value.type());
    }
    if (value.name().empty()) graph_.set_name(value, text_of(declared.name()));
    // What is written after a variable is read is what the next run reads.
    if (declared.is_variable() && variables_.has(variable_name(tensor))) {
      return update(tensor, value);
    }
  }
  if (!bindings_.emplace(tensor, std::move(binding)).second) {
    fail("{} is written twice, or after it is read", describe(declared));
  }
}

void Scope::update(int64_t tensor, Value value) {
  const schema::Tensor& declared = declaration(tensor);
  if (!declared.is_variable()) fail("{} must be a variable", describe(declared));
  // One that the caller or an operator writes starts afresh in each run, and so is no state.
  const auto written = bindings_.find(tensor);
  const bool is_argument =
      depth_ > 0 && std::ranges::count(numbers_of(subgraph_.inputs()), tensor) > 0;
  if (written != bindings_.end()) written->second = {value};
  if (written == bindings_.end() || is_argument) variables_.write(variable_of(tensor), value);
}

// Names of tensors need not be unique.
std::string Scope::variable_name(int64_t tensor) const {
  return fmt::format("{}@{}.{}", text_of(declaration(tensor).name()), position_, tensor);
}

// As in LiteRT, only i8 starts at its zero point.
std::string Scope::variable_of(int64_t tensor) {
  const schema::Tensor& declared = declaration(tensor);
  std::string name = variable_name(tensor);
  if (variables_.has(name)) return name;
  Tensor initial = within([&] { return describe(declared); },
                          [&] { return file_.zeros(dtype_of(declared), extents_of(declared)); });
  const std::optional<Quantization> quantization = quantization_of(declared);
  if (quantization && initial.dtype() == DType::i8) {
    std::ranges::fill(initial.values<int8_t>(), static_cast<int8_t>(quantization->zero_points[0]));
  }
  const Bytes stored = file_.buffer(declared.buffer());
  if (!stored.empty() && !std::ranges::equal(stored, initial.bytes())) {
    refuse(fmt::format("a first value for the variable {}", describe(declared)));
  }
  variables_.declare(name, initial);
  return name;
}

Value Scope::read_constant(const schema::Tensor& tensor) {
  return within([&] { return describe(tensor); },
                [&] {
                  Tensor contents = file_.contents_of(tensor);
                  if (!contents) {
                    const Extents shape = extents_of(tensor);
                    require(std::ranges::count(shape, 0) > 0,
                            "it has no data, and no earlier operator writes it");
                    contents = file_.zeros(dtype_of(tensor), shape);
                  }
                  const Value value = graph_.add_constant(contents, text_of(tensor.name()));
                  const schema::Quantization* stored = tensor.quantization();
                  if (stored == nullptr || stored->details_type() == schema::Details::NONE) {
                    return value;
                  }
                  if (stored->details_as_Blocks() == nullptr) refuse("its kind of quantisation");
                  return dequantize_blocks(*stored->details_as_Blocks(), value);
                });
}

// Each block is a run of a row, and is symmetric.
Value Scope::dequantize_blocks(const schema::Blocks& blocks, Value integers) {
  if (blocks.zero_points() >= 0 || count_of(blocks.shape()) > 0 || known_rank(integers) != 2) {
    refuse("its kind of quantisation in blocks");
  }
  const Tensor stored = file_.contents_of(declaration(blocks.scales()));
  require(stored && blocks.size() > 0, "its blocks need a size and constant scales");
  NodeTranslation t(graph_, integers.name());
  const Value scales =
      viewed_as(t, t.builder().constant(stored), {t.list({integers.shape()[0].value(), -1})});
  return t.add(Dequantize{.axis = 1, .block = blocks.size()}, {integers, t.widened(scales)});
}

Value Scope::transposed_constant(Value constant, const std::vector<int64_t>& perm) {
  Value& known = transposed_[{constant.id(), perm}];
  if (!known) {
    file_.spend(constant.constant().byte_size());
    known = graph_.add_constant(transposed(constant.constant(), {perm}), constant.name());
  }
  return known;
}

}  // namespace whimbrel::tflite
