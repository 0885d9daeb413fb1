#include "passes/pattern.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "whimbrel/ops/math.h"

namespace whimbrel {

struct Pattern::Term {
  enum class Kind : uint8_t { any, constant, scalar, operation, choice };

  Kind kind = Kind::any;
  std::optional<double> number{};
  bool (*is_operator)(const Op&) = nullptr;
  std::vector<Pattern> operands{};

  /// Whether the value fits, whatever its operands are.
  bool admits(Value value) const {
    if (!value) return false;
    if (kind == Kind::any || kind == Kind::choice) return true;
    if (kind == Kind::operation) {
      const Node node = value.producer();
      return node && is_operator(node.op()) && node.inputs().size() == operands.size();
    }
    const Tensor& contents = value.constant();
    if (!contents || (kind == Kind::scalar && contents.size() != 1)) return false;
    return !number || std::abs(contents.number_at(0) - *number) <= 1e-6 * std::abs(*number);
  }
};

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}

Pattern::Pattern(double number) : Pattern(Term{Term::Kind::scalar, number}) {}

Pattern::Pattern(bool (*is_operator)(const Op&), std::vector<Pattern> inputs)
    : Pattern(Term{Term::Kind::operation, {}, is_operator, std::move(inputs)}) {}

Pattern Pattern::any() { return Pattern(Term{Term::Kind::any}); }
Pattern Pattern::constant() { return Pattern(Term{Term::Kind::constant}); }
Pattern Pattern::scalar() { return Pattern(Term{Term::Kind::scalar}); }

Pattern operator|(const Pattern& a, const Pattern& b) {
  return Pattern(Pattern::Term{.kind = Pattern::Term::Kind::choice, .operands = {a, b}});
}

Pattern operator+(const Pattern& a, const Pattern& b) {
  return Pattern::of<Add>({a, b}) | Pattern::of<Add>({b, a});
}

Pattern operator*(const Pattern& a, const Pattern& b) {
  return Pattern::of<Mul>({a, b}) | Pattern::of<Mul>({b, a});
}

Pattern operator-(const Pattern& a, const Pattern& b) { return Pattern::of<Sub>({a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return Pattern::of<Div>({a, b}); }

Pattern product(const Pattern& a, const Pattern& b, const Pattern& c) {
  return (a * b * c) | (a * c * b) | (b * c * a);
}

Match::Match(const Pattern& pattern, Value root) { solve({{pattern, root}}); }

Value Match::operator[](const Pattern& part) const {
  const auto found = std::ranges::find(bindings_, part, &Binding::first);
  return found != bindings_.end() ? found->second : Value();
}

// Meets all the goals, the last one first, or leaves the bindings as they were. A choice is tried
// with all that remains to be matched, so a later failure can undo it.
bool Match::solve(std::vector<Binding> goals) {
  if (goals.empty()) return is_self_contained();
  const auto [pattern, value] = goals.back();
  goals.pop_back();
  if (const Value bound = (*this)[pattern]) return bound == value && solve(std::move(goals));
  if (!pattern.term_->admits(value)) return false;

  bindings_.emplace_back(pattern, value);
  if (solve_operands(*pattern.term_, value, goals)) return true;
  bindings_.pop_back();
  return false;
}

bool Match::solve_operands(const Pattern::Term& term, Value value,
                           const std::vector<Binding>& rest) {
  if (term.kind == Pattern::Term::Kind::choice) {
    return std::ranges::any_of(term.operands, [&](const Pattern& alternative) {
      if (!alternative.term_->admits(value)) return false;
      std::vector<Binding> goals = rest;
      goals.emplace_back(alternative, value);
      return solve(std::move(goals));
    });
  }
  std::vector<Binding> goals = rest;
  for (size_t i = 0; i < term.operands.size(); ++i) {
    goals.emplace_back(term.operands[i], value.producer().input(i));
  }
  return solve(std::move(goals));
}

bool Match::is_self_contained() const {
  std::vector<Node> nodes;
  for (const auto& [pattern, value] : bindings_) {
    if (pattern.term_->kind == Pattern::Term::Kind::operation) nodes.push_back(value.producer());
  }
  const auto is_inside = [&](const Use& use) { return std::ranges::count(nodes, use.node) > 0; };
  return std::ranges::all_of(nodes, [&](Node node) {
    const Value result = node.output();
    return result == bindings_[0].second ||
           (!result.is_graph_output() && std::ranges::all_of(result.uses(), is_inside));
  });
}

}  // namespace whimbrel
