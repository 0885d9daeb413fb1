// Einsum, as transposes, sums and matrix products. Operands are multiplied from left to right.

#include <algorithm>
#include <array>
#include <functional>
#include <string>

#include "formats/onnx/idioms.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

// One character for each axis: a letter or, for those that "..." stands for, a digit that counts
// from the last of them.
using Labels = std::string;

struct Operand {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Predicate>
Labels filtered(Labels labels, const Predicate& keep) {
  std::erase_if(labels, std::not_fn(keep));
  return labels;
}

Labels broadcast_labels(size_t count) {
  constexpr std::string_view digits = "76543210";
  static_assert(digits.size() == max_rank);
  return Labels(digits.substr(max_rank - count));
}

Labels parse_term(Labels term, size_t broadcast_axes) {
  const size_t dots = term.find("...");
  if (dots != Labels::npos) term.erase(dots, 3);
  for (const char c : term) {
    require((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'),
            "the equation must hold letters, with at most one \"...\" in a term");
  }
  return dots == Labels::npos ? term : term.insert(dots, broadcast_labels(broadcast_axes));
}

Operand parse_operand(const Labels& term, Value value) {
  const int64_t spare = known_rank(value) - std::ssize(parse_term(term, 0));
  Labels labels = parse_term(term, std::max<int64_t>(spare, 0));
  require(labels.size() == value.shape().rank(), "the term \"{}\" does not fit {}", term,
          value.type());
  return {value, std::move(labels)};
}

// Without "->", the result has the broadcast axes and then the letters that appear once, sorted.
Labels parse_result(const std::optional<Labels>& term, Labels all) {
  std::ranges::sort(all);
  const auto appears_once = [&](char c) { return c > '9' && all.find(c) == all.rfind(c); };
  const Labels broadcast = filtered(broadcast_labels(max_rank), std::bind_front(has, all));
  Labels result = parse_term(term.value_or("..." + filtered(all, appears_once)), broadcast.size());
  for (const char label : result) {
    require(has(all, label) && result.find(label) == result.rfind(label),
            "the result's \"{}\" must appear in it once, and in an operand", label);
  }
  return result;
}

std::vector<int64_t> axes_of(const Operand& x, const Labels& labels) {
  std::vector<int64_t> axes;
  for (const char label : labels) axes.push_back(x.labels.find(label));
  return axes;
}

Value arranged(Translation& t, const Operand& x, const Labels& order) {
  return order == x.labels ? x.value : t.add(Transpose{axes_of(x, order)}, {x.value});
}

Value extents_of(Translation& t, const Operand& x, const Labels& labels) {
  return t.add(Gather{}, {t.add(ShapeOf{}, {x.value}), t.list(axes_of(x, labels))});
}

Value size_of(Translation& t, const Operand& x, const Labels& labels) {
  Value size = t.list({1});
  for (const char label : labels) size = t.add(Mul{}, {size, extents_of(t, x, {label})});
  return size;
}

// In a flattened square of side n, the diagonal is every (n + 1)-th element.
Operand take_diagonals(Translation& t, Operand x) {
  for (const char label : Labels(x.labels)) {
    const size_t first = x.labels.find(label);
    const size_t last = x.labels.rfind(label);
    if (first == last) continue;
    require(may_equal(x.value.shape()[first], x.value.shape()[last]),
            "the axes \"{}\" of {} must have one extent", label, x.value.type());
    x.labels[first] = '<';
    x.labels[last] = '>';
    const Labels others = filtered(x.labels, [](char c) { return c != '<' && c != '>'; });
    std::vector<int64_t> perm = axes_between(0, std::ssize(x.labels));
    std::ranges::stable_partition(perm, [&](int64_t axis) { return has(others, x.labels[axis]); });
    const Value squares = t.add(Transpose{perm}, {x.value});
    const Value side = extent_of(t, squares, -1);
    const Value flat =
        viewed_as(t, squares, {t.add(ShapeOf{0, -2}, {squares}), t.add(Mul{}, {side, side})});
    const Value places = t.add(Mul{}, {count_along(t, side), t.add(Add{}, {side, t.list({1})})});
    x = {t.add(Gather{-1}, {flat, places}), others + label};
  }
  return x;
}

Operand sum_all_but(Translation& t, const Operand& x, const Labels& needed) {
  const auto is_needed = std::bind_front(has, needed);
  const std::vector<int64_t> axes = axes_of(x, filtered(x.labels, std::not_fn(is_needed)));
  if (axes.empty()) return x;
  return {t.add(Reduce{Reduction::sum, axes, false}, {x.value}), filtered(x.labels, is_needed)};
}

// An extent of 1 broadcasts even on an axis that is summed over, which MatMul would not do.
void stretch(Translation& t, Operand& x, const Operand& other, const Labels& summed) {
  for (const char label : summed) {
    const size_t axis = x.labels.find(label);
    const Dim extent = x.value.shape()[axis];
    const Dim wanted = other.value.shape()[other.labels.find(label)];
    if (extent == broadcast(extent, wanted) && extent.is_constant() && extent != 1) continue;
    if (extent == wanted) continue;
    const Value ones = t.list(std::vector<int64_t>(x.labels.size() - axis - 1, 1));
    x.value = t.add(Expand{}, {x.value, t.add(Concat{}, {extents_of(t, other, {label}), ones})});
  }
}

Value as_matrices(Translation& t, const Operand& x, const Labels& batch, const Labels& rows,
                  const Labels& columns) {
  return viewed_as(t, arranged(t, x, batch + rows + columns),
                   {extents_of(t, x, batch), size_of(t, x, rows), size_of(t, x, columns)});
}

Operand multiply(Translation& t, Operand a, Operand b, const Labels& needed) {
  a = sum_all_but(t, a, needed + b.labels);
  b = sum_all_but(t, b, needed + a.labels);
  const Labels shared = filtered(a.labels, std::bind_front(has, b.labels));
  const auto is_needed = std::bind_front(has, needed);
  const auto is_own = std::not_fn(std::bind_front(has, shared));
  const Labels batch = filtered(shared, is_needed);
  const Labels summed = filtered(shared, std::not_fn(is_needed));
  const Labels rows = filtered(a.labels, is_own);
  const Labels columns = filtered(b.labels, is_own);
  stretch(t, a, b, summed);
  stretch(t, b, a, summed);
  const Value product = t.add(MatMul{}, {as_matrices(t, a, batch, rows, summed),
                                         as_matrices(t, b, batch, summed, columns)});
  return {viewed_as(t, product,
                    {t.add(ShapeOf{0, -2}, {product}), extents_of(t, a, rows),
                     extents_of(t, b, columns)}),
          batch + rows + columns};
}

Results einsum(Translation& t) {
  Labels equation(t.required("equation", AttributeProto::Type::text).text);
  std::erase(equation, ' ');
  std::optional<Labels> result_term;
  if (const size_t arrow = equation.find("->"); arrow != Labels::npos) {
    result_term = equation.substr(arrow + 2);
    equation.resize(arrow);
  }
  std::vector<Operand> operands;
  Labels all;
  for (size_t start = 0; start <= equation.size();) {
    const size_t end = std::min(equation.find(',', start), equation.size());
    operands.push_back(
        parse_operand(equation.substr(start, end - start), t.input(operands.size())));
    all += operands.back().labels;
    start = end + 1;
  }
  const Labels result = parse_result(result_term, all);

  const auto prepared = [&](const Operand& x) {
    all.erase(0, x.labels.size());
    return take_diagonals(t, {t.widened(x.value), x.labels});
  };
  Operand product = prepared(operands[0]);
  for (const Operand& operand : std::span(operands).subspan(1)) {
    const Operand factor = prepared(operand);
    product = multiply(t, product, factor, result + all);
  }
  return t.cast(arranged(t, sum_all_but(t, product, result), result), operands[0].value.dtype());
}

constexpr auto translators = std::to_array<Translator>({{"Einsum", einsum}});

}  // namespace

std::span<const Translator> einsum_translators() { return translators; }

}  // namespace whimbrel::onnx
