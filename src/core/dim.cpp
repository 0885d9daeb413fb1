// A symbolic Dim is a polynomial with integer coefficients over atoms. An atom is a symbol, or a
// function that polynomials cannot express. Terms and factors are sorted by a key that spells them
// out, so equal expressions have equal keys.

#include "whimbrel/dim.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "core/dim_steps.h"
#include "core/text.h"

namespace whimbrel {
namespace {

enum class Function : uint8_t { symbol, quotient, minimum, broadcast };

struct Atom {
  Function function;
  std::string name;
  std::vector<Dim> arguments;
  std::string key;

  bool operator==(const Atom& other) const { return key == other.key; }
  auto operator<=>(const Atom& other) const { return key <=> other.key; }
};

using Factors = std::vector<Atom>;
using Terms = std::map<Factors, int64_t>;

// Keeps the cost of each operation bounded, whatever a model does with its shapes.
constexpr size_t max_key_length = 1024;

}  // namespace

struct Dim::Form {
  Terms terms;  // none if the Dim is unknown
  std::string key;

  static Terms terms_of(const Dim& dim) {
    if (dim.form_) return dim.form_->terms;
    return dim.value_ == 0 ? Terms{} : Terms{{{}, dim.value_}};
  }

  static std::string key_of(const Dim& dim) {
    return dim.form_ ? dim.form_->key : std::to_string(dim.value_);
  }

  static bool have_one_key(const Dim& a, const Dim& b) {
    return a.form_ && b.form_ && a.form_->key == b.form_->key;
  }

  static const Atom* lone_atom(const Dim& dim, Function function) {
    if (!dim.form_ || dim.form_->terms.size() != 1) return nullptr;
    const auto& [factors, coefficient] = *dim.form_->terms.begin();
    const bool lone = coefficient == 1 && factors.size() == 1 && factors[0].function == function;
    return lone ? factors.data() : nullptr;
  }

  static Dim sum(Terms terms) {
    std::erase_if(terms, [](const auto& term) { return term.second == 0; });
    if (terms.empty()) return 0;
    if (terms.size() == 1 && terms.begin()->first.empty()) return terms.begin()->second;
    std::string key = join(terms, "+", [](const auto& term) {
      return fmt::format("{}*{}", term.second, join(term.first, "*", std::mem_fn(&Atom::key)));
    });
    if (key.size() > max_key_length) return unknown();
    Dim result;
    result.form_ = std::make_shared<const Form>(Form{std::move(terms), std::move(key)});
    return result;
  }

  static Dim atom(Function function, const std::string& name, std::vector<Dim> arguments) {
    // The name's length keeps a symbol that looks like an expression apart from that expression.
    std::string key = fmt::format("{}:{}:{}({})", static_cast<int>(function), name.size(), name,
                                  join(arguments, ",", key_of));
    return sum({{{Atom{function, name, std::move(arguments), std::move(key)}}, 1}});
  }

