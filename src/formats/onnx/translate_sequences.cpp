// Sequences and optionals.

#include <array>

#include "formats/onnx/idioms.h"
#include "whimbrel/ops/control.h"
#include "whimbrel/ops/sequence.h"

namespace whimbrel::onnx {
namespace {

Results concat_from_sequence(Translation& t) {
  return t.add(JoinSequence{t.integer("axis"), t.flag("new_axis")}, t.inputs());
}

Results sequence_empty(Translation& t) {
  return t.add(Empty{dtype_attribute(t, "dtype", DType::f32)}, {});
}

Results sequence_erase(Translation& t) {
  return t.add(SequenceErase{}, {t.input(0), t.optional_input(1) ? t.input(1) : t.list({-1})});
}

// An empty sequence tells nothing of shapes, so one that grows from it would lose even its rank.
Results sequence_insert(Translation& t) {
  const Node producer = t.input(0).producer();
  const bool is_first = producer && producer.op().is<Empty>() && !t.optional_input(2);
  const Value grown = t.add(SequenceInsert{}, t.inputs());
  return is_first ? t.add(MakeSequence{}, {t.input(1)}) : grown;
}

Results split_to_sequence(Translation& t) {
  const bool keeps_axis = t.flag("keepdims", true);
  Value extents = t.optional_input(1);
  if (!extents && keeps_axis) extents = t.builder().scalar(1, DType::i64);
  return t.add(SplitToSequence{t.integer("axis", 0)}, {t.input(0), extents});
}

// Any value can stand for an optional that holds it.
Results optional(Translation& t) {
  t.ignore("type");
  if (t.optional_input(0)) return t.input(0);
  const TypeProto& type = t.required("type", AttributeProto::Type::type).declared_type;
  const bool is_sequence = type.wrappers == std::vector{TypeProto::Wrapper::sequence};
  if (!is_sequence && !type.wrappers.empty()) refuse("an optional of a map or a nested type");
  return t.add(
      Empty{to_dtype(type.element_type), is_sequence ? Kind::sequence : Kind::tensor, true}, {});
}

Results optional_has_element(Translation& t) {
  const Value x = t.optional_input(0);
  return x ? t.add(HasValue{}, {x}) : t.builder().constant(Tensor::scalar(false));
}

constexpr auto translators = std::to_array<Translator>({
    {"ConcatFromSequence", concat_from_sequence},
    {"Optional", optional},
    {"OptionalGetElement", direct<GetValue>},
    {"OptionalHasElement", optional_has_element},
    {"SequenceAt", direct<SequenceAt>},
    {"SequenceConstruct", direct<MakeSequence>},
    {"SequenceEmpty", sequence_empty},
    {"SequenceErase", sequence_erase},
    {"SequenceInsert", sequence_insert},
    {"SequenceLength", direct<SequenceLength>},
    {"SplitToSequence", split_to_sequence},
});

}  // namespace

std::span<const Translator> sequences_translators() { return translators; }

}  // namespace whimbrel::onnx
