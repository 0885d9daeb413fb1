#include "whimbrel/graph.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "graph/storage.h"
#include "whimbrel/suggestion.h"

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
  descriptors.reserve(inputs.size());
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

void check_input_type(const std::string& name, const Type& type) {
  require(type.rank() <= max_rank, "input \"{}\" is {}, but a tensor may have at most {} axes",
          name, type, max_rank);
  for (const Dim& dim : type.shape) {
    require(!dim.is_constant() || dim.value() >= 0, "input \"{}\" is {}, with a negative extent",
            name, type);
  }
}

Graph::Graph() : storage_(std::make_unique<Storage>()) {}

Graph::Graph(const Graph& other) : Graph() {
  for (const Value input : other.inputs()) {
    storage_->copy_source(*other.storage_, input, add_input(input.name(), input.type()));
  }
  const std::vector<Value> results = splice(other, inputs());
  for (size_t i = 0; i < results.size(); ++i) {
    add_output(other.outputs()[i].name, results[i]);
    storage_->outputs[i].sink = other.outputs()[i].sink;
  }
  storage_->states = other.storage_->states;
  storage_->source = other.source();
  storage_->metadata = other.metadata();
  storage_->quantizations = other.quantizations();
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
std::map<std::string, Quantization>& Graph::quantizations() { return storage_->quantizations; }
const std::map<std::string, Quantization>& Graph::quantizations() const {
  return storage_->quantizations;
}

void Graph::set_name(Value value, std::string name) {
  ValueData& data = storage_->of(value);
  data.name = std::move(name);
  if (data.role == Role::input) storage_->input_names = {};
}

void Graph::set_backend(Node node, std::string backend) {
  storage_->nodes.at(node.id()).backend = std::move(backend);
}

Value Graph::add_value(Descriptor descriptor, std::string name) {
  return storage_->add_value(std::move(descriptor), std::move(name));
}

Value Graph::Storage::add_value(Descriptor descriptor, std::string name) {
  return Value(&values.emplace_back(ValueData{.id = values.size(),
                                              .uses = std::pmr::vector<Use>(&memory),
                                              .descriptor = std::move(descriptor),
                                              .name = std::move(name)}));
}

Value Graph::add_input(std::string name, Type type) {
  require(!storage_->input_names.of(inputs(), &Value::name).contains(name),
          "there is already an input \"{}\"", name);
  check_input_type(name, type);
  return storage_->inputs.emplace_back(add_value({std::move(type)}, std::move(name)));
}

Value Graph::add_constant(Tensor contents, std::string name) {
  require(static_cast<bool>(contents), "a constant needs a tensor");
  Type type = Type::of(contents);
  const Value value = add_value({std::move(type), std::move(contents)}, std::move(name));
  value.data_->role = Role::constant;
  return value;
}

void Graph::add_output(std::string name, Value value) {
  require(static_cast<bool>(value), "output \"{}\" needs a value", name);
  storage_->require_live(value);
  value.data_->graph_outputs.push_back(outputs().size());
  storage_->outputs.push_back({std::move(name), value});
}

void Graph::add_state(State state) {
  const auto input =
      inputs().begin() + storage_->input_names.of(inputs(), &Value::name).find(state.input);
  const auto output = outputs().begin() +
                      storage_->output_names.of(outputs(), &GraphOutput::name).find(state.output);
  require(input != inputs().end(), "state: there is no input \"{}\"", state.input);
  require(output != outputs().end(), "state: there is no output \"{}\"", state.output);
  require(static_cast<bool>(state.initial), "state \"{}\" needs an initial tensor", state.input);
  for (const Type& fed : {Type::of(state.initial), output->value.type()}) {
    require(fed.is_tensor() && fed.dtype == input->dtype() && may_equal(fed.shape, input->shape()),
            "state \"{}\" is {}, but would be fed {}", state.input, input->type(), fed);
  }
  require(!storage_->state_inputs.of(states(), &State::input).contains(state.input) &&
              !storage_->state_outputs.of(states(), &State::output).contains(state.output),
          "\"{}\" or \"{}\" already carries state", state.input, state.output);
  storage_->states.push_back(std::move(state));
}

Node Graph::add_node(Op op, std::span<const Value> inputs, std::string name, Node place) {
  while (!inputs.empty() && !inputs.back()) inputs = inputs.first(inputs.size() - 1);
  if (name.empty()) name = fmt::format("{}_{}", op.name(), node_id_limit());
  for (const Value input : inputs) {
    require(
        !input || (input.id() < value_id_limit() && &storage_->values[input.id()] == input.data_),
        "node \"{}\" ({}): an input belongs to another graph", name, op.name());
    if (input) storage_->require_live(input);
  }
  std::vector<Descriptor> outputs = infer_outputs(op, inputs, name);
  return storage_->add_node(std::move(op), inputs, std::move(outputs), std::move(name), place);
}

Node Graph::Storage::add_node(Op op, std::span<const Value> arguments,
                              std::vector<Descriptor> results, std::string name, Node place) {
  NodeData& data = nodes.emplace_back(
      NodeData{.id = nodes.size(),
               .op = std::move(op),
               .inputs = {arguments.begin(), arguments.end(), &memory},
               .outputs = std::pmr::vector<Value>(&memory),
               .backend = place ? place.backend() : "",
               .position = place ? place.data_->position : nodes.size(),
               .name = std::move(name),
               .use_positions = std::pmr::vector<size_t>(arguments.size(), &memory)});
  order.reset();
  const Node node(&data);
  data.first_edge = std::exchange(edge_count, edge_count + arguments.size());
  for (const Value input : arguments) data.level = std::max(data.level, level_of(input));
  if (place) {
    data.level = std::max(data.level, place.data_->level);
    data.origins = {place};
    place.data_->has_successor = true;
  } else {
    ++data.level;
    data.sources = {data.name};
  }
  for (size_t i = 0; i < arguments.size(); ++i) link({node, i}, arguments[i]);
  for (Descriptor& output : results) {
    data.outputs.push_back(add_value(std::move(output), {}));
    data.outputs.back().data_->role = Role::result;
    data.outputs.back().data_->producer = node;
  }
  data.is_stale = false;
  return node;
}

void Graph::infer(Node node) {
  NodeData& data = storage_->nodes.at(node.id());
  if (!data.is_stale) return;
  std::vector<Descriptor> outputs = infer_outputs(node.op(), node.inputs(), node.name());
  for (size_t i = 0; i < outputs.size(); ++i)
    Storage::describe(node.output(i), std::move(outputs[i]));
  data.is_stale = false;
}

std::vector<Node> Graph::nodes() const {
  const std::scoped_lock lock(storage_->order_mutex);
  if (!storage_->order) storage_->order = storage_->sorted_nodes();
  return *storage_->order;
}

std::vector<Node> Graph::Storage::sorted_nodes() {
  std::vector<std::pair<size_t, size_t>> roots;  // position and id
  for (const NodeData& data : nodes) {
    if (!data.removed) roots.emplace_back(data.position, data.id);
  }
  std::ranges::stable_sort(roots);

  // Depth first, on a stack of our own: a long chain would overflow the call stack.
  enum class Mark : uint8_t { unseen, open, listed };
  std::vector<Mark> marks(nodes.size(), Mark::unseen);
  std::vector<Use> stack;
  std::vector<Node> sorted;
  const auto visit = [&](Node node) {
    if (!node || marks[node.id()] == Mark::listed) return;
    require(marks[node.id()] == Mark::unseen, "{} depends on itself", node);
    marks[node.id()] = Mark::open;
    stack.push_back({node, 0});
  };
  for (const auto& [position, id] : roots) {
    for (visit(Node(&nodes[id])); !stack.empty();) {
      const Use next = stack.back();
      ++stack.back().input;
      if (next.input == next.node.inputs().size()) {
        marks[next.node.id()] = Mark::listed;
        sorted.push_back(next.node);
        stack.pop_back();
      } else if (const Value input = next.node.input(next.input)) {
        visit(input.producer());
      }
    }
  }
  return sorted;
}

Value Graph::find(std::string_view name) const {
  Value of_node;
  for (ValueData& data : storage_->values) {
    const Node node = data.producer;
    if (node ? node.is_removed() : data.role == Role::constant && !data.descriptor.constant)
      continue;
    if (data.name == name) return Value(&data);
    if (node && node.name() == name) of_node = node.output();
  }
  if (of_node) return of_node;
  fail("there is no value or node \"{}\"{}", name,
       suggestion(name, storage_->values, &ValueData::name));
}

void Graph::replace(Value from, Value to) {
  storage_->of(from);
  storage_->of(to);
  if (from == to) return;
  if (!is_unused(from)) storage_->require_live(to);
  require(from.dtype() == to.dtype() && may_equal(from.shape(), to.shape()),
          "cannot replace {} by {}", from.type(), to.type());
  if (storage_->depends_on(to, from)) {
    fail("{} would depend on itself: it reads the value that it is to replace", to.producer());
  }
  for (const Use& use : from.uses()) storage_->link(use, to);
  from.data_->uses.clear();
  for (const size_t position : std::exchange(from.data_->graph_outputs, {})) {
    storage_->outputs[position].value = to;
    to.data_->graph_outputs.push_back(position);
  }
  if (to.name().empty()) set_name(to, from.name());
  if (from.data_->role == Role::constant && to.data_->role == Role::constant) {
    storage_->copy_source(*storage_, from, to);
  }
  release(from, to.producer());
}

void Graph::remove_unused() {
  for (ValueData& data : storage_->values) release(Value(&data));
}

// Removes whatever served only this value, if nothing uses it. A newer `heir` has taken over
// the work of the removed nodes that have no successor of their own.
void Graph::release(Value value, Node heir) {
  if (!is_unused(value) || (value.producer() && value.producer().is_removed())) return;
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!is_unused(next)) continue;
    const Node node = next.producer();
    if (!node) next.data_->descriptor.constant = {};
    if (!node || node.is_removed() || !std::ranges::all_of(node.outputs(), is_unused)) continue;

    NodeData& data = storage_->nodes.at(node.id());
    data.removed = true;
    storage_->order.reset();
    if (heir && heir.id() > data.id && !data.has_successor) heir.data_->origins.push_back(node);
    for (size_t i = 0; i < data.inputs.size(); ++i) {
      if (!data.inputs[i]) continue;
      storage_->unlink({node, i});
      pending.push_back(data.inputs[i]);
    }
  }
}

