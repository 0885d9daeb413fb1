#include "ops/vision/yuv.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/strides.h"

namespace whimbrel::vision {
namespace {

std::string_view name_of(YuvFormat format) {
  return enumerators<YuvFormat>()[static_cast<size_t>(format)];
}

// For a frame that is shaped as OpenCV has it.
Shape implied_size(const FromYuv& op, const Shape& shape) {
  if (op.format == YuvFormat::yuyv) {
    require(shape.rank() == 3 && may_equal(shape[2], 2),
            "without a size, a yuyv frame must be u8[height,width,2], but found u8{}", shape);
    return {shape[0], shape[1]};
  }
  require(shape.rank() == 2 && may_equal(shape[0] % 3, 0),
          "without a size, an {} frame must be u8[height*3/2,width], but found u8{}",
          name_of(op.format), shape);
  return {shape[0] / 3 * 2, shape[1]};
}

Size size_of_frame(const FromYuv& op, const Extents& shape) {
  if (!op.size.empty()) return size_of(op.size);
  return {op.format == YuvFormat::yuyv ? shape[0] : shape[0] / 3 * 2, shape[1]};
}

void set_planes(YuvFrame& frame, const FromYuv& op, const Extents& shape) {
  const auto [height, width] = frame.size;
  const int64_t pairs = ceil_div(width, 2);
  const auto stride_of = [&](int64_t given, int64_t usual, int64_t needed) {
    const int64_t stride = given != 0 ? given : usual;
    require(stride >= needed, "a stride of {} bytes is less than the {} that a row takes", stride,
            needed);
    require(stride <= 4 * max_pixels, "a stride of {} bytes is more than any row takes", stride);
    return stride;
  };
  const int64_t row = op.format == YuvFormat::yuyv ? 4 * pairs : width;
  const int64_t stride = stride_of(op.stride, shape.size() > 1 ? shape.product(1) : row, row);
  const int64_t plane_height = op.plane_height != 0 ? op.plane_height : height;
  require(plane_height >= height, "a plane of {} rows cannot hold {}", plane_height, height);
  const int64_t chroma = stride * plane_height;

  frame.y = {0, stride, 1};
  if (op.format == YuvFormat::yuyv) {
    frame.y.step = 2;
    frame.u = {1, stride, 4};
    frame.v = {3, stride, 4};
    frame.chroma_shift = 0;
  } else if (op.format == YuvFormat::i420) {
    frame.u = frame.v = {chroma, stride_of(op.chroma_stride, ceil_div(stride, 2), pairs), 1};
    frame.v.start += frame.u.stride * ceil_div(plane_height, 2);
  } else {
    frame.u =
        frame.v = {chroma, stride_of(op.chroma_stride, std::max(stride, 2 * pairs), 2 * pairs), 2};
    ++(op.format == YuvFormat::nv12 ? frame.v : frame.u).start;
  }
}

// The last row need not be padded. A longer frame is refused too, since its stride must be another.
void check_length(const YuvFrame& frame, const FromYuv& op, int64_t bytes) {
  const auto [height, width] = frame.size;
  const YuvFrame::Plane& last = frame.u.start > frame.v.start ? frame.u : frame.v;
  const int64_t least = last.at((height - 1) >> frame.chroma_shift, (width - 1) / 2) + 1;
  const int64_t rows = ((std::max(op.plane_height, height) - 1) >> frame.chroma_shift) + 1;
  const int64_t whole = last.at(rows, 0) - (last.step - 1);
  const bool is_described = op.stride != 0 && op.plane_height != 0;
  require(bytes >= least && (bytes <= whole || is_described),
          "a frame of {} that is {} high and {} wide, with a stride of {}, takes {} bytes, but "
          "found {}; `stride` and `plane_height` describe any padding",
          name_of(op.format), height, width, frame.y.stride, whole, bytes);
}

void set_coefficients(YuvFrame& frame, const FromYuv& op) {
  const auto [red, green, blue] = yuv_to_rgb(op);
  const auto fixed = [](double x) {
    return static_cast<int16_t>(std::lround(std::ldexp(x, YuvFrame::coefficient_bits)));
  };
  frame.black = op.range == YuvRange::limited ? 16 : 0;
  frame.y_gain = fixed(red[0]);
  frame.v_to_red = fixed(red[2]);
  frame.u_to_green = fixed(green[1]);
  frame.v_to_green = fixed(green[2]);
  frame.u_to_blue = fixed(blue[1]);
}

}  // namespace

std::array<std::array<double, 3>, 3> yuv_to_rgb(const FromYuv& op) {
  const auto [red, blue] =
      op.matrix == YuvMatrix::bt601 ? std::pair(0.299, 0.114) : std::pair(0.2126, 0.0722);
  const double green = 1 - red - blue;
  const bool is_full = op.range == YuvRange::full;
  const double y = is_full ? 1 : 255.0 / 219;
  const double u = 2 * (1 - blue) * (is_full ? 1 : 255.0 / 224);
  const double v = 2 * (1 - red) * (is_full ? 1 : 255.0 / 224);
  return {{{y, 0, v}, {y, -u * blue / green, -v * red / green}, {y, u, 0}}};
}

YuvFrame::YuvFrame(const FromYuv& op, const Extents& shape) : size(size_of_frame(op, shape)) {
  check_size(size.height, size.width);
  set_planes(*this, op, shape);
  check_length(*this, op, shape.product());
  set_coefficients(*this, op);
}

void YuvFrame::convert(const uint8_t* frame, int64_t row, int64_t column, uint8_t* rgb) const {
  const auto rounded = [](int x, int bits) { return (x + (1 << (bits - 1))) >> bits; };
  const auto times = [&](int x, int k) { return rounded(x * k, coefficient_bits - sum_bits); };
  const int luma = times(std::max(frame[y.at(row, column)] - black, 0), y_gain);
  const int cb = frame[u.at(row >> chroma_shift, column / 2)] - 128;
  const int cr = frame[v.at(row >> chroma_shift, column / 2)] - 128;
  for (const int chroma :
       {times(cr, v_to_red), times(cb, u_to_green) + times(cr, v_to_green), times(cb, u_to_blue)}) {
    *rgb++ = std::clamp(rounded(luma + chroma, sum_bits), 0, 255);
  }
}

std::vector<Type> FromYuv::takes() const {
  const Dim any = Dim::unknown();
  if (!size.empty()) return {{DType::u8, Shape::unranked()}};
  return {{DType::u8, format == YuvFormat::yuyv ? Shape{any, any, 2} : Shape{any, any}}};
}

Type FromYuv::infer(const Inputs& in) const {
  const Shape& shape = in[0].shape;
  require(in[0].dtype == DType::u8, "expected the bytes of a frame, but found {}", in[0]);
  for (const int64_t amount : {stride, chroma_stride, plane_height}) {
    require(amount >= 0 && amount <= max_pixels, "the stride or height {} is not from 0 to {}",
            amount, max_pixels);
  }
  Shape sides{Dim::unknown(), Dim::unknown()};
  if (!size.empty()) {
    sides = {size_of(size).height, size_of(size).width};
  } else if (shape.is_ranked()) {
    sides = implied_size(*this, shape);
  }
  if (shape.is_static()) YuvFrame(*this, shape.extents());
  return {DType::u8, {sides[0], sides[1], 3}};
}

void FromYuv::evaluate(InTensors in, OutTensors out) const {
  const YuvFrame frame(*this, in[0].shape());
  const Target picture = target_of(out[0]);
  for (int64_t y = 0; y < picture.height; ++y) {
    for (int64_t x = 0; x < picture.width; ++x) {
      frame.convert(in[0].data<uint8_t>(), y, x, picture.at(y, x));
    }
  }
}

}  // namespace whimbrel::vision
