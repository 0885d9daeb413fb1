#include "ops/vision/picture.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel::vision {

Type ToTensor::infer(const Inputs& in) {
  check_picture(in[0]);
  const Shape& shape = in[0].shape;
  return {DType::f32, {shape[2], shape[0], shape[1]}};
}

Value ToTensor::decompose(Builder& builder, std::span<const Value> in) {
  const Value planes = builder.add(Transpose{{2, 0, 1}}, {builder.add(Cast{DType::f32}, {in[0]})});
  return builder.add(Div{}, {planes, builder.scalar(255, DType::f32)});
}

}  // namespace whimbrel::vision