  static Dim symmetric(Function function, const std::string& name, std::vector<Dim> arguments) {
    std::ranges::sort(arguments, {}, key_of);
    arguments.erase(std::unique(arguments.begin(), arguments.end()), arguments.end());
    return arguments.size() == 1 ? arguments[0] : atom(function, name, std::move(arguments));
  }
};

namespace {

using Form = Dim::Form;

bool accumulate(int64_t& total, int64_t a, int64_t b) {
  int64_t product = 0;
  return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(total, product, &total);
}

Dim add_multiple(const Dim& a, const Dim& b, int64_t multiple) {
  if (a.is_constant() && b.is_constant()) {
    int64_t total = a.value();
    return accumulate(total, b.value(), multiple) ? Dim(total) : Dim::unknown();
  }
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (b == 0) return a;
  if (a == 0 && multiple == 1) return b;
  Terms terms = Form::terms_of(a);
  for (const auto& [factors, coefficient] : Form::terms_of(b)) {
    if (!accumulate(terms[factors], coefficient, multiple)) return Dim::unknown();
  }
  return Form::sum(std::move(terms));
}

int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

// Whole multiples of the divisor move out of the quotient, which makes it canonical.
Dim divide_by_constant(const Dim& a, int64_t divisor) {
  Terms whole;
  Terms rest;
  for (const auto& [factors, coefficient] : Form::terms_of(a)) {
    whole[factors] = floor_divide(coefficient, divisor);
    rest[factors] = coefficient % divisor + (coefficient % divisor < 0 ? divisor : 0);
  }
  Dim remainder = Form::sum(std::move(rest));
  if (remainder.is_unknown()) return remainder;
  return Form::sum(std::move(whole)) +
         (remainder.is_constant() ? 0
                                  : Form::atom(Function::quotient, "div", {remainder, divisor}));
}

Dim cancel(const Dim& a, const Dim& b) {
  const Terms divisor = Form::terms_of(b);
  const auto& [common, scale] = *divisor.rbegin();
  if (scale <= 0) return Dim::unknown();
  // Dividing by the last term gives a candidate, which multiplying back confirms.
  Terms terms;
  for (const auto& [factors, coefficient] : Form::terms_of(a)) {
    if (!std::ranges::includes(factors, common)) continue;
    Factors rest;
    std::ranges::set_difference(factors, common, std::back_inserter(rest));
    terms[rest] = coefficient / scale;
  }
  const Dim candidate = Form::sum(std::move(terms));
  return candidate * b == a ? candidate : Dim::unknown();
}

// Whether `cropped` is min(`whole`, a constant above 1), as a table sliced to a length is. The two
// then broadcast only where they are equal.
bool is_cropped_to(const Dim& cropped, const Dim& whole) {
  const Atom* atom = Form::lone_atom(cropped, Function::minimum);
  return atom != nullptr && std::ranges::all_of(atom->arguments, [&](const Dim& argument) {
           return argument == whole || (argument.is_constant() && argument.value() > 1);
         });
}

Dim substitute_atom(const Atom& atom, const std::function<Dim(const std::string&)>& lookup) {
  if (atom.function == Function::symbol) return lookup(atom.name);
  Dim result = atom.arguments[0].substitute(lookup);
  for (size_t i = 1; i < atom.arguments.size(); ++i) {
    const Dim next = atom.arguments[i].substitute(lookup);
    if (atom.function == Function::quotient) result = result / next;
    if (atom.function == Function::minimum) result = min(result, next);
    if (atom.function == Function::broadcast) result = broadcast(result, next);
  }
  return result;
}

std::string show_atom(const Atom& atom) {
  if (atom.function == Function::symbol) return atom.name;
  return fmt::format("{}({})", atom.name, join(atom.arguments, ","));
}

}  // namespace

Dim Dim::symbol(const std::string& name) { return Form::atom(Function::symbol, name, {}); }

Dim Dim::unknown() {
  static const auto nothing = std::make_shared<const Form>(Form{{}, "?"});
  Dim result;
  result.form_ = nothing;
  return result;
}

bool Dim::is_unknown() const { return form_ && form_->terms.empty(); }

bool Dim::is_symbol() const { return Form::lone_atom(*this, Function::symbol) != nullptr; }

bool Dim::is_non_negative() const {
  if (!form_) return value_ >= 0;
  return !is_unknown() && std::ranges::all_of(form_->terms, [](const auto& term) {
    return term.second > 0 && std::ranges::all_of(term.first, [](const Atom& atom) {
             return std::ranges::all_of(atom.arguments, &Dim::is_non_negative);
           });
  });
}

void Dim::refuse_value() const { fail("the extent {} is not known yet", *this); }

std::vector<std::string> Dim::symbols() const {
  std::set<std::string> names;
  substitute([&](const std::string& name) {
    names.insert(name);
    return unknown();
  });
  return {names.begin(), names.end()};
}

Dim Dim::substitute(const std::function<Dim(const std::string&)>& lookup) const {
  if (!form_ || is_unknown()) return *this;
  Dim total = 0;
  for (const auto& [factors, coefficient] : form_->terms) {
    Dim term = coefficient;
    for (const Atom& atom : factors) term = term * substitute_atom(atom, lookup);
    total = total + term;
  }
  return total;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() == b.value();
  return Form::have_one_key(a, b) && !a.is_unknown();
}

bool may_equal(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() == b.value();
  if (a == b) return true;
  const Dim difference = a - b;
  return !difference.is_constant() || difference.value() == 0;
}

Dim operator+(const Dim& a, const Dim& b) { return add_multiple(a, b, 1); }

Dim operator-(const Dim& a, const Dim& b) { return add_multiple(a, b, -1); }

Dim operator*(const Dim& a, const Dim& b) {
  if (b.is_constant()) return add_multiple(0, a, b.value());
  if (a.is_constant()) return add_multiple(0, b, a.value());
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  Terms terms;
  const Terms right_terms = Form::terms_of(b);
  for (const auto& [left, left_coefficient] : Form::terms_of(a)) {
    for (const auto& [right, right_coefficient] : right_terms) {
      Factors factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      if (!accumulate(terms[factors], left_coefficient, right_coefficient)) return Dim::unknown();
    }
  }
  return Form::sum(std::move(terms));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown() || b == 0 || b == INT64_MIN) return Dim::unknown();
  if (!b.is_constant()) return cancel(a, b);
  if (b.value() == 1) return a;
  if (b.value() < 0) return (0 - a) / -b.value();
  return a.is_constant() ? floor_divide(a.value(), b.value()) : divide_by_constant(a, b.value());
}

