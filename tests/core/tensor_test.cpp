#include "whimbrel/tensor.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include <gmock/gmock.h>

#include "support/tensors.h"
#include "whimbrel/datum.h"

namespace whimbrel {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

template <class Half>
double decoded(int bits) {
  return static_cast<double>(std::bit_cast<Half>(static_cast<uint16_t>(bits)));
}

template <class Half>
class HalfFloat : public testing::Test {};
using HalfTypes = testing::Types<Float16, BFloat16>;
TYPED_TEST_SUITE(HalfFloat, HalfTypes);

TYPED_TEST(HalfFloat, EveryValueSurvivesARoundTrip) {
  for (int bits = 0; bits <= 0xffff; ++bits) {
    const double value = decoded<TypeParam>(bits);
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(static_cast<double>(TypeParam(value))));
    } else {
      ASSERT_EQ(TypeParam(value).bits, bits);
    }
  }
}

TYPED_TEST(HalfFloat, RoundsToNearestWithTiesToEven) {
  for (int bits = 0; std::isfinite(decoded<TypeParam>(bits + 1)); ++bits) {
    const double tie = (decoded<TypeParam>(bits) + decoded<TypeParam>(bits + 1)) / 2;
    ASSERT_EQ(TypeParam(tie).bits, bits + bits % 2);
    ASSERT_EQ(TypeParam(-tie).bits, 0x8000 + bits + bits % 2);
    ASSERT_EQ(TypeParam(std::nextafter(tie, 0.0)).bits, bits);
    ASSERT_EQ(TypeParam(std::nextafter(tie, 2 * tie)).bits, bits + 1);
  }
}

TEST(Float16, HasTheValuesOfBinary16) {
  EXPECT_EQ(Float16(1).bits, 0x3c00);
  EXPECT_EQ(Float16(std::ldexp(1, -24)).bits, 1);
  EXPECT_EQ(Float16(65519).bits, 0x7bff);
  EXPECT_EQ(Float16(65520).bits, 0x7c00);
  EXPECT_EQ(Float16(-1e300).bits, 0xfc00);
}

TEST(BFloat16, IsTheUpperHalfOfAFloat) {
  for (uint32_t bits = 0; bits <= 0x7f80; ++bits) {
    ASSERT_EQ(decoded<BFloat16>(bits), std::bit_cast<float>(bits << 16));
  }
}

TEST(Tensor, CopiesShareElementsAndClonesDoNot) {
  Tensor original = Tensor::of<int32_t>({2, 2}, {1, 2, 3, 4});
  const Tensor flat = original.reshaped({4});
  const Tensor clone = original.clone();
  original.data<int32_t>()[0] = 9;
  EXPECT_THAT(flat.values<int32_t>(), ElementsAre(9, 2, 3, 4));
  EXPECT_THAT(clone.values<int32_t>(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(Tensor::scalar<std::string>("word").clone().values<std::string>()[0], "word");
}

TEST(Tensor, RefusesShapesThatCannotExist) {
  const auto making = [](const Extents& shape) {
    return error_of([&] { Tensor::zeros(DType::f32, shape); });
  };
  EXPECT_THAT(making({2, -1}), HasSubstr("negative"));
  EXPECT_THAT(making({1 << 20, 1 << 20}), HasSubstr("tensor_bytes="));
  EXPECT_THAT(making({0, INT64_MAX, INT64_MAX}), HasSubstr("tensor_bytes="));
  EXPECT_EQ(making({0, 3}), "no error");
  EXPECT_THAT(error_of([] { Extents::filled(9, 1); }), HasSubstr("at most 8 axes"));
  EXPECT_THAT(error_of([] { Tensor::of<float>({3}, {1, 2}); }), HasSubstr("needs 3 values"));
}

TEST(Tensor, RefusesAccessOutsideItsMemory) {
  const Tensor tensor = Tensor::zeros(DType::f32, {2, 3});
  EXPECT_THAT(error_of([&] { tensor.data<double>(); }), HasSubstr("f32[2,3]"));
  EXPECT_THAT(error_of([&] { tensor.number_at(6); }), HasSubstr("no element 6"));
  EXPECT_THAT(error_of([&] { tensor.integer_at(0); }), HasSubstr("integer"));
  EXPECT_THAT(error_of([&] { tensor.reshaped({7}); }), HasSubstr("cannot reshape"));
  EXPECT_THAT(error_of([&] { Tensor(DType::f32, {6}, tensor.buffer(), 4).size(); }),
              HasSubstr("buffer has 24"));
  EXPECT_THAT(error_of([&] { Tensor(DType::f32, {1}, tensor.buffer(), SIZE_MAX).size(); }),
              HasSubstr("buffer has 24"));
  EXPECT_THAT(error_of([] { Tensor().bytes(); }), HasSubstr("no tensor"));
  EXPECT_THAT(error_of([] { Tensor::borrow(DType::f32, {1}, nullptr); }), HasSubstr("null"));
  EXPECT_THAT(error_of([&] { Tensor::borrow(DType::f32, {1}, tensor.bytes().data() + 1); }),
              HasSubstr("not aligned"));
  EXPECT_THAT(error_of([&] { Datum(tensor).sequence(); }), HasSubstr("found a tensor"));
}

}  // namespace
}  // namespace whimbrel
