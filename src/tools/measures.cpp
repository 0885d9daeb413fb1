#include "tools/measures.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

namespace whimbrel::tools {
namespace {

// A choice changes only near a tie, so few samples show how often that happens. An error this many
// times as large, in either direction, changes that many times as many.
constexpr float magnified = 4;
constexpr size_t top = 5;

bool are_comparable(const Tensor& expected, const Tensor& actual) {
  if (expected.shape() != actual.shape() || expected.dtype() != actual.dtype()) return false;
  return expected.dtype() != DType::f32 ||
         std::ranges::equal(expected.values<float>(), actual.values<float>(),
                            [](float a, float b) { return std::isfinite(b) || !std::isfinite(a); });
}

Tally all_lost(int64_t count) {
  const auto answers = static_cast<double>(std::max<int64_t>(count, 1));
  return {.answers = answers, .lost = answers, .at_risk = answers, .squared_distance = 1};
}

// A mask's -inf is the same in both, and counts as no error.
double finite(float number) { return std::isfinite(number) ? number : 0; }

int64_t class_count(const Tensor& scores) {
  return scores.rank() == 0 ? 1 : std::max<int64_t>(scores.shape()[class_axis(scores.shape())], 1);
}

void gather_scores(const Tensor& scores, int64_t position, std::vector<float>& row) {
  const int64_t classes = class_count(scores);
  const int64_t inner = scores.shape().product(class_axis(scores.shape()) + 1);
  const float* first = scores.data<float>() + position / inner * classes * inner + position % inner;
  row.resize(classes);
  for (int64_t c = 0; c < classes; ++c)
    row[c] = std::isnan(first[c * inner]) ? -INFINITY : first[c * inner];
}

std::vector<int64_t> best_of(const std::vector<float>& row, size_t count) {
  std::vector<int64_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::min(count, order.size());
  std::partial_sort(order.begin(), end, order.end(), [&](int64_t a, int64_t b) {
    return row[a] > row[b] || (row[a] == row[b] && a < b);
  });
  return {order.begin(), end};
}

void count_ranking(std::span<const int64_t> expected, std::span<const int64_t> actual,
                   Tally& tally) {
  const auto is_kept = [&](int64_t label) { return std::ranges::count(actual, label) > 0; };
  tally.answers += 1;
  tally.lost += expected[0] != actual[0];
  tally.second += is_kept(expected[0]);
  tally.third += static_cast<double>(std::ranges::count_if(expected, is_kept)) / expected.size();
}

double log_odds(double score) {
  const double chance = std::clamp(score, 1e-4, 1 - 1e-4);
  return std::log(chance / (1 - chance));
}

// Whether an error flips one close choice is mostly luck, which would mislead the search. So this
// is the chance that normal errors, as large as those between the first of the `leaders` and the
// others, put one of them ahead.
double chance_of_flip(const std::vector<float>& expected, const std::vector<float>& actual,
                      std::span<const int64_t> leaders) {
  const bool are_probabilities = std::ranges::all_of(expected, is_probability);
  const auto lead = [&](const std::vector<float>& row, int64_t rival) -> double {
    return are_probabilities ? log_odds(row[leaders[0]]) - log_odds(row[rival])
                             : row[leaders[0]] - row[rival];
  };
  std::vector<double> gaps;
  double errors = 0;
  for (const int64_t rival : leaders.subspan(1)) {
    if (!std::isfinite(lead(expected, rival))) continue;
    gaps.push_back(lead(expected, rival));
    errors += std::abs(lead(actual, rival) - gaps.back());
  }
  if (errors == 0) return 0;
  const double width = magnified * std::sqrt(std::numbers::pi) * errors / gaps.size();
  double kept = 1;
  for (const double gap : gaps) kept *= 1 - std::erfc(gap / width) / 2;
  return (1 - kept) / magnified;
}

double overlap_of(const Box& a, const Box& b) {
  if (a.low == b.low && a.high == b.high) return 1;  // a box may be clipped to no area
  double shared = 1;
  for (const size_t i : {0, 1})
    shared *= std::max(std::min(a.high[i], b.high[i]) - std::max(a.low[i], b.low[i]), 0.0F);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  answers += other.answers;
  lost += other.lost;
  at_risk += other.at_risk;
  squared_distance += other.squared_distance;
  samples += other.samples;
  second += other.second;
  third += other.third;
  return *this;
}

size_t class_axis(const Extents& shape) {
  size_t last = std::max<size_t>(shape.size(), 1) - 1;
  while (last > 0 && shape[last] == 1) --last;
  return last == 3 && shape[1] < shape[3] ? 1 : last;
}

std::vector<int64_t> best_classes(const Tensor& scores) {
  std::vector<int64_t> best(scores.size() / class_count(scores));
  std::vector<float> row;
  for (int64_t position = 0; position < std::ssize(best); ++position) {
    gather_scores(scores, position, row);
    best[position] = best_of(row, 1)[0];
  }
  return best;
}

double squared_distance(const Tensor& expected, const Tensor& actual) {
  if (!are_comparable(expected, actual)) return 1;
  const std::span<const float> a = expected.values<float>();
  const std::span<const float> b = actual.values<float>();
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    error += std::pow(finite(a[i]) - finite(b[i]), 2);
    norm += std::pow(finite(a[i]), 2);
  }
  return error == 0 ? 0 : std::min(error / norm, 1.0);
}

Tally tally_classes(const Tensor& expected, const Tensor& actual) {
  const int64_t positions = expected.size() / class_count(expected);
  if (!are_comparable(expected, actual)) return all_lost(positions);
  Tally tally{.squared_distance = squared_distance(expected, actual)};
  std::vector<float> a;
  std::vector<float> b;
  for (int64_t position = 0; position < positions; ++position) {
    gather_scores(expected, position, a);
    gather_scores(actual, position, b);
    std::vector<int64_t> leaders = best_of(a, top);
    const std::vector<int64_t> given = best_of(b, top);
    count_ranking(leaders, given, tally);
    if (std::ranges::count(leaders, given[0]) == 0) leaders.push_back(given[0]);
    tally.at_risk += chance_of_flip(a, b, leaders);
  }
  return tally;
}

Tally tally_ranked(const Tensor& expected, const Tensor& actual) {
  const int64_t length = expected.rank() == 0 ? 1 : std::max<int64_t>(expected.shape().back(), 1);
  if (!are_comparable(expected, actual)) return all_lost(expected.size() / length);
  Tally tally;
  const size_t count = std::min<size_t>(length, top);
  for (int64_t first = 0; first < expected.size(); first += length) {
    count_ranking(expected.values<int64_t>().subspan(first, count),
                  actual.values<int64_t>().subspan(first, count), tally);
  }
  tally.at_risk = tally.lost;
  return tally;
}

Tally tally_decisions(const Tensor& expected, const Tensor& actual, double threshold) {
  if (!are_comparable(expected, actual)) return all_lost(expected.size());
  Tally tally{.answers = static_cast<double>(expected.size())};
  if (expected.dtype() != DType::f32) {
    for (int64_t i = 0; i < expected.size(); ++i) {
      tally.lost += expected.dtype() == DType::string
                        ? expected.data<std::string>()[i] != actual.data<std::string>()[i]
                        : expected.integer_at(i) != actual.integer_at(i);
    }
    tally.at_risk = tally.lost;
    tally.squared_distance = 1 - tally.agreement();
    return tally;
  }
  for (int64_t i = 0; i < expected.size(); ++i) {
    const float a = expected.data<float>()[i];
    const float b = actual.data<float>()[i];
    tally.lost += (a >= threshold) != (b >= threshold);
    tally.at_risk += std::abs(a - threshold) < magnified * std::abs(b - a) ? 0.5 / magnified : 0;
  }
  tally.squared_distance = squared_distance(expected, actual);
  return tally;
}

Tally tally_embeddings(const Tensor& expected, const Tensor& actual) {
  const int64_t positions = expected.size() / class_count(expected);
  if (!are_comparable(expected, actual)) return all_lost(positions);
  Tally tally{.answers = static_cast<double>(positions),
              .squared_distance = squared_distance(expected, actual)};
  std::vector<float> a;
  std::vector<float> b;
  const auto dot = [](const std::vector<float>& x, const std::vector<float>& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0, std::plus(),
                              [](float u, float v) { return finite(u) * finite(v); });
  };
  for (int64_t position = 0; position < positions; ++position) {
    gather_scores(expected, position, a);
    gather_scores(actual, position, b);
    const double norms = std::sqrt(dot(a, a) * dot(b, b));
    if (a != b) tally.lost += norms > 0 ? std::max(1 - dot(a, b) / norms, 0.0) : 1;
  }
  tally.at_risk = tally.lost;
  return tally;
}

