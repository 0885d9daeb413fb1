// Operators that are not built in, but that real files use.

#include <array>
#include <cmath>

// Only numbers that are stored as text would need the locale, and FlatBuffers' library with it.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include "formats/tflite/products.h"
#include "whimbrel/ops/detection_post_process.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::tflite {
namespace {

// Options as a FlexBuffer map, in a copy that is aligned and ends in a zero.
class NamedOptions {
 public:
  explicit NamedOptions(Bytes stored) : size_(stored.size()), bytes_(size_ + 1) {
    std::ranges::copy(stored, reinterpret_cast<std::byte*>(bytes_.data()));
    std::vector<uint8_t> visited;
    require(flexbuffers::VerifyBuffer(bytes_.data(), size_, &visited) && root().IsMap(),
            "its options are damaged");
  }

  flexbuffers::Reference find(const char* name) const { return root().AsMap()[name]; }
  flexbuffers::Reference required(const char* name) const {
    const flexbuffers::Reference found = find(name);
    require(!found.IsNull(), "the option \"{}\" is missing", name);
    return found;
  }
  int64_t integer(const char* name) const { return whole(required(name), name); }
  bool flag(const char* name) const { return whole(find(name), name) != 0; }
  double number(const char* name) const { return required(name).AsFloat(); }
  std::string text(const char* name) const { return required(name).AsString().str(); }

  // Of a list with an entry for each axis, those of depth, height and width.
  std::vector<int64_t> spatial(const char* name) const {
    const auto entries = [&](const auto& list) {
      const auto at = [&](size_t i) { return whole(list[i], name); };
      require(list.size() == 5 && at(0) == 1 && at(4) == 1,
              "the option \"{}\" must have five entries, and begin and end with 1", name);
      return std::vector<int64_t>{at(1), at(2), at(3)};
    };
    const flexbuffers::Reference list = required(name);
    return list.IsTypedVector() ? entries(list.AsTypedVector()) : entries(list.AsVector());
  }

 private:
  // FlexBuffers would cast any float to an integer.
  static int64_t whole(const flexbuffers::Reference& option, const char* name) {
    require(!option.IsFloat() || std::abs(option.AsDouble()) <= INT32_MAX,
            "the option \"{}\" is out of range", name);
    return option.AsInt64();
  }

  flexbuffers::Reference root() const { return flexbuffers::GetRoot(bytes_.data(), size_); }

  size_t size_;
  std::vector<uint8_t> bytes_;
};

template <Pooling Kind>
Results pool_3d(Translation& t) {
  const NamedOptions options(t.custom_options());
  if (options.text("data_format") != "NDHWC") refuse("a layout other than NDHWC");
  const std::string padding = options.text("padding");
  require(padding == "SAME" || padding == "VALID", "\"{}\" is not a kind of padding", padding);
  const Pool op{.pooling = Kind,
                .kernel = options.spatial("ksize"),
                .strides = options.spatial("strides"),
                .padding = padding == "SAME" ? Padding::same_upper : Padding::as_given,
                .layout = Layout::channels_last};
  return t.compute(op, {t.operand_like_output()});
}

// MediaPipe's. Its options are three 32-bit numbers: 1 for SAME or 2 for VALID, and the strides.
Results transpose_conv_with_bias(Translation& t) {
  std::array<int32_t, 3> options{};
  const Bytes stored = t.custom_options();
  require(stored.size() >= sizeof options, "its options are damaged");
  std::memcpy(options.data(), stored.data(), sizeof options);
  const auto [padding, stride_w, stride_h] = options;
  require(padding == 1 || padding == 2, "{} is not a kind of padding", padding);
  ConvTranspose op{.strides = {stride_h, stride_w},
                   .padding = padding == 1 ? Padding::same_upper : Padding::as_given,
                   .layout = Layout::channels_last};
  // Several sizes of output have the same padding, and only the declaration tells them apart.
  const auto has_fixed_size = [](const Shape& shape) {
    return shape.rank() == 4 && shape[1].is_constant() && shape[2].is_constant();
  };
  const Shape declared = input_type_of(t.output_tensor(), "output").shape;
  if (has_fixed_size(t.input(0).shape()) && has_fixed_size(declared)) {
    op.output_shape = {declared[1].value(), declared[2].value()};
    op.padding = Padding::same_upper;
  }
  return add_product(t, op,
                     {.data = t.operand(0), .weights = rearranged(t, t.operand(1), {3, 0, 1, 2})});
}

Results detect(Translation& t) {
  const NamedOptions options(t.custom_options());
  DetectionPostProcess op{.classes = options.integer("num_classes"),
                          .max_detections = options.integer("max_detections"),
                          .classes_per_detection = options.integer("max_classes_per_detection"),
                          .per_class = options.flag("use_regular_nms"),
                          .score_threshold = options.number("nms_score_threshold"),
                          .overlap_threshold = options.number("nms_iou_threshold"),
                          .scales = {options.number("y_scale"), options.number("x_scale"),
                                     options.number("h_scale"), options.number("w_scale")}};
  if (op.per_class && !options.find("detections_per_class").IsNull()) {
    op.detections_per_class = options.integer("detections_per_class");
  }
  Value scores = t.input(1);
  if (const std::optional<Quantization> quantization = t.operand(1).quantization) {
    if (quantization->is_per_tensor()) {
      op.score_scale = quantization->scales[0];
      op.score_zero_point = quantization->zero_points[0];
    } else {
      scores = t.real_input(1);
    }
  }
  return t.builder().add_node(op, {t.real_input(0), scores, t.real_input(2)});
}

constexpr auto translators = std::to_array<Translator>({
    {"AveragePool3D", pool_3d<Pooling::average>},
    {"Convolution2DTransposeBias", transpose_conv_with_bias},
    {"MaxPool3D", pool_3d<Pooling::max>},
    {"TFLite_Detection_PostProcess", detect},
});

}  // namespace

std::span<const Translator> custom_translators() { return translators; }

}  // namespace whimbrel::tflite
