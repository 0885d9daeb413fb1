#include "whimbrel/dim.h"

#include <array>
#include <optional>
#include <random>

#include <gmock/gmock.h>

#include "support/tensors.h"
#include "whimbrel/type.h"

namespace whimbrel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A random expression, and its value for one choice of the symbols.
struct Sample {
  Dim dim;
  int64_t value;
};

class Sampler {
 public:
  explicit Sampler(uint32_t seed) : engine_(seed) {
    for (int64_t& value : symbols_) value = between(0, 1) == 0 ? between(0, 2) : between(0, 12);
  }

  Sample sample(int depth) {
    if (depth == 0) return leaf();
    const Sample a = sample(depth - 1);
    const Sample b = sample(static_cast<int>(between(0, depth - 1)));
    return combine(a, b).value_or(a);
  }

  Dim substituted(const Dim& dim) const {
    return dim.substitute([&](const std::string& name) { return symbols_.at(name[0] - 'a'); });
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(engine_);
  }

  Sample leaf() {
    const int64_t symbol = between(0, 2);
    const int64_t constant = between(-4, 6);
    if (between(0, 2) == 0) return {constant, constant};
    return {Dim::symbol({static_cast<char>('a' + symbol)}), symbols_.at(symbol)};
  }

  std::optional<Sample> combine(const Sample& a, const Sample& b) {
    const int64_t x = a.value;
    const int64_t y = b.value;
    const int64_t quotient = y == 0 ? 0 : x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
    switch (between(0, 7)) {
      case 0: return Sample{a.dim + b.dim, x + y};
      case 1: return Sample{a.dim - b.dim, x - y};
      case 2: return Sample{a.dim * b.dim, x * y};
      case 3: return Sample{min(a.dim, b.dim), std::min(x, y)};
      case 4: return Sample{max(a.dim, b.dim), std::max(x, y)};
      case 5: return y == 0 ? std::nullopt : std::optional(Sample{a.dim / b.dim, quotient});
      case 6: return y == 0 ? std::nullopt : std::optional(Sample{a.dim % b.dim, x - quotient * y});
      default:
        if (x < 0 || y < 0 || (x != y && x != 1 && y != 1)) return std::nullopt;
        return Sample{broadcast(a.dim, b.dim), x == 1 ? y : x};
    }
  }

  std::mt19937 engine_;
  std::array<int64_t, 3> symbols_{};
};

constexpr uint32_t sample_count = 10000;

TEST(Dim, SubstitutionAgreesWithDirectEvaluation) {
  uint32_t symbolic = 0;
  for (uint32_t seed = 0; seed < sample_count; ++seed) {
    Sampler sampler(seed);
    const auto [dim, value] = sampler.sample(1 + static_cast<int>(seed % 4));
    if (dim.is_unknown()) continue;
    symbolic += dim.is_constant() ? 0 : 1;
    ASSERT_EQ(to_string(sampler.substituted(dim)), std::to_string(value))
        << to_string(dim) << ", seed " << seed;
  }
  EXPECT_GT(symbolic, sample_count / 2);
}

TEST(Dim, ClaimsAreSound) {
  for (uint32_t seed = 0; seed < sample_count; ++seed) {
    Sampler sampler(seed);
    const Sample a = sampler.sample(static_cast<int>(seed % 4));
    const Sample b = sampler.sample(static_cast<int>(seed % 3));
    SCOPED_TRACE(to_string(a.dim) + " and " + to_string(b.dim));
    ASSERT_TRUE(!a.dim.is_non_negative() || a.value >= 0);
    ASSERT_TRUE(!(a.dim - b.dim).is_non_negative() || a.value >= b.value);
    ASSERT_TRUE(a.dim != b.dim || a.value == b.value);
    ASSERT_TRUE(may_equal(a.dim, b.dim) || a.value != b.value);
  }
}

TEST(Dim, EqualExpressionsAreRecognised) {
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(a * b * 12 / (b * 4), a * 3);
  EXPECT_EQ((a * 2 + 5) / 2, a + 2);
  EXPECT_EQ(min(a, b), min(b, a));
  EXPECT_EQ(broadcast(broadcast(a, b), a), broadcast(b, a));
  EXPECT_EQ(broadcast(min(a, 512), a), a);
  EXPECT_FALSE(may_equal(a, a + 1));
  EXPECT_NE(Dim::symbol("a+b"), a + b);
  EXPECT_EQ(to_string(a * 2 + 1), "2*a+1");
  EXPECT_THAT(min(b, a / 2).symbols(), ElementsAre("a", "b"));
}

TEST(Dim, WhatCannotBeKnownIsUnknown) {
  const Dim a = Dim::symbol("a");
  EXPECT_TRUE((Dim(INT64_MAX) + 1).is_unknown());
  EXPECT_TRUE((a * INT64_MAX * 2).is_unknown());
  EXPECT_TRUE((Dim(INT64_MIN) / -1).is_unknown());
  EXPECT_TRUE((a / 0).is_unknown());
  EXPECT_NE(Dim::unknown(), Dim::unknown());
  EXPECT_TRUE(may_equal(Dim::unknown(), 3));
  EXPECT_THAT(test::error_of([&] { a.value(); }), HasSubstr("a is not known"));

  Dim growing = a + Dim::symbol("b") + 1;
  for (int i = 0; i < 100; ++i) growing = growing * growing;
  EXPECT_TRUE(growing.is_unknown());
}

TEST(Shape, BroadcastsAndMerges) {
  const Dim n = Dim::symbol("n");
  EXPECT_EQ(to_string(broadcast(Shape{n, 1, 3}, Shape{4, 1})), "[n,4,3]");
  EXPECT_EQ(to_string(broadcast(Shape{0}, Shape{1})), "[0]");
  EXPECT_EQ(to_string(either({n, 2}, {n, 3})), "[n,?]");
  EXPECT_EQ(to_string(either({n, 2}, {n})), "[...]");
  EXPECT_THAT(test::error_of([] { broadcast(Shape{2, 3}, Shape{2}); }), HasSubstr("[2,3] and [2]"));
}

}  // namespace
}  // namespace whimbrel
