// Losses.

#include <array>

#include "formats/onnx/idioms.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

Value total(Translation& t, Value x) { return t.add(Reduce{Reduction::sum, {}, false}, {x}); }

Value likelihood_loss(Translation& t, Value log_probabilities) {
  const Value x = t.widened(log_probabilities);
  Value classes = as_indices(t, t.input(1));
  Value is_ignored;
  if (const auto* ignored = t.attribute("ignore_index", AttributeProto::Type::integer)) {
    is_ignored = t.add(Equal{}, {classes, t.as_scalar(t.list({ignored->integer}))});
  }
  const auto unless_ignored = [&](Value y) {
    return is_ignored ? t.add(Where{}, {is_ignored, t.scalar(0, y), y}) : y;
  };
  classes = unless_ignored(classes);
  const Value picked =
      t.add(Squeeze{{1}}, {t.add(GatherElements{1}, {x, t.add(Unsqueeze{{1}}, {classes})})});
  const Value weights = t.optional_input(2)
                            ? t.add(Gather{}, {t.widened(t.input(2)), classes})
                            : t.add(Expand{}, {t.scalar(1, x), t.add(ShapeOf{}, {classes})});
  const Value losses = unless_ignored(t.add(Mul{}, {t.add(Neg{}, {picked}), weights}));
  switch (t.choice("reduction", {"mean", "sum", "none"})) {
    case 0: return t.add(Div{}, {total(t, losses), total(t, unless_ignored(weights))});
    case 1: return total(t, losses);
    default: return losses;
  }
}

Results negative_log_likelihood(Translation& t) {
  return t.cast(likelihood_loss(t, t.input(0)), t.input(0).dtype());
}

Results softmax_cross_entropy(Translation& t) {
  const DType dtype = t.input(0).dtype();
  const Value log_probabilities = log_softmax(t, t.widened(t.input(0)), 1);
  return std::vector{t.cast(likelihood_loss(t, log_probabilities), dtype),
                     t.cast(log_probabilities, dtype)};
}

constexpr auto translators = std::to_array<Translator>({
    {"NegativeLogLikelihoodLoss", negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy},
});

}  // namespace

std::span<const Translator> losses_translators() { return translators; }

}  // namespace whimbrel::onnx
