#include "classes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include <nlohmann/json.hpp>

#include "print.h"

namespace whimbrel::cli {
namespace {

bool is_utf8_text(const std::string& text) {
  try {
    return !Json(text).dump().empty() && text.find('\0') == std::string::npos;
  } catch (const Json::type_error&) {
    return false;
  }
}

std::vector<std::string> lines_of(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

// Softmax, unless the model has done it.
std::vector<double> probabilities(std::vector<double> scores) {
  const auto [least, most] = std::ranges::minmax(scores);
  const auto total = [&] { return std::accumulate(scores.begin(), scores.end(), 0.0); };
  constexpr double half_precision_slack = 0.01;
  if (least >= 0 && std::abs(total() - 1) < half_precision_slack) return scores;
  for (double& score : scores) score = std::exp(score - most);
  const double sum = total();
  if (!std::isfinite(sum)) fail("the model's scores are not finite");
  for (double& score : scores) score /= sum;
  return scores;
}

}  // namespace

Labels::Labels(std::string file, const std::string& text, int offset)
    : file_(std::move(file)), offset_(offset) {
  if (!is_utf8_text(text)) fail("{}: the labels are not UTF-8 text; save them as UTF-8", file_);
  lines_ = lines_of(text);
  if (lines_.empty()) fail("{}: the file has no labels", file_);
}

void Labels::check(int64_t classes) const {
  const int64_t excess = std::ssize(lines_) - classes;
  if (lines_.empty() || excess == offset_) return;
  if (excess == 0)
    fail("{} has a label for each of {} classes: drop --label-offset", file_, classes);
  fail("{} has {} labels, but the model has {} classes. If the {}, add --label-offset {}", file_,
       lines_.size(), classes,
       excess < 0 ? "first classes have no label" : "file's last lines are the classes", excess);
}

std::string Labels::name(int64_t index) const {
  const int64_t line = index + offset_;
  return line >= 0 && line < std::ssize(lines_) ? lines_[line] : fmt::format("class {}", index);
}

int64_t class_count(const Tensor& scores) {
  if (!is_float(scores.dtype()) || scores.rank() == 0 || scores.shape().product(2) != 1) return 0;
  const int64_t count = scores.shape()[scores.rank() == 1 ? 0 : 1];
  return count > 1 ? count : 0;
}

std::vector<std::vector<RankedClass>> rank_classes(const Tensor& scores, int64_t top,
                                                   bool are_probabilities) {
  const int64_t count = class_count(scores);
  std::vector<std::vector<RankedClass>> batch;
  for (int64_t start = 0; start < scores.size(); start += count) {
    std::vector<double> row(count);
    for (int64_t i = 0; i < count; ++i) row[i] = scores.number_at(start + i);
    std::vector<RankedClass>& ranked = batch.emplace_back();
    for (const double probability : are_probabilities ? row : probabilities(row)) {
      ranked.push_back({std::ssize(ranked), probability});
    }
    std::ranges::stable_sort(ranked, std::greater(), &RankedClass::probability);
    ranked.resize(std::min(top, count));
  }
  return batch;
}

}  // namespace whimbrel::cli