std::vector<Value> Graph::splice(const Graph& other, std::span<const Value> inputs) {
  require(inputs.size() == other.inputs().size(), "the graph takes {} inputs, but {} were given",
          other.inputs().size(), inputs.size());
  other.validate();
  std::vector<Value> copies(other.value_id_limit());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) storage_->require_live(inputs[i]);
    copies[other.inputs()[i].id()] = inputs[i];
  }
  const auto copy_of = [&](Value value) {
    if (!value) return value;
    if (!copies[value.id()]) {
      copies[value.id()] = add_constant(value.constant(), value.name());
      storage_->copy_source(*other.storage_, value, copies[value.id()]);
    }
    return copies[value.id()];
  };

  for (const Node node : other.nodes()) {
    std::vector<Value> arguments(node.inputs().size());
    std::ranges::transform(node.inputs(), arguments.begin(), copy_of);
    const auto is_alike = [](Value a, Value b) {
      return !a || tell_the_same(a.descriptor(), b.descriptor());
    };
    Node copy;
    if (!node.data_->is_stale && std::ranges::equal(node.inputs(), arguments, is_alike)) {
      std::vector<Descriptor> results(node.outputs().size());
      std::ranges::transform(node.outputs(), results.begin(), &Value::descriptor);
      copy = storage_->add_node(node.op(), arguments, std::move(results), node.name(), {});
    } else {
      copy = add_node(node.op(), arguments, node.name(), {});
    }
    set_backend(copy, node.backend());
    copy.data_->sources = node.sources();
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
