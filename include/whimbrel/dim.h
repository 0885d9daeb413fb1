#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// An integer that may be known only when the inputs are: a constant, an expression over named
/// symbols, or unknown. Symbols stand for extents, so they are never negative.
///
/// Arithmetic keeps expressions in a canonical form. A result that overflows, or that is too
/// intricate to be of use, is unknown.
class Dim {
 public:
  Dim(int64_t value = 0) : value_(value) {}
  static Dim symbol(const std::string& name);
  static Dim unknown();

  bool is_constant() const { return !form_; }
  bool is_unknown() const;
  /// Whether it is a lone symbol, whose name `to_string` gives.
  bool is_symbol() const;
  /// Whether it is provably zero or more.
  bool is_non_negative() const;

  /// The constant. An error if it is not one.
  int64_t value() const {
    if (form_) refuse_value();
    return value_;
  }

  /// The names of the symbols that it depends on, sorted.
  std::vector<std::string> symbols() const;
  /// Replaces each symbol by what `lookup` returns for its name.
  Dim substitute(const std::function<Dim(const std::string&)>& lookup) const;

  struct Form;

 private:
  [[noreturn]] void refuse_value() const;

  int64_t value_ = 0;
  std::shared_ptr<const Form> form_;
};

/// Whether the two are provably equal. Like NaN, an unknown equals nothing.
bool operator==(const Dim& a, const Dim& b);
/// False only if the two provably differ. Checks use this; rewrites use `==`.
bool may_equal(const Dim& a, const Dim& b);

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);
/// Rounds down. Unknown for a divisor of zero, or a symbolic one that does not cancel.
Dim operator/(const Dim& a, const Dim& b);
Dim operator%(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// The extent that NumPy's broadcasting gives. An error if the two provably do not fit.
Dim broadcast(const Dim& a, const Dim& b);

/// "224", "batch", "2*length+1" or "?".
std::string to_string(const Dim& dim);

}  // namespace WHIMBREL_PUBLIC whimbrel
