// Transforms from levels to the numbers that a network takes.

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "ops/vision/picture.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/vision_pixels.h"

namespace whimbrel::vision {
namespace {

Value as_f32(Builder& builder, Value x) {
  return x.dtype() == DType::f32 ? x : builder.add(Cast{DType::f32}, {x});
}

bool is_finite(float x) { return std::isfinite(x); }

}  // namespace

Type Rescale::infer(const Inputs& in) const {
  require(is_finite(scale) && is_finite(shift), "the scale {} or the shift {} is not finite", scale,
          shift);
  return {DType::f32, in[0].shape};
}

Value Rescale::decompose(Builder& builder, std::span<const Value> in) const {
  const Value scaled =
      builder.add(Mul{}, {as_f32(builder, in[0]), builder.scalar(scale, DType::f32)});
  return shift == 0 ? scaled : builder.add(Add{}, {scaled, builder.scalar(shift, DType::f32)});
}

Type ToTensor::infer(const Inputs& in) {
  check_pictures(in[0]);
  return {DType::f32, HwcToChw::infer(in).shape};
}

Value ToTensor::decompose(Builder& builder, std::span<const Value> in) {
  const Value planes = builder.add(HwcToChw{}, {as_f32(builder, in[0])});
  return builder.add(Div{}, {planes, builder.scalar(255, DType::f32)});
}

std::vector<Type> Normalize::takes() const {
  return {{channels_last ? DType::u8 : DType::f32, any_picture().shape}};
}

Type Normalize::infer(const Inputs& in) const {
  const Type& type = in[0];
  if (channels_last) {
    require((type.dtype == DType::f32 || type.dtype == DType::u8) && type.rank() >= 3,
            "expected [height,width,channels] as f32 or u8, but found {}", type);
  } else {
    require(type.dtype == DType::f32 && type.rank() >= 3,
            "expected f32[channels,height,width], as ToTensor gives, but found {}", type);
  }
  const Dim& channels = type.shape[type.rank() - (channels_last ? 1 : 3)];
  for (const std::vector<double>* list : {&mean, &stddev}) {
    require(list->size() == 1 || (!list->empty() && may_equal(std::ssize(*list), channels)),
            "{} numbers were given for {} channels", list->size(), channels);
  }
  require(std::ranges::all_of(mean, is_finite), "the mean {} is not finite", join(mean, ","));
  require(std::ranges::all_of(stddev, [](float x) { return std::isnormal(x) && x > 0; }),
          "the standard deviation {} is not positive and finite", join(stddev, ","));
  return {DType::f32, type.shape};
}

Value Normalize::decompose(Builder& builder, std::span<const Value> in) const {
  const auto per_channel = [&](const std::vector<double>& list) {
    const Tensor numbers = Tensor::of<float>({std::ssize(list)}, {list.begin(), list.end()});
    return builder.constant(channels_last ? numbers : numbers.reshaped({numbers.size(), 1, 1}));
  };
  const Value centred = builder.add(Sub{}, {as_f32(builder, in[0]), per_channel(mean)});
  return builder.add(Div{}, {centred, per_channel(stddev)});
}

}  // namespace whimbrel::vision
