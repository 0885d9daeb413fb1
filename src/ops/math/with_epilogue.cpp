#include <utility>

#include "core/check.h"
#include "graph/instructions.h"
#include "ops/checks.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {

Type WithEpilogue::infer(const Inputs& in) const {
  require(op_inputs >= 1 && std::cmp_less_equal(op_inputs, in.size()),
          "expected op_inputs between 1 and {}, but found {}", in.size(), op_inputs);
  bool is_shaped_by_data = op.is_dynamic();
  for (size_t i = 0; std::cmp_less(i, op_inputs); ++i) {
    is_shaped_by_data |=
        op.traits().shape_inputs.contains(i) && in.has(i) && !in.descriptor(i).constant;
  }
  require(op.output_count() == 1 && !is_shaped_by_data,
          "expected an operator with one output, shaped by its inputs' shapes, but found {}",
          op.name());
  Type result = op.infer(in.first(op_inputs))[0].type;
  std::vector<DType> dtypes{result.dtype};
  for (size_t i = op_inputs; i < in.size(); ++i) {
    require(in.has(i), "input {} is missing", i);
    require_broadcasts_to(in[i].shape, result.shape, "an epilogue operand");
    dtypes.push_back(in[i].dtype);
  }
  result.dtype = flatten(epilogue, dtypes).back().dtype;
  return result;
}

Value WithEpilogue::decompose(Builder& builder, std::span<const Value> in) const {
  const auto extras = in.begin() + op_inputs;
  std::vector<Value> operands{builder.add(op, {in.begin(), extras})};
  operands.insert(operands.end(), extras, in.end());
  return builder.add(Formula{epilogue}, operands);
}

}  // namespace whimbrel
