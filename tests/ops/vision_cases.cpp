#include "ops/cases.h"

#ifdef WHIMBREL_VISION

#include "whimbrel/ops/vision.h"

namespace whimbrel::test {
namespace {

using namespace vision;

Tensor picture(Sampler& random, const Extents& shape) { return random(shape, 0, 256, DType::u8); }

void codecs(Cases& cases, Sampler& random) {
  const Datum pixels = picture(random, {40, 70, 3});
  const Datum jpeg = EncodeJpeg{}.compute({&pixels, 1})[0];
  cases = {
      {EncodeJpeg{}, {pixels}},
      {EncodePng{}, {pixels}},
      {Decode{}, {jpeg}},
      {Decode{}, {EncodePng{}.compute({&pixels, 1})[0]}},
      {DecodePart{Reframe{.size = {9}, .window = {4, 4}}, true}, {jpeg}},
      {PictureSize{}, {jpeg}},
  };
}

void filters(Cases& cases, Sampler& random) {
  using enum Interpolation;
  const auto of = [&](const Extents& shape) { return picture(random, shape); };
  // One for each length of filter that has a kernel of its own, and each number of channels.
  for (int64_t step = 0; step < 8; ++step) {
    cases.push_back({Resize(11, 23), {of({9 + 7 * step, 20 + 22 * step, 1 + step % 4})}});
  }
  const Tensor boxes =
      Tensor::of<float>({3, 5}, {2.5F, 3, 40, 20, 0, /**/ -9, -9, 99, 99, 0, /**/ 7, 1, 5, 30, 0});
  const Cases more{
      {Resize(170), {of({200, 260, 3})}},  // enough for several threads
      {Resize(33, 5, bicubic), {of({7, 70, 1})}},
      {Resize(5, 37, bicubic), {of({41, 35, 3})}},  // down first
      {Resize(1, 300), {of({90, 2, 2})}},
      {Resize(3, 19), {of({1, 1, 4})}},
      {Resize(9, 50, nearest), {of({40, 31, 3})}},
      {Resize(9, 7, area, Convention::opencv), {of({40, 31, 3})}},
      {Resize(9, 47, bicubic, Convention::opencv), {of({70, 31, 4})}},
      {Letterbox{.size = {24}, .fill = {1, 2, 3}}, {of({30, 50, 3})}},
      {Crop{1, 2, 5, 6}, {of({6, 8, 3})}},
      {CenterCrop(5), {of({8, 11, 3})}},
      {CenterCrop(9, 4), {of({6, 7, 2})}},
      {vision::Pad{{1, 2, 3, 0}}, {of({6, 7, 3})}},
      {vision::Pad{{2}, PadMode::reflect}, {of({6, 7, 3})}},
      {Reframe{.window = {9, 0, 2, 3}, .fill = {7}}, {of({6, 7, 1})}},  // beside the picture
      {Reframe{.region = {8, 8, 20, 30}, .size = {6, 7}},
       {of({14, 18, 3}), Tensor::of<int64_t>({50, 60, 4, 6, 2})}},
      {CropAndResize{{8, 21}}, {of({33, 45, 3}), boxes}},
      {CropAndResize{{8, 21}, bicubic}, {of({33, 45, 1}), boxes}},
      {CropAndResize{{8}}, {of({33, 45, 3}), random({0, 4})}},
      {GaussianBlur{{5, 9}}, {of({20, 31, 3})}},
      {GaussianBlur{{7}, {2.0}}, {of({1, 3, 1})}},
  };
  cases.insert(cases.end(), more.begin(), more.end());
}

void warps(Cases& cases, Sampler& random) {
  const auto of = [&](const Extents& shape) { return picture(random, shape); };
  cases = {
      {Rotate{30}, {of({20, 90, 3})}},
      {Rotate{90, Interpolation::nearest, true}, {of({7, 4, 1})}},
      {Rotate{-100, Interpolation::bilinear, true, Convention::opencv, {9}}, {of({25, 19, 4})}},
      {WarpAffine{{3, 0.2, -4, 0.1, 2.5, 1}, {40, 100}}, {of({14, 33, 1})}},
      {WarpAffine{{2, 0, 0, 0, 2, 0}, {3, 3}}, {of({1, 1, 3})}},
      {WarpPerspective{{1, 0.1, 0, 0, 1, 2, 0.05, -0.1, 1}}, {of({30, 40, 2})}},
      {Perspective{{0, 0, 30, 0, 30, 20, 0, 20}, {3, 2, 25, 1, 33, 18, -1, 15}}, {of({20, 30, 3})}},
      {WarpPerspective{{1, 0, 0, 0, 1, 0, 0.03, 0, -0.2}}, {of({30, 90, 3})}},  // with a horizon
      {Rotate{5, Interpolation::bilinear}, {of({70, 150, 3})}},
      {HorizontalFlip{}, {of({5, 9, 3})}},
      {VerticalFlip{}, {of({5, 9, 3})}},
      {Patches{{4, 3}}, {of({9, 10, 3})}},
      {Patches{{4}, Remainder::drop}, {of({9, 10, 1})}},
  };
}

void colors(Cases& cases, Sampler& random) {
  using enum Color;
  const auto of = [&](const Extents& shape) { return picture(random, shape); };
  cases = {
      {ConvertColor{bgr}, {of({9, 13, 3})}},
      {ConvertColor{rgba, bgr}, {of({2, 9, 13, 3})}},
      {ConvertColor{rgb, bgra}, {of({1, 1, 4})}},
      {ConvertColor{gray, bgra}, {of({9, 13, 4})}},
      {ConvertColor{gray}, {of({9, 13, 3})}},
      {ConvertColor{bgra, gray}, {of({9, 13, 1})}},
      {FromYuv{}, {of({9, 70})}},
      {FromYuv{YuvFormat::nv21, {5, 67}, 72}, {of({8 * 72 - 4})}},
      {FromYuv{.format = YuvFormat::i420, .matrix = YuvMatrix::bt709}, {of({9, 100})}},
      {FromYuv{.format = YuvFormat::yuyv, .range = YuvRange::full}, {of({3, 66, 2})}},
      {FromYuv{YuvFormat::yuyv}, {of({3, 2, 2})}},
      {ToTensor{}, {of({13, 19, 3})}},
      {ToTensor{}, {of({2, 70, 61, 4})}},
      {ToTensor{}, {of({5, 7, 1})}},
      {HwcToChw{}, {of({13, 19, 3})}},
      {HwcToChw{}, {random({2, 5, 7, 3})}},
      {Rescale{2, -1}, {of({13, 19, 2})}},
      {Normalize{{120, 110, 100}, {50, 60, 70}, true}, {of({13, 19, 3})}},
      {Normalize{{0.4, 0.5, 0.6}, {0.2, 0.3, 0.1}}, {random({2, 3, 5, 7})}},
      {Normalize{{0.5}, {2}}, {random({1, 5, 7})}},
  };
}

}  // namespace

std::vector<Topic> vision_topics() {
  return {{"Codecs", codecs}, {"Filters", filters}, {"Warps", warps}, {"Colors", colors}};
}

}  // namespace whimbrel::test

#else

std::vector<whimbrel::test::Topic> whimbrel::test::vision_topics() { return {}; }

#endif
