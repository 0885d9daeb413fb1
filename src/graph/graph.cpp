#include "whimbrel/graph.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "graph/storage.h"

namespace whimbrel {
namespace {

std::string show_input(Value value) {
  if (!value) return "none";
  if (value.name().empty()) return to_string(value.type());
  return fmt::format("\"{}\" {}", value.name(), value.type());
}

std::vector<Descriptor> infer_outputs(const Op& op, std::span<const Value> inputs,
                                      const std::string& name) {
  std::vector<const Descriptor*> descriptors;
  for (const Value input : inputs) descriptors.push_back(input ? &input.descriptor() : nullptr);
  try {
    return op.infer(Inputs(descriptors));
  } catch (const Error& error) {
    fail(error.code(), "node \"{}\" ({}): {}; its inputs are {}", name, op.name(), error.what(),
         join(inputs.first(std::min<size_t>(inputs.size(), 8)), ", ", show_input));
  }
}

bool is_unused(Value value) { return value.uses().empty() && !value.is_graph_output(); }

}  // namespace

Graph::Graph() : storage_(std::make_unique<Storage>()) {}

Graph::Graph(const Graph& other) : Graph() {
  for (const Value input : other.inputs()) add_input(input.name(), input.type());
  const std::vector<Value> results = splice(other, inputs());
  for (size_t i = 0; i < results.size(); ++i) add_output(other.outputs()[i].name, results[i]);
  storage_->states = other.storage_->states;
  storage_->source = other.source();
  storage_->metadata = other.metadata();
}

Graph::Graph(Graph&& other) noexcept = default;

Graph& Graph::operator=(Graph other) noexcept {
  storage_ = std::move(other.storage_);
  return *this;
}

Graph::~Graph() = default;

std::span<const Value> Graph::inputs() const { return storage_->inputs; }
std::span<const GraphOutput> Graph::outputs() const { return storage_->outputs; }
std::span<const State> Graph::states() const { return storage_->states; }
size_t Graph::node_id_limit() const { return storage_->nodes.size(); }
size_t Graph::value_id_limit() const { return storage_->values.size(); }
const std::string& Graph::source() const { return storage_->source; }
void Graph::set_source(std::string source) { storage_->source = std::move(source); }
std::map<std::string, std::string>& Graph::metadata() { return storage_->metadata; }
const std::map<std::string, std::string>& Graph::metadata() const { return storage_->metadata; }

void Graph::set_name(Value value, std::string name) {
  storage_->values.at(value.id()).name = std::move(name);
}

void Graph::set_backend(Node node, std::string backend) {
  storage_->nodes.at(node.id()).backend = std::move(backend);
}

Value Graph::add_value(Descriptor descriptor, std::string name) {
  return Value(&storage_->values.emplace_back(
      ValueData{value_id_limit(), std::move(name), std::move(descriptor)}));
}

Value Graph::add_input(std::string name, Type type) {
  require(std::ranges::find(inputs(), name, &Value::name) == inputs().end(),
          "there is already an input \"{}\"", name);
  require(type.rank() <= max_rank, "input \"{}\" is {}, but a tensor may have at most {} axes",
          name, type, max_rank);
  for (const Dim& dim : type.shape) {
    require(!dim.is_constant() || dim.value() >= 0, "input \"{}\" is {}, with a negative extent",
            name, type);
  }
  return storage_->inputs.emplace_back(add_value({std::move(type)}, std::move(name)));
}

Value Graph::add_constant(Tensor contents, std::string name) {
  require(static_cast<bool>(contents), "a constant needs a tensor");
  Type type = Type::of(contents);
  return add_value({std::move(type), std::move(contents)}, std::move(name));
}

void Graph::add_output(std::string name, Value value) {
  require(static_cast<bool>(value), "output \"{}\" needs a value", name);
  value.data_->graph_outputs.push_back(outputs().size());
  storage_->outputs.push_back({std::move(name), value});
}

void Graph::add_state(State state) {
  const auto input = std::ranges::find(inputs(), state.input, &Value::name);
  const auto output = std::ranges::find(outputs(), state.output, &GraphOutput::name);
  require(input != inputs().end(), "state: there is no input \"{}\"", state.input);
  require(output != outputs().end(), "state: there is no output \"{}\"", state.output);
  require(static_cast<bool>(state.initial), "state \"{}\" needs an initial tensor", state.input);
  for (const Type& fed : {Type::of(state.initial), output->value.type()}) {
    require(fed.is_tensor() && fed.dtype == input->dtype() && may_equal(fed.shape, input->shape()),
            "state \"{}\" is {}, but would be fed {}", state.input, input->type(), fed);
  }
  for (const State& other : states()) {
    require(other.input != state.input && other.output != state.output,
            "\"{}\" or \"{}\" already carries state", state.input, state.output);
  }
  storage_->states.push_back(std::move(state));
}

Node Graph::add_node(Op op, std::span<const Value> inputs, std::string name, Node place) {
  while (!inputs.empty() && !inputs.back()) inputs = inputs.first(inputs.size() - 1);
  if (name.empty()) name = fmt::format("{}_{}", op.name(), node_id_limit());
  for (const Value input : inputs) {
    require(
        !input || (input.id() < value_id_limit() && &storage_->values[input.id()] == input.data_),
        "node \"{}\" ({}): an input belongs to another graph", name, op.name());
  }
  std::vector<Descriptor> outputs = infer_outputs(op, inputs, name);

  NodeData& data = storage_->nodes.emplace_back(
      NodeData{.id = node_id_limit(),
               .position = place ? place.data_->position : node_id_limit(),
               .name = std::move(name),
               .backend = place ? place.backend() : "",
               .op = std::move(op),
               .inputs = {inputs.begin(), inputs.end()}});
  const Node node(&data);
  for (size_t i = 0; i < inputs.size(); ++i) {
    data.use_positions.push_back(inputs[i] ? inputs[i].uses().size() : 0);
    if (inputs[i]) inputs[i].data_->uses.push_back({node, i});
  }
  for (Descriptor& output : outputs) {
    data.outputs.push_back(add_value(std::move(output), {}));
    data.outputs.back().data_->producer = node;
  }
  return node;
}

void Graph::infer(Node node) {
  std::vector<Descriptor> outputs = infer_outputs(node.op(), node.inputs(), node.name());
  for (size_t i = 0; i < outputs.size(); ++i) {
    storage_->values.at(node.output(i).id()).descriptor = std::move(outputs[i]);
  }
}

std::vector<Node> Graph::nodes() const {
  std::vector<Node> roots;
  for (NodeData& data : storage_->nodes) {
    if (!data.removed) roots.push_back(Node(&data));
  }
  std::ranges::stable_sort(roots, {}, [](Node node) { return node.data_->position; });

  // Depth first, on a stack of our own: a long chain would overflow the call stack.
  enum class Mark : uint8_t { unseen, open, listed };
  std::vector<Mark> marks(node_id_limit(), Mark::unseen);
  std::vector<Use> stack;
  std::vector<Node> order;
  const auto visit = [&](Node node) {
    if (!node || marks[node.id()] == Mark::listed) return;
    require(marks[node.id()] == Mark::unseen, "{} depends on itself", node);
    marks[node.id()] = Mark::open;
    stack.push_back({node, 0});
  };
  for (const Node root : roots) {
    for (visit(root); !stack.empty();) {
      const Use next = stack.back();
      ++stack.back().input;
      if (next.input == next.node.inputs().size()) {
        marks[next.node.id()] = Mark::listed;
        order.push_back(next.node);
        stack.pop_back();
      } else if (const Value input = next.node.input(next.input)) {
        visit(input.producer());
      }
    }
  }
  return order;
}

void Graph::replace(Value from, Value to) {
  if (from == to) return;
  require(from.dtype() == to.dtype() && may_equal(from.shape(), to.shape()),
          "cannot replace {} by {}", from.type(), to.type());
  for (const Use& use : std::exchange(from.data_->uses, {})) {
    use.node.data_->inputs[use.input] = to;
    use.node.data_->use_positions[use.input] = to.uses().size();
    to.data_->uses.push_back(use);
  }
  for (const size_t position : std::exchange(from.data_->graph_outputs, {})) {
    storage_->outputs[position].value = to;
    to.data_->graph_outputs.push_back(position);
  }
  if (to.name().empty()) to.data_->name = from.name();
  release(from);
}

void Graph::remove_unused() {
  for (ValueData& data : storage_->values) release(Value(&data));
}

// Removes whatever served only this value, if nothing uses it.
void Graph::release(Value value) {
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!is_unused(next)) continue;
    const Node node = next.producer();
    if (!node) next.data_->descriptor.constant = {};
    if (!node || node.is_removed() || !std::ranges::all_of(node.outputs(), is_unused)) continue;

