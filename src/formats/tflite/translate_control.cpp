// Branches, loops and resource variables.

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "formats/tflite/translation.h"
#include "ops/decompose.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/loop.h"

namespace whimbrel::tflite {
namespace {

using Bindings = std::vector<Binding>;

Bindings arguments_of(Translation& t, size_t first) {
  const std::vector<int64_t> tensors = numbers_of(t.op().inputs());
  Bindings arguments;
  for (size_t i = first; i < tensors.size(); ++i) arguments.push_back(t.scope().lookup(tensors[i]));
  return arguments;
}

// Defines the outputs that are resources, and gives the others.
Results results_of(Translation& t, const Bindings& outputs) {
  require(outputs.size() == t.output_count(), "it has {} outputs, but its subgraph has {}",
          t.output_count(), outputs.size());
  std::vector<Value> values;
  for (const Binding& output : outputs) {
    if (!output.value) t.scope().define(t.op().outputs()->Get(values.size()), output);
    values.push_back(output.value);
  }
  return values;
}

// A graph that a node owns, and the values that the node passes to it.
struct Inner {
  explicit Inner(const Variables& outer) { variables.are_assigned = outer.are_assigned; }

  Value add_input(const Type& type) const {
    return graph->add_input(std::to_string(graph->inputs().size()), type);
  }
  void add_output(Value value) const {
    graph->add_output(std::to_string(graph->outputs().size()), value);
  }
  Binding pass(Value outer, const Type& type) {
    passed.push_back(outer);
    return {add_input(type)};
  }
  // For what does not change inside. Resources and constants need no input.
  Binding capture(const Binding& outer) {
    if (!outer.value) return outer;
    if (!outer.value.constant()) return pass(outer.value, outer.value.type());
    return {graph->add_constant(outer.value.constant(), outer.value.name())};
  }
  Bindings import(const Scope& caller, int64_t subgraph, const Bindings& inputs) {
    return caller.nested(subgraph, *graph, variables).import(inputs);
  }

  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  Variables variables;
  std::vector<Value> passed;
};

// The variables that a subgraph may assign. Their values come out of it after its own results.
std::vector<std::string> changing(const Variables& variables) {
  std::vector<std::string> names;
  for (const auto& [name, value] : variables.latest()) {
    if (variables.are_assigned) names.push_back(name);
  }
  return names;
}

Inner import_branch(Translation& t, int64_t subgraph, const Bindings& arguments) {
  const Variables& variables = t.scope().variables();
  Inner inner(variables);
  Bindings inputs;
  for (const Binding& argument : arguments) inputs.push_back(inner.capture(argument));
  for (const auto& [name, value] : variables.latest()) {
    inner.variables.write(name, inner.capture({value}).value);
  }
  for (const Binding& output : inner.import(t.scope(), subgraph, inputs)) {
    if (!output.value) refuse("a branch that gives a resource");
    inner.add_output(output.value);
  }
  for (const std::string& name : changing(variables)) inner.add_output(inner.variables.read(name));
  inner.graph->remove_unused();
  return inner;
}

Results branch(Translation& t) {
  const auto& options = t.options<schema::IfOptions>();
  const Scope& scope = t.scope();
  const Value condition = t.input(0);
  const Bindings arguments = arguments_of(t, 1);
  if (const Tensor& known = condition.constant(); known && known.size() == 1) {
    const int64_t live = known.integer_at(0) != 0 ? options.then_branch() : options.else_branch();
    return results_of(t, scope.nested(live, scope.graph(), scope.variables()).import(arguments));
  }

  Inner yes = import_branch(t, options.then_branch(), arguments);
  const Inner no = import_branch(t, options.else_branch(), arguments);
  yes.passed.insert(yes.passed.begin(), condition);
  Results results = t.builder().add_node(If{yes.graph, no.graph}, yes.passed);
  const std::vector<std::string> names = changing(scope.variables());
  const size_t own = results.values.size() - names.size();
  for (size_t i = 0; i < names.size(); ++i) {
    scope.variables().write(names[i], results.values[own + i]);
  }
  results.values.resize(own);
  return results;
}

// A round of the Loop is the body, and then the condition on what the body gives.
class While {
 public:
  explicit While(Translation& t)
      : t_(t),
        options_(t.options<schema::WhileOptions>()),
        scope_(t.scope()),
        outer_(arguments_of(t, 0)),
        own_(outer_.size()),
        condition_(
            only_value(scope_.nested(options_.condition(), scope_.graph(), scope_.variables())
                           .import(outer_))) {
    const schema::Subgraph& body = scope_.file().subgraph(options_.body());
    const std::vector<int64_t> inputs = numbers_of(body.inputs());
    const std::vector<int64_t> outputs = numbers_of(body.outputs());
    require(inputs.size() == own_ && outputs.size() == own_,
            "it has {} inputs, but its body takes {} and gives {}", own_, inputs.size(),
            outputs.size());
    for (size_t i = 0; i < own_; ++i) {
      if (outer_[i].value && inputs[i] != outputs[i]) carried_[i] = outer_[i].value.type();
    }
    for (const auto& [name, value] : scope_.variables().latest()) {
      if (scope_.variables().are_assigned) carried_[outer_.size()] = value.type();
      outer_.push_back({value, name});
    }
  }

