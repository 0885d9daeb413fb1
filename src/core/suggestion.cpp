#include "whimbrel/suggestion.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace whimbrel {
namespace {

// Nobody types a longer name, and the comparison takes quadratic time.
constexpr size_t longest_name = 128;

bool is_alike(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

// The fewest letters to add, drop, change or swap with their neighbours.
size_t slips(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1), last(row), before_last(row);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(before_last, last);
    std::swap(last, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t changed = is_alike(a[i - 1], b[j - 1]) ? 0 : 1;
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + changed});
      if (i > 1 && j > 1 && is_alike(a[i - 1], b[j - 2]) && is_alike(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], before_last[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  if (typed.size() > longest_name) return {};
  size_t fewest = std::min<size_t>(typed.size() / 3, 3) + 1;
  std::string text;
  for (const std::string& name : names) {
    if (name == typed || name.size() > longest_name) continue;
    if (const size_t count = slips(typed, name); count < fewest) {
      fewest = count;
      text = " (did you mean \"" + name + "\"?)";
    }
  }
  return text;
}

}  // namespace whimbrel
