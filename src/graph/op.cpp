#include "whimbrel/op.h"

#include <algorithm>
#include <unordered_set>

#include "core/check.h"
#include "graph/elements.h"
#include "graph/instructions.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

void check_inputs(const Op& op, const Inputs& in) {
  const Traits& traits = op.traits();
  validate_count(in.size(), traits.min_inputs, traits.max_inputs, "inputs");
  for (size_t i = 0; i < in.size(); ++i) {
    const bool optional = i >= traits.min_inputs && traits.max_inputs != any_number;
    require(in.has(i) || optional, "input {} is missing", i);
    if (!in.has(i) || (in[i].is_tensor() && in[i].dtype != DType::string)) continue;
    require(op.is_dynamic() || !op.subgraphs().empty(),
            "input {} must be a tensor of numbers, but is {}", i, in[i]);
  }
}

void check_output(const Type& type) {
  if (type.rank() > max_rank) {
    fail(ErrorCode::limit, "the output {} has more than {} axes", type, max_rank);
  }
  for (const Dim& dim : type.shape) {
    require(!dim.is_constant() || dim.value() >= 0, "the output {} has a negative extent", type);
  }
  if (type.shape.is_static()) byte_size(type.dtype, type.shape.extents());
}

template <class Predicate>
bool all_inputs(const Inputs& in, Predicate holds) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (in.has(i) && !holds(in.descriptor(i))) return false;
  }
  return true;
}

Type infer_elementwise(const Expression& formula, const Inputs& in) {
  std::vector<DType> dtypes;
  dtypes.reserve(in.size());
  Shape shape;
  for (size_t i = 0; i < in.size(); ++i) {
    dtypes.push_back(in[i].dtype);
    shape = broadcast(shape, in[i].shape);
  }
  return {flatten(formula, dtypes).back().dtype, std::move(shape)};
}

void evaluate_constants(const Op& op, const Inputs& in, std::vector<Descriptor>& outputs) {
  std::vector<Tensor> arguments(in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    if (in.has(i)) arguments[i] = in.descriptor(i).constant;
  }
  std::vector<Tensor> results;
  for (Descriptor& output : outputs) {
    output.constant = Tensor(output.type.dtype, output.type.shape.extents());
    results.push_back(output.constant);
  }
  op.evaluate(arguments, results);
}

}  // namespace

Op::Concept::~Concept() = default;

void Op::Concept::lacks(std::string_view member) const {
  fail(ErrorCode::unsupported, "{} has no `{}`", info.name, member);
}

std::string Op::qualified(std::string_view name, std::string_view signature) {
  for (const std::string topic : {"audio", "text", "transforms", "vision"}) {
    if (signature.find(("whimbrel::" + topic + "::").append(name)) != std::string_view::npos) {
      return (topic + ".").append(name);
    }
  }
  return std::string(name);
}

std::shared_ptr<const Op::Concept> Op::adopt(const Concept* self) {
  return std::shared_ptr<const Concept>(self);
}

bool Op::has_reference_kernel() const {
  return self_->info.evaluates || is_elementwise() || traits().view;
}

std::vector<Type> Op::infer_types(const Inputs& in) const {
  if (is_elementwise()) return {infer_elementwise(formula(), in)};
  const auto is_ranked = [](const Descriptor& input) { return input.type.shape.is_ranked(); };
  if (traits().any_rank || all_inputs(in, is_ranked)) return self_->infer(in);
  return {output_count(), in[0].with_shape(Shape::unranked())};
}

std::vector<Descriptor> Op::infer(const Inputs& in) const {
  check_inputs(*this, in);
  std::vector<Descriptor> outputs;
  for (Type& type : infer_types(in)) {
    check_output(type);
    outputs.push_back({std::move(type)});
  }
  validate_count(outputs.size(), output_count(), output_count(), "outputs");
  if (!std::ranges::all_of(outputs, is_followed, &Descriptor::type)) return outputs;

  const auto is_constant = [](const Descriptor& input) {
    return static_cast<bool>(input.constant);
  };
  if (traits().reads_only_shapes) {
    set_elements(outputs[0], self_->elements(in));
  } else if (has_reference_kernel() && all_inputs(in, is_constant)) {
    evaluate_constants(*this, in, outputs);
  } else {
    follow_elements(*this, in, outputs);
  }
  return outputs;
}

void Op::evaluate(InTensors in, OutTensors out) const {
  if (std::ranges::all_of(out, [](const Tensor& tensor) { return tensor.size() == 0; })) return;
  if (traits().view) {
    std::ranges::copy(in[0].bytes(), out[0].bytes().begin());
  } else if (is_elementwise()) {
    std::vector<DType> dtypes(in.size());
    std::ranges::transform(in, dtypes.begin(), &Tensor::dtype);
    whimbrel::evaluate(flatten(formula(), dtypes), in, out[0]);
  } else {
    self_->evaluate(in, out);
  }
}

std::vector<Subgraph> Op::subgraphs() const {
  // Listing the fields copies them all, and few types have any such field.
  thread_local std::unordered_set<const std::type_info*> without_any;
  if (without_any.contains(&self_->info.type)) return {};
  std::vector<Subgraph> graphs;
  for (const Field& field : fields()) {
    if (const auto* graph = std::get_if<Subgraph>(&field.content)) graphs.push_back(*graph);
  }
  if (graphs.empty()) without_any.insert(&self_->info.type);
  return graphs;
}

std::vector<Tensor> evaluate(const Op& op, const std::vector<Tensor>& inputs) {
  std::vector<Descriptor> descriptors(inputs.size());
  std::vector<const Descriptor*> pointers(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) pointers[i] = &(descriptors[i] = Descriptor::of(inputs[i]));
  }
  const Inputs in(pointers);
  std::vector<Descriptor> outputs = op.infer(in);
  if (op.traits().view) return {inputs[0].reshaped(outputs[0].type.shape.extents())};
  if (!outputs.empty() && !outputs[0].constant) evaluate_constants(op, in, outputs);
  std::vector<Tensor> results(outputs.size());
  std::ranges::transform(outputs, results.begin(), &Descriptor::constant);
  return results;
}

}  // namespace whimbrel