    NodeData& data = storage_->nodes.at(node.id());
    data.removed = true;
    for (size_t i = 0; i < data.inputs.size(); ++i) {
      if (!data.inputs[i]) continue;
      std::vector<Use>& uses = data.inputs[i].data_->uses;
      const Use moved = uses[data.use_positions[i]] = uses.back();
      moved.node.data_->use_positions[moved.input] = data.use_positions[i];
      uses.pop_back();
      pending.push_back(data.inputs[i]);
    }
  }
}

std::vector<Value> Graph::splice(const Graph& other, std::span<const Value> inputs) {
  require(inputs.size() == other.inputs().size(), "the graph takes {} inputs, but {} were given",
          other.inputs().size(), inputs.size());
  std::vector<Value> copies(other.value_id_limit());
  for (size_t i = 0; i < inputs.size(); ++i) copies[other.inputs()[i].id()] = inputs[i];
  const auto copy_of = [&](Value value) {
    if (!value) return value;
    if (!copies[value.id()]) copies[value.id()] = add_constant(value.constant(), value.name());
    return copies[value.id()];
  };

  for (const Node node : other.nodes()) {
    std::vector<Value> arguments(node.inputs().size());
    std::ranges::transform(node.inputs(), arguments.begin(), copy_of);
    const Node copy = add_node(node.op(), arguments, node.name(), {});
    set_backend(copy, node.backend());
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      copies[node.output(i).id()] = copy.output(i);
      set_name(copy.output(i), node.output(i).name());
    }
  }
  std::vector<Value> results;
  for (const GraphOutput& output : other.outputs()) results.push_back(copy_of(output.value));
  return results;
}

}  // namespace whimbrel