Tally tally_values(const Tensor& expected, const Tensor& actual) {
  if (!are_comparable(expected, actual)) return all_lost(1);
  double low = 0;
  double high = 0;
  double worst = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double number = finite(expected.data<float>()[i]);
    low = std::min(low, number);
    high = std::max(high, number);
    worst = std::max(worst, std::abs(number - finite(actual.data<float>()[i])));
  }
  const double lost = worst == 0 ? 0 : std::min(worst / (high - low), 1.0);
  return {.answers = 1,
          .lost = lost,
          .at_risk = lost,
          .squared_distance = squared_distance(expected, actual)};
}

// The best expected box takes the one that overlaps it most, and so on down. Agreement is then the
// F1 score: a box without a partner loses half an answer.
Tally tally_boxes(std::vector<Detection> expected, std::vector<Detection> actual, double overlap) {
  // A box that crosses the threshold says little of how far the others moved.
  constexpr double distance_of_unmatched = 0.05;
  // Other pictures may have doubtful boxes where these have only clear ones. If scores spread over
  // five units of log odds, a move of one takes a fifth of the boxes across the threshold.
  constexpr double risk_of_moving = 0.5 / 5;
  Tally tally{.answers = static_cast<double>(expected.size() + actual.size()) / 2};
  double distance = 0;
  std::ranges::stable_sort(expected, std::greater(), &Detection::score);
  for (const Detection& wanted : expected) {
    const auto closeness = [&](const Detection& other) -> double {
      return other.label == wanted.label ? overlap_of(wanted.box, other.box) : -1;
    };
    const auto best = std::ranges::max_element(actual, {}, closeness);
    if (best == actual.end() || !(closeness(*best) >= overlap)) {
      tally.second += 1;
      continue;
    }
    distance += std::min(std::abs(best->score - wanted.score) + (1 - closeness(*best)) / 4,
                         4 * distance_of_unmatched);
    tally.at_risk += risk_of_moving * std::abs(log_odds(best->score) - log_odds(wanted.score));
    actual.erase(best);
  }
  tally.third = static_cast<double>(actual.size());
  tally.lost = (tally.second + tally.third) / 2;
  tally.at_risk += tally.lost;
  distance += 2 * tally.lost * distance_of_unmatched;
  tally.squared_distance = distance == 0 ? 0 : std::pow(distance / tally.answers, 2);
  return tally;
}

}  // namespace whimbrel::tools