  Results add() {
    Inner round = import_round();
    while (widen_types(*round.graph)) round = import_round();
    const Value unlimited = t_.builder().constant(Tensor::scalar(INT64_MAX));
    round.passed.insert(round.passed.begin(), {unlimited, condition_});
    const Node loop = t_.builder().add_node(Loop{round.graph, std::ssize(carried_)}, round.passed);
    size_t next = 0;
    for (const auto& [slot, type] : carried_) outer_[slot].value = loop.output(next++);
    for (const auto& [value, name] : std::span(outer_).subspan(own_)) {
      scope_.variables().write(name, value);
    }
    outer_.resize(own_);
    return results_of(t_, outer_);
  }

 private:
  static Value only_value(const Bindings& outputs) {
    require(outputs.size() == 1 && outputs[0].value, "its condition must give one boolean");
    return outputs[0].value;
  }

  Inner import_round() const {
    Inner round(scope_.variables());
    round.add_input({DType::i64});
    Bindings inside(outer_.size());
    for (const auto& [slot, type] : carried_) inside[slot] = round.pass(outer_[slot].value, type);
    for (size_t slot = 0; slot < outer_.size(); ++slot) {
      if (!carried_.contains(slot)) inside[slot] = round.capture(outer_[slot]);
      if (slot >= own_) round.variables.write(outer_[slot].variable, inside[slot].value);
    }
    inside.resize(own_);
    const Bindings next = round.import(scope_, options_.body(), inside);
    for (size_t slot = 0; slot < own_; ++slot) {
      if (next[slot].variable != inside[slot].variable) refuse("a loop that exchanges resources");
    }
    round.add_output(only_value(round.import(scope_, options_.condition(), next)));
    for (const auto& [slot, type] : carried_) {
      round.add_output(slot < own_ ? next[slot].value
                                   : round.variables.read(outer_[slot].variable));
    }
    round.graph->remove_unused();
    return round;
  }

  // Files do not always say which extents change from round to round.
  bool widen_types(const Graph& round) {
    bool widened = false;
    size_t output = 1;
    for (auto& [slot, type] : carried_) {
      const Shape shape = either(type.shape, round.outputs()[output++].value.shape());
      widened |= to_string(shape) != to_string(type.shape);
      type.shape = shape;
    }
    return widened;
  }

  Translation& t_;
  const schema::WhileOptions& options_;
  const Scope& scope_;
  Bindings outer_;  // the operator's own inputs, and then the variables
  size_t own_;
  Value condition_;
  std::map<size_t, Type> carried_;  // by position in outer_
};

Results loop(Translation& t) { return While(t).add(); }

// Constants, or else simpler nodes.
std::vector<Value> fold(File& file, Graph& graph, Node node) {
  graph.infer(node);
  Builder builder(graph, node);
  if (node.op().has_decomposition()) return add_decomposition(builder, node);
  if (!node.op().has_reference_kernel()) refuse(fmt::format("{} in an initializer", node));
  for (const Value output : node.outputs())
    file.spend(byte_size(output.dtype(), output.shape().extents()));
  std::vector<Tensor> arguments;
  for (const Value input : node.inputs()) arguments.push_back(input ? input.constant() : Tensor());
  std::vector<Value> results;
  for (const Tensor& result : evaluate(node.op(), arguments))
    results.push_back(builder.constant(result));
  return results;
}

// Runs a graph that has no inputs, so that its outputs are constants.
void compute_now(File& file, Graph& graph) {
  const auto is_known = [](Value input) { return !input || input.constant(); };
  for (graph.remove_unused(); !graph.nodes().empty(); graph.remove_unused()) {
    for (const Node node : graph.nodes()) {
      if (node.is_removed() || !std::ranges::all_of(node.inputs(), is_known)) continue;
      const std::vector<Value> results = fold(file, graph, node);
      for (size_t i = 0; i < results.size(); ++i) graph.replace(node.output(i), results[i]);
    }
  }
}

// The subgraph runs now, and what it assigns is the first state of every context.
Results call_once(Translation& t) {
  const int64_t subgraph = t.options<schema::CallOnceOptions>().subgraph();
  Variables& variables = t.scope().variables();
  if (!variables.claim_initializer(subgraph)) return std::vector<Value>();
  Inner inner{Variables()};
  inner.import(t.scope(), subgraph, {});
  for (const auto& [name, value] : inner.variables.latest()) inner.graph->add_output(name, value);
  compute_now(t.scope().file(), *inner.graph);
  for (const GraphOutput& output : inner.graph->outputs()) {
    if (variables.are_assigned) {
      variables.declare(output.name, output.value.constant());
    } else {
      variables.write(output.name, t.builder().constant(output.value.constant()));
    }
  }
  return std::vector<Value>();
}

Results handle(Translation& t) {
  const auto& options = t.options<schema::VariableOptions>();
  return results_of(t,
                    {{.variable = text_of(options.container()) + "/" + text_of(options.name())}});
}

std::string variable_in(Translation& t) {
  const schema::Tensor& tensor = t.input_tensor(0);
  const Binding resource = t.scope().lookup(t.op().inputs()->Get(0));
  if (resource.value) fail("{} is not a resource", describe(tensor));
  return resource.variable;
}

Results read_variable(Translation& t) { return t.scope().variables().read(variable_in(t)); }

Results assign_variable(Translation& t) {
  t.scope().variables().write(variable_in(t), t.input(1));
  return std::vector<Value>();
}

constexpr auto translators = std::to_array<Translator>({
    {"ASSIGN_VARIABLE", assign_variable},
    {"CALL_ONCE", call_once},
    {"IF", branch},
    {"READ_VARIABLE", read_variable},
    {"VAR_HANDLE", handle},
    {"WHILE", loop},
});

}  // namespace

std::span<const Translator> control_translators() { return translators; }

}  // namespace whimbrel::tflite
