#include "ops/vision/warp.h"

#include <cmath>

#include "core/check.h"
#include "whimbrel/graph.h"

namespace whimbrel::vision {
namespace {

// `keeps_size` and `gives_size` say what is known of the output before the input's size is.
template <class Operator>
Type infer_warp(const Operator& op, const Type& picture, bool keeps_size, bool gives_size) {
  check_picture(picture);
  const Shape& shape = picture.shape;
  check_fill(op.fill, shape[2]);
  require(op.interpolation == Interpolation::nearest || op.interpolation == Interpolation::bilinear,
          "a warp interpolates with nearest or bilinear only");
  const bool is_known = shape[0].is_constant() && shape[1].is_constant();
  const Size size =
      Projection(op, is_known ? Size{shape[0].value(), shape[1].value()} : Size{1, 1}).output;
  if (keeps_size) return picture;
  if (is_known || gives_size) return picture.with_shape({size.height, size.width, shape[2]});
  return picture.with_shape({Dim::unknown(), Dim::unknown(), shape[2]});
}

template <class Operator>
void evaluate_warp(const Operator& op, const Source& input, const Target& output) {
  const Warp warp(op, {input.height, input.width});
  for (int64_t y = 0; y < output.height; ++y) {
    for (int64_t x = 0; x < output.width; ++x) {
      warp.sample(input, warp.position(y, x), output.at(y, x));
    }
  }
}

}  // namespace

void Warp::set_matrix(const Projection& projection) {
  // From centre to centre, and half a unit further, so that cutting off the rest rounds.
  constexpr double back = 0.5 / one - 0.5;
  Matrix m = translation(back, back) * projection.to_input * translation(0.5, 0.5);
  const bool is_affine = m[6] == 0 && m[7] == 0 && m[8] == 1;
  double largest = 0;
  for (size_t i = 0; i < m.size(); i += 3) {
    largest =
        std::max(largest, std::abs(m[i]) * projection.output.width +
                              std::abs(m[i + 1]) * projection.output.height + std::abs(m[i + 2]));
  }
  const int bits = 49 - std::ilogb(largest);
  for (size_t i = 0; i < m.size(); ++i) matrix[i] = std::llround(std::ldexp(m[i], bits));
  if (is_affine) shift = bits - fraction_bits;
}

void Warp::sample(const Source& input, Position at, uint8_t* pixel) const {
  const auto is_inside = [&](int64_t y, int64_t x) {
    return y >= 0 && y < input.height && x >= 0 && x < input.width;
  };
  const int64_t nearest_y = (at.y + one / 2) >> fraction_bits;
  const int64_t nearest_x = (at.x + one / 2) >> fraction_bits;
  const bool hits = is_inside(nearest_y, nearest_x);
  if (is_nearest || (!hits && !blends_border)) {
    std::copy_n(hits ? input.at(nearest_y, nearest_x) : fill.data(), input.channels, pixel);
    return;
  }

  const auto corner = [&](int64_t down, int64_t right) {
    const int64_t y = (at.y >> fraction_bits) + down;
    const int64_t x = (at.x >> fraction_bits) + right;
    if (blends_border && !is_inside(y, x)) return fill.data();
    return input.at(std::clamp<int64_t>(y, 0, input.height - 1),
                    std::clamp<int64_t>(x, 0, input.width - 1));
  };
  const std::array corners{corner(0, 0), corner(0, 1), corner(1, 0), corner(1, 1)};
  const auto mix = [](int64_t a, int64_t b, int64_t position) {
    return a * one + (b - a) * (position & (one - 1));
  };
  for (int64_t c = 0; c < input.channels; ++c) {
    const int64_t sum =
        mix(mix(corners[0][c], corners[1][c], at.x), mix(corners[2][c], corners[3][c], at.x), at.y);
    pixel[c] = (sum + one * one / 2) >> (2 * fraction_bits);
  }
}

Type Rotate::infer(const Inputs& in) const { return infer_warp(*this, in[0], !expand, false); }

void Rotate::evaluate(InTensors in, OutTensors out) const {
  evaluate_warp(*this, source_of(in[0]), target_of(out[0]));
}

Type WarpPerspective::infer(const Inputs& in) const {
  return infer_warp(*this, in[0], size.empty(), true);
}

void WarpPerspective::evaluate(InTensors in, OutTensors out) const {
  evaluate_warp(*this, source_of(in[0]), target_of(out[0]));
}

Type WarpAffine::infer(const Inputs& in) const { return as_warp_perspective(*this)->infer(in); }

Value WarpAffine::decompose(Builder& builder, std::span<const Value> in) const {
  return builder.add(*as_warp_perspective(*this), {in[0]});
}

Type Perspective::infer(const Inputs& in) const { return as_warp_perspective(*this)->infer(in); }

Value Perspective::decompose(Builder& builder, std::span<const Value> in) const {
  return builder.add(*as_warp_perspective(*this), {in[0]});
}

}  // namespace whimbrel::vision
