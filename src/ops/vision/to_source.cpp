#include "core/check.h"
#include "ops/vision/framing.h"
#include "ops/vision/projection.h"

namespace whimbrel::vision {

std::array<double, 9> to_source(const Op& transform, int64_t height, int64_t width) {
  const Size size{height, width};
  // A border lies in the same place whatever it is made of.
  const Op op = transform.is<Pad>() ? transform.with("mode", std::string("constant")) : transform;
  if (const std::optional<Reframe> reframe = as_reframe(op)) {
    check_reframe(*reframe, Dim::unknown());
    const Framing framing(*reframe, size);
    const Course& x = framing.columns;
    const Course& y = framing.rows;
    return translation(x.begin, y.begin) * Matrix{x.scale(), 0, 0, 0, y.scale(), 0, 0, 0, 1} *
           translation(x.offset, y.offset);
  }
  if (const std::optional<WarpPerspective> warp = as_warp_perspective(op)) {
    return Projection(*warp, size).to_input;
  }
  if (const auto* rotate = op.as<Rotate>()) return Projection(*rotate, size).to_input;
  if (op.is<HorizontalFlip>()) return translation(width, 0) * Matrix{-1, 0, 0, 0, 1, 0, 0, 0, 1};
  if (op.is<VerticalFlip>()) return translation(0, height) * Matrix{1, 0, 0, 0, -1, 0, 0, 0, 1};
  require(!op.is<Patches>() && !op.is<CropAndResize>(),
          "{} makes several pictures, so a position in its output has no one source", op.name());
  return translation(0, 0);
}

}  // namespace whimbrel::vision
