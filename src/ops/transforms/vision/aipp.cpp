// Ascend's AIPP converts a YUV picture to RGB, and gives (pixel - mean - min) * var_reci for each
// channel. Decoding, resizing and cropping come before it, and only decide the picture's size.

#include "ops/transforms/aipp.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/strides.h"
#include "core/text.h"
#include "ops/vision/yuv.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel {
namespace {

using namespace vision;

constexpr int64_t max_side = 4096;

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> reason, Args&&... args) {
  fail(ErrorCode::unsupported, "AIPP cannot express the chain: {}",
       fmt::format(reason, std::forward<Args>(args)...));
}

// One channel of the result: colour * scale + shift.
struct Channel {
  size_t colour;
  double scale = 1;
  double shift = 0;

  void then(double factor, double offset) {
    scale *= factor;
    shift = shift * factor + offset;
  }
};

class Aipp {
 public:
  explicit Aipp(std::span<const Op> transforms) {
    const bool is_encoded = transforms[0].is<Decode>() || transforms[0].is<FromYuv>();
    if (const auto* frame = transforms[0].as<FromYuv>()) frame_ = *frame;
    if (frame_.format != YuvFormat::nv12 && frame_.format != YuvFormat::nv21) {
      refuse("its frames are not NV12 or NV21");
    }
    Graph graph;
    Value value =
        graph.add_input("input", is_encoded ? transforms[0].takes()[0]
                                            : Type{DType::u8, {Dim::unknown(), Dim::unknown(), 3}});
    for (const Op& op : transforms) {
      const bool is_first = !value.producer();
      const bool sets_size =
          (is_first && is_encoded) || op.is<Resize>() || op.is<CenterCrop>() || op.is<Crop>();
      if (!sets_size) fold(op);
      if (sets_size && is_planar_) refuse("{} comes after the channels are moved", op.name());
      value = Builder(graph, std::string(op.name())).add(op, {value});
      if (sets_size) size_ = {value.shape()[0], value.shape()[1]};
    }
  }

  std::string text() {
    entries_ = {
        {"aipp_mode", "static"}, {"input_format", "YUV420SP_U8"}, {"related_input_rank", "0"}};
    describe_size();
    describe_colours();
    for (size_t i = 0; i < channels_.size(); ++i) describe_channel(i);
    return "aipp_op {\n" +
           join(entries_, "",
                [](const auto& entry) {
                  return fmt::format("    {} : {}\n", entry.first, entry.second);
                }) +
           "}\n";
  }

 private:
  void fold(const Op& op) {
    const auto* rescale = op.as<Rescale>();
    const auto* normalize = op.as<Normalize>();
    const auto* convert = op.as<ConvertColor>();
    const auto* cast = op.as<Cast>();
    const auto has_three = [](Color color) { return color == Color::rgb || color == Color::bgr; };
    if (convert != nullptr && has_three(convert->source) && has_three(convert->target)) {
      if (convert->source != convert->target) std::swap(channels_[0], channels_[2]);
    } else if (rescale != nullptr) {
      for (Channel& channel : channels_) channel.then(rescale->scale, rescale->shift);
    } else if (op.is<ToTensor>()) {
      for (Channel& channel : channels_) channel.then(1.0 / 255, 0);
    } else if (normalize != nullptr) {
      for (size_t i = 0; i < channels_.size(); ++i) {
        const double stddev = normalize->stddev[i % normalize->stddev.size()];
        channels_[i].then(1 / stddev, -normalize->mean[i % normalize->mean.size()] / stddev);
      }
    } else if (!op.is<HwcToChw>() && (cast == nullptr || cast->to != DType::f32)) {
      refuse("it has no counterpart of {}", op.name());
    }
    is_planar_ = is_planar_ || op.is<HwcToChw>() || op.is<ToTensor>();
  }

  // The picture lies in a buffer whose sides are aligned, and that padding is cropped away.
  void describe_size() {
    if (!size_.is_static() || size_.rank() == 0)
      refuse("it does not resize or crop to a fixed size");
    const int64_t height = size_[0].value();
    const int64_t width = size_[1].value();
    if (std::max(height, width) > max_side) refuse("a side is longer than {}", max_side);
    set("src_image_size_h", round_up(height, 2));
    set("src_image_size_w", round_up(width, 16));
    const bool is_padded = height % 2 != 0 || width % 16 != 0;
    set("crop", is_padded);
    if (!is_padded) return;
    set("load_start_pos_h", 0);
    set("load_start_pos_w", 0);
    set("crop_size_h", height);
    set("crop_size_w", width);
  }

  void describe_colours() {
    const std::array to_rgb = yuv_to_rgb(frame_);
    for (size_t row = 0; row < 3; ++row) {
      for (size_t column = 0; column < 3; ++column) {
        set(fmt::format("matrix_r{}c{}", row, column),
            std::lround(256 * to_rgb[channels_[row].colour][column]));
      }
    }
    set("csc_switch", true);
    set("rbuv_swap_switch", frame_.format == YuvFormat::nv21);
    set("input_bias_0", frame_.range == YuvRange::full ? 0 : 16);
    set("input_bias_1", 128);
    set("input_bias_2", 128);
  }

  // The mean is a whole number, and `min` carries the rest.
  void describe_channel(size_t index) {
    const Channel& channel = channels_[index];
    const double offset = std::round(-channel.shift / channel.scale * 1e6) / 1e6;
    if (std::isnan(offset) || offset < 0 || offset > 2 * 255) {
      refuse("channel {} would need the mean {}, outside 0 to 510", index, offset);
    }
    const auto magnitude = static_cast<double>(Float16(std::abs(channel.scale)));
    if (magnitude == 0 || std::isinf(magnitude)) {
      refuse("the factor {} of channel {} is no half-precision number", channel.scale, index);
    }
    const int mean = std::min(static_cast<int>(offset), 255);
    set(fmt::format("mean_chn_{}", index), mean);
    set(fmt::format("min_chn_{}", index), fmt::format("{:.6f}", std::abs(offset - mean)));
    set(fmt::format("var_reci_chn_{}", index), fmt::format("{:.9f}", channel.scale));
  }

  void set(const std::string& key, const auto& value) { entries_[key] = fmt::format("{}", value); }

  FromYuv frame_{.range = YuvRange::full};  // as a JPEG is decoded
  Shape size_;
  bool is_planar_ = false;
  std::array<Channel, 3> channels_{{{0}, {1}, {2}}};
  std::map<std::string, std::string> entries_;
};

}  // namespace

std::string aipp_config_of(std::span<const Op> transforms) { return Aipp(transforms).text(); }

}  // namespace whimbrel
