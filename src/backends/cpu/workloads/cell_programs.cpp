#include "backends/cpu/workloads/cell_programs.h"

#include "backends/cpu/tile_program.h"
#include "whimbrel/ops/activation.h"

namespace whimbrel::cpu {

std::optional<TileProgram> compile_on_floats(const Expression& formula) {
  return compile_tile_program(flatten(formula, std::vector(formula.input_count(), DType::f32)));
}

Expression clipped(const Expression& x, double bound) {
  return bound > 0 ? Clip{-bound, bound}.formula(x) : x;
}

std::optional<CellPrograms> CellPrograms::of(const Recurrence& op, bool with_peepholes) {
  constexpr auto in = Expression::input;
  const auto apply = [](const Expression& function, const Expression& x) {
    return function.substitute({&x, 1});
  };
  const auto peeking = [&](size_t sum, size_t peephole) {
    return apply(op.gate, with_peepholes ? in(sum) + in(peephole)*in(0) : in(sum));
  };
  const auto blend = [&](const Expression& sum) {
    const Expression kept = apply(op.gate, in(1));
    return (1 - kept) * apply(op.candidate, sum) + kept * in(0);
  };
  Expression first = in(0);
  Expression second = apply(op.candidate, in(0));
  if (op.has_memory()) {
    Expression admitted = peeking(1, 4);
    Expression kept = peeking(2, 5);
    if (op.cell == Cell::lstm_coupled) kept = 1 - admitted;
    if (op.cell == Cell::lstm_fco) admitted = 1 - kept;
    first = clipped(kept * in(0) + admitted * apply(op.candidate, in(3)), op.memory_clip);
    second = peeking(1, 2) * apply(op.output, in(0));
  } else if (op.cell == Cell::gru) {
    first = apply(op.gate, in(1)) * in(0);
    second = blend(in(2));
  } else if (op.cell == Cell::gru_reset_after) {
    second = blend(in(4) + apply(op.gate, in(3)) * in(2));
  }
  const std::optional<TileProgram> one = compile_on_floats(first);
  const std::optional<TileProgram> two = compile_on_floats(second);
  const std::optional<TileProgram> peek = compile_on_floats(in(0) + in(1) * in(2));
  if (!one || !two || !peek) return std::nullopt;
  const auto activations = [](const Recurrence& cell) {
    return to_string(cell.gate) + to_string(cell.candidate) + to_string(cell.output);
  };
  const bool is_usual = activations(op) == activations({}) && !with_peepholes &&
                        op.cell != Cell::lstm_coupled && op.cell != Cell::lstm_fco;
  return CellPrograms{*one, *two, *peek, is_usual};
}

}  // namespace whimbrel::cpu
