#include "boxes.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <stb_easy_font.h>

#include "whimbrel/chain.h"
#include "whimbrel/executor.h"

namespace whimbrel::cli {
namespace {

using Colour = std::array<uint8_t, 3>;

// Light enough for black letters.
constexpr std::array<Colour, 6> palette{{{255, 214, 10},
                                         {86, 204, 242},
                                         {111, 227, 128},
                                         {255, 140, 190},
                                         {255, 159, 67},
                                         {190, 170, 255}}};

class Canvas {
 public:
  explicit Canvas(Tensor picture) : picture_(std::move(picture)) {}

  void draw(const Detection& detection, const std::string& label) {
    const auto [left, top, right, bottom] = detection.box;
    const Colour& colour = palette[static_cast<uint64_t>(detection.label) % palette.size()];
    const float line = 2 * scale_;
    fill(left, top, right, top + line, colour);
    fill(left, bottom - line, right, bottom, colour);
    fill(left, top, left + line, bottom, colour);
    fill(right - line, top, right, bottom, colour);
    caption(fmt::format("{:.40} {:.0f}%", label, 100 * detection.score), left, top, colour);
  }

  const Tensor& picture() const { return picture_; }

 private:
  void fill(float left, float top, float right, float bottom, const Colour& colour) {
    const auto pixel = [&](float position, size_t axis) {
      return std::clamp<int64_t>(std::lround(position), 0, picture_.shape()[axis]);
    };
    for (int64_t y = pixel(top, 0); y < pixel(bottom, 0); ++y) {
      for (int64_t x = pixel(left, 1); x < pixel(right, 1); ++x) {
        std::ranges::copy(colour, picture_.data<uint8_t>() + 3 * (y * picture_.shape()[1] + x));
      }
    }
  }

  // Above the box, if there is room. The font has only ASCII, and is made of rectangles.
  void caption(std::string text, float left, float top, const Colour& colour) {
    std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    const float height = 13 * scale_;
    top = std::max(top - height, 0.0F);
    const auto width = static_cast<float>(stb_easy_font_width(text.data()) + 4);
    fill(left, top, left + width * scale_, top + height, colour);

    struct Vertex {
      float x, y, z, colour;
    };
    std::vector<std::array<Vertex, 4>> strokes(16 * text.size());
    strokes.resize(stb_easy_font_print(2, 3, text.data(), nullptr, strokes.data(),
                                       static_cast<int>(std::span(strokes).size_bytes())));
    for (const auto& stroke : strokes) {
      fill(left + stroke[0].x * scale_, top + stroke[0].y * scale_, left + stroke[2].x * scale_,
           top + stroke[2].y * scale_, {});
    }
  }

  Tensor picture_;
  float scale_ = std::ceil(static_cast<float>(picture_.shape()[0] + picture_.shape()[1]) / 1000);
};

}  // namespace

Tensor draw_boxes(const Tensor& file, std::span<const Detection> detections, const Labels& labels) {
  Canvas canvas(Executor(parse_chain("vision.decode"))(file));
  for (const Detection& detection : std::views::reverse(detections)) {
    canvas.draw(detection, labels.name(detection.label));
  }
  return Executor(parse_chain("encode_png 1"))(canvas.picture());
}

}  // namespace whimbrel::cli
