#include "tools/measures.h"

#include <algorithm>
#include <cmath>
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

double flips_when_magnified(const std::vector<float>& expected, const std::vector<float>& actual,
                            int64_t best) {
  double flips = 0;
  for (const float factor : {magnified, -magnified}) {
    const auto moved = [&](size_t c) { return expected[c] + factor * (actual[c] - expected[c]); };
    size_t c = 0;
    while (c < expected.size() && !(moved(c) > moved(best))) ++c;
    flips += c < expected.size();
  }
  return flips / (2 * magnified);
}

double log_odds(double score) {
  const double chance = std::clamp(score, 1e-4, 1 - 1e-4);
  return std::log(chance / (1 - chance));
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
    const std::vector<int64_t> best = best_of(a, top);
    count_ranking(best, best_of(b, top), tally);
    tally.at_risk += flips_when_magnified(a, b, best[0]);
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