Dim operator%(const Dim& a, const Dim& b) { return a - a / b * b; }

Dim min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value(), b.value());
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if ((b - a).is_non_negative()) return a;
  if ((a - b).is_non_negative()) return b;
  return Form::symmetric(Function::minimum, "min", {a, b});
}

Dim max(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.value(), b.value());
  return a + b - min(a, b);
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  require(!a.is_constant() || !b.is_constant(), "the extents {} and {} do not broadcast", a, b);
  if (a.is_constant() || is_cropped_to(b, a)) return a;
  if (b.is_constant() || is_cropped_to(a, b)) return b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  std::vector<Dim> arguments;
  for (const Dim& side : {a, b}) {
    const Atom* nested = Form::lone_atom(side, Function::broadcast);
    const std::vector<Dim> parts = nested != nullptr ? nested->arguments : std::vector{side};
    arguments.insert(arguments.end(), parts.begin(), parts.end());
  }
  return Form::symmetric(Function::broadcast, "broadcast", std::move(arguments));
}

std::vector<DimStep> steps_of(const Dim& dim) {
  using Action = DimStep::Action;
  if (dim.is_constant()) return {{Action::constant, dim.value()}};
  if (dim.is_unknown()) return {{Action::unknown}};
  constexpr std::array actions{Action::symbol, Action::divide, Action::minimum, Action::broadcast};
  std::vector<DimStep> steps{{Action::constant}};
  for (const auto& [factors, coefficient] : Form::terms_of(dim)) {
    steps.push_back({Action::constant, coefficient});
    for (const Atom& atom : factors) {
      if (atom.function == Function::symbol) steps.push_back({Action::symbol, 0, atom.name});
      for (size_t i = 0; i < atom.arguments.size(); ++i) {
        std::ranges::copy(steps_of(atom.arguments[i]), std::back_inserter(steps));
        if (i > 0) steps.push_back({actions.at(static_cast<size_t>(atom.function))});
      }
      steps.push_back({Action::multiply});
    }
    steps.push_back({Action::add});
  }
  return steps;
}

Dim dim_from(std::span<const DimStep> steps) {
  using Action = DimStep::Action;
  constexpr std::array<Dim (*)(const Dim&, const Dim&), 5>
      combinations{operator+, operator*, operator/, min, broadcast};
  std::vector<Dim> stack;
  for (const auto& [action, number, name] : steps) {
    if (action == Action::constant) stack.emplace_back(number);
    if (action == Action::symbol) stack.push_back(Dim::symbol(name));
    if (action == Action::unknown) stack.push_back(Dim::unknown());
    if (action < Action::add) continue;
    require(action <= Action::broadcast && stack.size() >= 2, "an extent is malformed");
    const Dim last = stack.back();
    stack.pop_back();
    stack.back() =
        combinations[static_cast<int>(action) - static_cast<int>(Action::add)](stack.back(), last);
  }
  require(stack.size() == 1, "an extent is malformed");
  return stack[0];
}

std::string to_string(const Dim& dim) {
  if (dim.is_constant() || dim.is_unknown()) return Form::key_of(dim);
  std::string text;
  const Terms terms = Form::terms_of(dim);
  for (const auto& [factors, coefficient] :
       std::vector<std::pair<Factors, int64_t>>(terms.rbegin(), terms.rend())) {
    if (!text.empty() && coefficient > 0) text += '+';
    if (factors.empty() || coefficient != 1) text += std::to_string(coefficient);
    if (!factors.empty() && coefficient != 1) text += '*';
    text += join(factors, "*", show_atom);
  }
  return text;
}

}  // namespace whimbrel
