#include <algorithm>

#include "core/check.h"
#include "ops/transforms/geometry.h"
#include "ops/vision/projection.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/vision.h"
#include "whimbrel/ops/vision_tracing.h"

namespace whimbrel {
namespace {

using namespace vision;

bool is_of_vision(const Op& op) { return op.name().starts_with("vision."); }

bool moves_no_pixel(const Op& op) {
  return op.is_elementwise() || op.is<Transpose>() || op.is<Unsqueeze>() || op.is<ConvertColor>() ||
         op.is<GaussianBlur>() || op.is<Rescale>() || op.is<HwcToChw>() || op.is<ToTensor>() ||
         op.is<Normalize>();
}

// The three bytes of a pixel stand for any.
Type picture_after(const Op& transform, int64_t height, int64_t width) {
  const Descriptor picture{{DType::u8, {height, width, 3}}};
  const Descriptor* const inputs[] = {&picture};
  return transform.infer(Inputs(inputs))[0].type;
}

}  // namespace

Type TraceGeometry::infer(const Inputs& in) {
  require(in[0].is_tensor() && in[0].rank() == 1, "expected a geometry, but found {}", in[0]);
  return Geometry::type();
}

std::vector<Datum> TraceGeometry::compute(std::span<const Datum> in) const {
  require(is_of_vision(transform) && transform.traits().min_inputs == 1,
          "boxes cannot be traced back through {}", transform.name());
  const Geometry before = Geometry::of(in[0].tensor());
  const auto height = static_cast<int64_t>(before.size[0]);
  const auto width = static_cast<int64_t>(before.size[1]);
  const Geometry::Matrix source = to_source(transform, height, width);
  const Extents shape = picture_after(transform, height, width).shape.extents();
  const Geometry::Size size{static_cast<double>(shape[0]), static_cast<double>(shape[1])};
  return {Geometry{before.original, size, before.to_original * source}.to_tensor()};
}

Value trace_geometry(Builder& builder, Value prepared) {
  std::vector<Node> steps;
  for (Node node = prepared.producer(); node;
       node = node.input(0) ? node.input(0).producer() : Node()) {
    steps.insert(steps.begin(), node);
  }
  auto step = std::ranges::find_if(steps, is_of_vision, &Node::op);
  if (step == steps.end()) return {};

  Value geometry;
  if (const auto* decode = step->op().as<Decode>()) {
    geometry = builder.add(PictureSize{decode->upright}, {step++->input(0)});
  } else {
    const Value original = step->op().is<FromYuv>() ? step++->output() : step->input(0);
    if (original.dtype() != DType::u8 || original.shape().rank() != 3) return {};
    geometry = builder.add(ShapeOf{0, 2}, {original});
  }
  for (; step != steps.end(); ++step) {
    if (!moves_no_pixel(step->op())) geometry = builder.add(TraceGeometry{step->op()}, {geometry});
  }
  return geometry;
}

}  // namespace whimbrel
