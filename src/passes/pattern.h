#pragma once

// Finds shapes of subgraph, written as formulas:
//
//     const Pattern x = Pattern::any();
//     if (const Match match{x * Pattern::of<Sigmoid>({x}), node.output()}) use(match[x]);

#include <memory>
#include <utility>
#include <vector>

#include "whimbrel/op.h"

namespace whimbrel {

/// Describes a value. A pattern that appears twice in another stands for one value.
class Pattern {
 public:
  static Pattern any();
  static Pattern constant();
  /// A constant with one element.
  static Pattern scalar();
  /// A constant with one element, which is this number as nearly as f32 can tell.
  Pattern(double number);

  /// The output of a T with exactly these inputs.
  template <Operator T>
  static Pattern of(std::vector<Pattern> inputs) {
    return {[](const Op& op) { return op.is<T>(); }, std::move(inputs)};
  }

  /// Either of the two. The first is preferred.
  friend Pattern operator|(const Pattern& a, const Pattern& b);

  bool operator==(const Pattern&) const = default;

 private:
  friend class Match;
  struct Term;

  explicit Pattern(Term term);
  Pattern(bool (*is_operator)(const Op&), std::vector<Pattern> inputs);

  std::shared_ptr<const Term> term_;
};

/// Add, Sub, Mul and Div. The operands of a sum or a product match in either order.
Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
/// Three factors, multiplied in any order.
Pattern product(const Pattern& a, const Pattern& b, const Pattern& c);

/// The values that the parts of a pattern stand for.
class Match {
 public:
  /// Matches only if nothing else reads the results of the operators inside the pattern, so that
  /// replacing `root` removes them all.
  Match(const Pattern& pattern, Value root);

  explicit operator bool() const { return !bindings_.empty(); }
  /// No value for a part of an alternative that was not taken.
  Value operator[](const Pattern& part) const;

  /// The attributes of the operator that a part matched.
  template <Operator T>
  const T& op(const Pattern& part) const {
    return *(*this)[part].producer().op().template as<T>();
  }

 private:
  using Binding = std::pair<Pattern, Value>;

  bool solve(std::vector<Binding> goals);
  bool solve_operands(const Pattern::Term& term, Value value, const std::vector<Binding>& rest);
  bool is_self_contained() const;

  std::vector<Binding> bindings_;
};

}  // namespace whimbrel
