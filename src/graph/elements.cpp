#include "graph/elements.h"

#include <algorithm>
#include <utility>

#include "core/dispatch.h"
#include "core/strides.h"
#include "graph/instructions.h"

namespace whimbrel {
namespace {

bool holds_indices(DType dtype) {
  return dtype == DType::i64 || dtype == DType::i32 || dtype == DType::boolean;
}

std::optional<std::vector<Dim>> elements_of(const Descriptor& descriptor) {
  if (!is_followed(descriptor.type) || !holds_indices(descriptor.type.dtype)) return std::nullopt;
  return descriptor.integers();
}

Dim is_at_most(const Dim& a, const Dim& b) {
  if ((b - a).is_non_negative()) return 1;
  return (a - b - 1).is_non_negative() ? 0 : Dim::unknown();
}

Dim apply(const Instruction& instruction, const Dim& a, const Dim& b, const Dim& c) {
  if (!holds_indices(instruction.dtype)) return Dim::unknown();
  switch (instruction.primitive) {
    case Primitive::constant:
      return std::abs(instruction.constant) < 1e9 ? static_cast<int64_t>(instruction.constant)
                                                  : Dim::unknown();
    case Primitive::cast:
      if (instruction.dtype == DType::i64 || (instruction.dtype == DType::i32 && a.is_symbol()))
        return a;
      if (instruction.dtype == DType::i32)
        return a.is_constant() ? static_cast<int32_t>(a.value()) : Dim::unknown();
      return a.is_constant() ? static_cast<int64_t>(a.value() != 0) : Dim::unknown();
    case Primitive::add: return a + b;
    case Primitive::subtract: return a - b;
    case Primitive::multiply: return a * b;
    // Dims round down and tensors round towards zero, which agree only here.
    case Primitive::divide:
      return a.is_non_negative() && b.is_non_negative() ? a / b : Dim::unknown();
    case Primitive::minimum: return min(a, b);
    case Primitive::maximum: return max(a, b);
    case Primitive::negate: return 0 - a;
    case Primitive::equal:
      if (is_at_most(a, b) == 0 || is_at_most(b, a) == 0) return 0;
      return a == b ? 1 : Dim::unknown();
    case Primitive::less: return is_at_most(a + 1, b);
    case Primitive::less_equal: return is_at_most(a, b);
    case Primitive::select:
      if (!a.is_constant()) return Dim::unknown();
      return a.value() != 0 ? b : c;
    default: return Dim::unknown();
  }
}

void follow_formula(const Op& op, const Inputs& in, Descriptor& output) {
  std::vector<std::vector<Dim>> operands;
  std::vector<DType> dtypes;
  for (size_t i = 0; i < in.size(); ++i) {
    std::optional<std::vector<Dim>> elements = elements_of(in.descriptor(i));
    if (!elements) return;
    operands.push_back(std::move(*elements));
    dtypes.push_back(in[i].dtype);
  }
  const std::vector<Instruction> instructions = flatten(op.formula(), dtypes);
  std::vector<Dim> results(instructions.size());
  std::vector<Dim> elements;
  for_each_index(output.type.shape.extents(), [&](const Extents& index, int64_t /*position*/) {
    for (size_t i = 0; i < instructions.size(); ++i) {
      const Instruction& instruction = instructions[i];
      const auto [a, b, c] = instruction.operands;
      if (instruction.primitive == Primitive::input) {
        const Extents shape = in[instruction.input].shape.extents();
        results[i] =
            operands[instruction.input][offset_of(index, broadcast_strides(shape, index.size()))];
      } else {
        results[i] = apply(instruction, results[a], results[b], results[c]);
      }
    }
    elements.push_back(results.back());
  });
  set_elements(output, std::move(elements));
}

// The reference kernel moves positions in a table of Dims instead of the Dims themselves.
void follow_movement(const Op& op, const Inputs& in, std::vector<Descriptor>& outputs) {
  std::vector<Dim> table;
  std::vector<Tensor> arguments(in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in.has(i)) continue;
    if (!op.traits().moved_inputs.contains(i)) {
      arguments[i] = in.descriptor(i).constant;
      if (!arguments[i]) return;
      continue;
    }
    const std::optional<std::vector<Dim>> elements = elements_of(in.descriptor(i));
    if (!elements) return;
    arguments[i] = Tensor(DType::i64, in[i].shape.extents());
    for (size_t k = 0; k < elements->size(); ++k) {
      arguments[i].data<int64_t>()[k] = std::ssize(table);
      table.push_back((*elements)[k]);
    }
  }
  std::vector<Tensor> moved;
  moved.reserve(outputs.size());
  for (const Descriptor& output : outputs)
    moved.emplace_back(DType::i64, output.type.shape.extents());
  op.evaluate(arguments, moved);
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::vector<Dim> elements;
    for (const int64_t position : moved[i].values<int64_t>()) elements.push_back(table[position]);
    set_elements(outputs[i], std::move(elements));
  }
}

}  // namespace

bool is_followed(const Type& type) {
  if (!type.is_tensor() || !type.shape.is_static()) return false;
  const Dim count = type.shape.product();
  return count.is_constant() && count.value() <= max_followed_elements;
}

void follow_elements(const Op& op, const Inputs& in, std::vector<Descriptor>& outputs) {
  for (const Descriptor& output : outputs) {
    if (!is_followed(output.type) || !holds_indices(output.type.dtype)) return;
  }
  if (op.is_elementwise()) follow_formula(op, in, outputs[0]);
  if (op.traits().moved_inputs.bits != 0) follow_movement(op, in, outputs);
}

void set_elements(Descriptor& descriptor, std::vector<Dim> elements) {
  if (std::ranges::all_of(elements, &Dim::is_constant)) {
    descriptor.constant = Tensor(descriptor.type.dtype, descriptor.type.shape.extents());
    visit_integer(descriptor.type.dtype, [&]<class T>(T) {
      std::ranges::transform(elements, descriptor.constant.data<T>(),
                             [](const Dim& dim) { return static_cast<T>(dim.value()); });
    });
  } else if (!std::ranges::all_of(elements, &Dim::is_unknown)) {
    descriptor.elements = std::move(elements);
  }
}

}  // namespace whimbrel
