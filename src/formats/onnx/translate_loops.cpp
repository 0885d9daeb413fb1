// Loop, Scan and SequenceMap, which all become a Loop.

#include <algorithm>
#include <array>

#include "core/strides.h"
#include "formats/onnx/body.h"
#include "ops/shape/transpose.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/loop.h"
#include "whimbrel/ops/sequence.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

// A body may be imported several times, so the work is exponential in this.
constexpr int max_loop_depth = 5;

int loop_depth(const NodeProto& node) {
  int depth = 0;
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    for (const NodeProto& inner : attribute.graph->nodes)
      depth = std::max(depth, loop_depth(inner));
  }
  return depth + (node.op_type == "Loop" ? 1 : 0);
}

// Widens `type` to cover `next` too, the more roughly the later the attempt. False if it did
// already.
bool widen(Type& type, const Type& next, int attempt) {
  const auto covers = [](const Dim& dim, const Dim& other) {
    return dim.is_unknown() || dim == other;
  };
  const bool covers_shape =
      !type.shape.is_ranked() ||
      (next.shape.is_ranked() && std::ranges::equal(type.shape, next.shape, covers));
  if (covers_shape && (type.optional || !next.optional)) return false;
  type.shape = attempt < 3 ? either(type.shape, next.shape) : Shape::unranked();
  type.optional = type.optional || next.optional;
  return true;
}

// Some exporters declare the round's number or the condition with one axis.
Value as_declared(Builder& builder, Value scalar, const ValueInfoProto& declared) {
  const bool has_axis = declared.type.shape && declared.type.shape->size() == 1;
  return has_axis ? builder.add(Unsqueeze{{0}}, {scalar}) : scalar;
}

// Carried values may change shape, so the body is imported until its inputs cover its outputs.
Results loop(Translation& t) {
  constexpr int max_attempts = 6;
  if (loop_depth(t.node()) > max_loop_depth) {
    fail(ErrorCode::limit, "loops may lie at most {} deep inside one another", max_loop_depth);
  }
  const Body body(t);
  const Value limit = t.optional_input(0);
  const Value condition = t.optional_input(1);
  Values inputs{limit ? limit : t.builder().constant(Tensor::scalar(INT64_MAX)),
                condition ? condition : t.builder().constant(Tensor::scalar(true))};
  std::vector<Type> carried;
  for (size_t i = 2; i < t.node().inputs.size(); ++i) {
    carried.push_back(inputs.emplace_back(t.input(i)).type());
  }
  const GraphProto& proto = body.proto();
  require(proto.inputs.size() == carried.size() + 2 && proto.outputs.size() > carried.size(),
          "a body with {} inputs and {} outputs cannot carry {} values", proto.inputs.size(),
          proto.outputs.size(), carried.size());

  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    Round round;
    Values given{as_declared(round.builder, round.number, proto.inputs[0]),
                 as_declared(round.builder, round.yes, proto.inputs[1])};
    for (const Type& type : carried) given.push_back(add_input(*round.graph, type));
    given = joined(given, add_inputs_like(*round.graph, body.captures()));
    const Values results = body.import(*round.graph, body.in_round(round.builder, given));
    bool changed = false;
    for (size_t i = 0; i < carried.size(); ++i) {
      changed = widen(carried[i], results[i + 1].type(), attempt) || changed;
    }
    if (changed) continue;
    const Subgraph graph =
        round.finish(limit && !condition ? round.yes : results[0], std::span(results).subspan(1));
    return t.builder().add_node(Loop{graph, std::ssize(carried)}, joined(inputs, body.captures()));
  }
  refuse("a body whose carried shapes do not settle");
}

// How a scanned or collected tensor lies, for each of them.
class Orientations {
 public:
  Orientations(std::vector<int64_t> axes, std::vector<int64_t> backwards)
      : axes_(std::move(axes)), backwards_(std::move(backwards)) {}

  /// Brings the scanned axes to the front and into order, or back from there.
  void turn(Builder& builder, std::span<Value> values, bool to_front) const {
    for (const std::vector<int64_t>* list : {&axes_, &backwards_}) {
      require(list->empty() || list->size() == values.size(),
              "expected {} axes or directions, but found {}", values.size(), list->size());
    }
    for (size_t i = 0; i < values.size(); ++i) {
      Value& value = values[i];
      const int64_t axis = axes_.empty() ? 0 : axes_[i];
      if (!backwards_.empty() && backwards_[i] != 0) {
        value = builder.add(Slice{{to_front ? axis : 0}, {-1}},
                            {value, builder.integers({-1}), builder.integers({INT64_MIN})});
      }
      if (axis == 0) continue;
      const int64_t rank = known_rank(value);
      const size_t along = resolve_axis(axis, rank);
      value = builder.add(
          Transpose{to_front ? moving_axis(rank, along, 0) : moving_axis(rank, 0, along)}, {value});
    }
  }

 private:
  std::vector<int64_t> axes_;
  std::vector<int64_t> backwards_;
};

Results scan(Translation& t) {
  const Body body(t);
  const bool has_batch = t.opset() < 9;
  Values inputs;
  for (size_t i = has_batch ? 1 : 0; i < t.node().inputs.size(); ++i) inputs.push_back(t.input(i));
  const int64_t count = t.integer("num_scan_inputs");
  require(count > 0 && count <= std::ssize(inputs), "it cannot scan {} of its {} inputs", count,
          inputs.size());
  const size_t states = inputs.size() - count;
  const Orientations read(t.integers("scan_input_axes"),
                          t.integers(has_batch ? "directions" : "scan_input_directions"));
  const Orientations written(t.integers("scan_output_axes"), t.integers("scan_output_directions"));

  const auto scan_one = [&](Builder& builder, Values values) {
    const std::span all(values);
    read.turn(builder, all.subspan(states, count), true);
    Values results =
        scan_first_axes(builder, all.first(states), all.subspan(states, count),
                        all.subspan(states + count), [&](Builder& inner, const Values& given) {
                          return body.import(inner.graph(), body.in_round(inner, given));
                        });
    written.turn(builder, std::span(results).subspan(states), false);
    return results;
  };
  if (!has_batch) return scan_one(t.builder(), joined(inputs, body.captures()));
  return scan_first_axes(t.builder(), {}, inputs, body.captures(),
                         [&](Builder& sample, const Values& given) {
                           return scan_one(sample, body.in_round(sample, given));
                         });
}

Results sequence_map(Translation& t) {
  const Body body(t);
  require(t.input(0).type().kind == Kind::sequence, "expected a sequence, but found {}",
          t.input(0).type());
  Values inputs;
  for (size_t i = 0; i < t.node().inputs.size(); ++i) inputs.push_back(t.input(i));
  const Values outer = joined(inputs, body.captures());
  Round round;
  Values given = add_inputs_like(*round.graph, outer);
  Values lengths;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].type().kind != Kind::sequence) continue;
    lengths.push_back(t.add(SequenceLength{}, {inputs[i]}));
    given[i] = round.builder.add(SequenceAt{}, {given[i], round.number});
  }
  given = body.in_round(round.builder, given);
  const Loop op{.body = round.finish(round.yes, body.import(*round.graph, given)), .stacks = false};
  const Value always = t.builder().constant(Tensor::scalar(true));
  return t.builder().add_node(op, joined({common_count(t.builder(), lengths), always}, outer));
}

constexpr auto translators = std::to_array<Translator>({
    {"Loop", loop},
    {"Scan", scan},
    {"SequenceMap", sequence_map},
});

}  // namespace

std::span<const Translator> loops_translators() { return translators; }

}  // namespace whimbrel::onnx
