#include "ops/transforms/chain_builder.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "whimbrel/ops/chaining.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/loop.h"
#include "whimbrel/ops/sequence.h"

namespace whimbrel {
namespace {

std::vector<std::string> names_in(std::string_view list) {
  std::vector<std::string> names;
  for (size_t start = 0; (start = list.find_first_not_of(", ", start)) != list.npos;) {
    start += names.emplace_back(list.substr(start, list.find(',', start) - start)).size();
  }
  return names;
}

bool is_sequence(Value value) { return value.type().kind == Kind::sequence; }

}  // namespace

bool gathers(const Op& transform) {
  const std::vector<Type> types = transform.takes();
  return !types.empty() && types[0].kind == Kind::sequence;
}

Type with_symbols(Type type, const std::string& name) {
  for (size_t axis = 0; axis < type.rank() && type.kind == Kind::tensor; ++axis) {
    if (type.shape[axis].is_unknown())
      type.shape[axis] = Dim::symbol(fmt::format("{}_{}", name, axis));
  }
  return type;
}

std::string unnamed_result(size_t position) {
  return position == 0 ? "output" : fmt::format("output{}", position);
}

ChainBuilder::ChainBuilder(Graph& graph, std::string prefix, std::vector<NamedValue> row,
                           Supply supply)
    : graph_(graph), prefix_(std::move(prefix)), row_(std::move(row)), supply_(std::move(supply)) {}

void ChainBuilder::add(std::span<const Op> transforms) {
  while (!transforms.empty()) {
    // One loop takes an item through all that comes before the batch is gathered, so that those
    // transforms can fuse, and no more than one item is held at its full size.
    const size_t mapped = is_sequence(row_[0].value)
                              ? std::ranges::find_if(transforms, gathers) - transforms.begin()
                              : 0;
    mapped > 0 ? add_for_each_item(transforms.first(mapped)) : add_one(transforms[0]);
    transforms = transforms.subspan(std::max<size_t>(mapped, 1));
  }
}

void ChainBuilder::add_one(const Op& transform) {
  const std::vector<Tensor> initial = transform.initial_state();
  if (!initial.empty() && !flush_) flush_ = flush();
  std::vector<Value> arguments = arguments_of(transform);
  Builder builder(graph_, prefix_ + std::string(transform.name()));

  const std::vector<Type> types = transform.takes();
  for (size_t i = 0; i < arguments.size() && !types.empty(); ++i) {
    const Kind kind = types[std::min(i, types.size() - 1)].kind;
    if (kind != Kind::sequence || !arguments[i] || is_sequence(arguments[i])) continue;
    arguments[i] = builder.add(MakeSequence{}, {arguments[i]});
  }
  std::vector<std::string> states;
  for (const Tensor& tensor : initial) {
    const std::string& name =
        states.emplace_back(fmt::format("{}state{}", prefix_, graph_.value_id_limit()));
    const Type type{tensor.dtype(), std::vector(tensor.rank(), Dim::unknown())};
    arguments.push_back(graph_.add_input(name, with_symbols(type, name)));
  }

  const Node node = builder.add_node(transform, arguments);
  const size_t results = node.outputs().size() - initial.size();
  for (size_t i = 0; i < initial.size(); ++i) {
    graph_.add_output(states[i] + "_next", node.output(results + i));
    graph_.add_state({states[i], states[i] + "_next", initial[i]});
  }
  std::vector<std::string> names = names_in(transform.traits().output_names);
  names.resize(results);
  row_[0] = {{}, node.output()};
  for (size_t i = 1; i < results; ++i) set({names[i], node.output(i)});
  if (names[0].empty()) return;
  std::erase_if(row_, [&](const NamedValue& other) { return other.name == names[0]; });
  row_[0].name = names[0];
}

void ChainBuilder::add_for_each_item(std::span<const Op> transforms) {
  Builder builder(graph_, prefix_ + "each");
  const auto body = std::make_shared<Graph>();
  Builder inside(*body, prefix_ + "item");
  const Value round = body->add_input(prefix_ + "round", {DType::i64});
  std::vector<Value> arguments{builder.add(SequenceLength{}, {row_[0].value}),
                               builder.scalar(1, DType::boolean)};
  std::vector<NamedValue> item;
  for (const auto& [name, value] : row_) {
    const Value whole = body->add_input(std::to_string(item.size()), value.type());
    item.push_back({name, is_sequence(value) ? inside.add(SequenceAt{}, {whole, round}) : whole});
    arguments.push_back(value);
  }

  ChainBuilder chain(*body, prefix_, std::move(item));
  chain.add(transforms);
  require(body->states().empty(), "transforms that stream cannot apply to a batch");
  for (const Value lacking : body->inputs().subspan(arguments.size() - 1)) {
    arguments.push_back(find(lacking.name(), &lacking.type()));
  }
  body->add_output({}, inside.scalar(1, DType::boolean));
  for (const NamedValue& result : chain.row()) body->add_output({}, result.value);

  const Node loop = builder.add_node(Loop{.body = body, .stacks = false}, arguments);
  row_ = chain.row();
  for (size_t i = 0; i < row_.size(); ++i) row_[i].value = loop.output(i);
}

std::vector<Value> ChainBuilder::arguments_of(const Op& transform) {
  std::vector<Value> arguments{row_[0].value};
  const Traits& traits = transform.traits();
  const std::vector<std::string> names = names_in(traits.input_names);
  const std::vector<Type> types = transform.takes();
  for (size_t i = 1; i < names.size(); ++i) {
    const Type* required = i < types.size() ? &types[i] : nullptr;
    arguments.push_back(names[i] == flush_name ? flush_ : find(names[i], required));
  }
  const size_t most = traits.max_inputs - transform.initial_state().size();
  while (names.empty() && arguments.size() < most) {
    const Value next = take_unnamed();
    if (!next) break;
    arguments.push_back(next);
  }
  return arguments;
}

Value ChainBuilder::find(const std::string& name, const Type* required) {
  if (const auto own = std::ranges::find(row_.begin() + 1, row_.end(), name, &NamedValue::name);
      own != row_.end()) {
    if (own->value.producer()) return own->value;
    borrowed_.push_back(*own);
    row_.erase(own);
    return borrowed_.back().value;
  }
  const auto known = std::ranges::find(borrowed_, name, &NamedValue::name);
  if (known != borrowed_.end()) return known->value;

  Value value = take_unnamed();
  if (!value && supply_) value = supply_(name, required != nullptr);
  if (!value && required != nullptr) value = graph_.add_input(name, with_symbols(*required, name));
  if (value) borrowed_.push_back({name, value});
  return value;
}

Value ChainBuilder::take_unnamed() {
  const auto found = std::ranges::find(row_.begin() + 1, row_.end(), "", &NamedValue::name);
  if (found == row_.end()) return {};
  const Value value = found->value;
  row_.erase(found);
  return value;
}

// All the streams of a graph end together.
Value ChainBuilder::flush() {
  const auto shared = std::ranges::find(graph_.inputs(), flush_name, &Value::name);
  const Value input =
      shared != graph_.inputs().end()
          ? *shared
          : graph_.add_input(std::string(flush_name), {.dtype = DType::boolean, .optional = true});
  return Builder(graph_, prefix_ + std::string(flush_name)).add(IsSet{}, {input});
}

void ChainBuilder::set(NamedValue result) {
  const auto old = std::ranges::find(row_, result.name, &NamedValue::name);
  if (result.name.empty() || old == row_.end()) {
    row_.push_back(std::move(result));
  } else {
    *old = std::move(result);
  }
}

}  // namespace whimbrel
