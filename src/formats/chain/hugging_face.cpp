#include "formats/chain/hugging_face.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <span>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/file.h"
#include "core/text.h"

namespace whimbrel {
namespace {

using Json = nlohmann::json;

struct Statistics {
  std::array<double, 3> mean, deviation;
};

constexpr Statistics halves{{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
constexpr Statistics imagenet{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
constexpr Statistics openai{{0.48145466, 0.4578275, 0.40821073},
                            {0.26862954, 0.26130258, 0.27577711}};

// In Pillow's numbering.
constexpr int bilinear = 2;
constexpr int bicubic = 3;

// What a class of image processors does where its file is silent.
struct Family {
  std::string_view name;
  int64_t side;
  int resample;
  Statistics statistics;
  bool is_square = true;
  // Whether a "size" of one number stands for both sides, and not for the shorter.
  bool number_is_square = is_square;
  bool crops = false;
  int64_t longest_side = 0;
};

constexpr int64_t usual_crop = 224;

constexpr std::array families{
    Family{"ViT", 224, bilinear, halves},
    Family{"Beit", 224, bicubic, halves},
    Family{.name = "DeiT", .side = 256, .resample = bicubic, .statistics = halves, .crops = true},
    Family{"Siglip", 224, bicubic, halves, true, false},
    Family{"Blip", 384, bicubic, openai},
    Family{"Segformer", 512, bilinear, imagenet},
    Family{"CLIP", 224, bicubic, openai, false, false, true},
    Family{"Bit", 224, bicubic, openai, false, false, true},
    Family{"ConvNext", 384, bicubic, halves, false},
    Family{"MobileNetV1", 256, bilinear, halves, false, false, true},
    Family{"MobileNetV2", 256, bilinear, halves, false, false, true},
    Family{"Detr", 800, bilinear, imagenet, false, false, false, 1333},
};

// It copies and prints no list or object, because a deep one would overflow the stack.
class Config {
 public:
  explicit Config(const Json& json) : json_(json) {}

  std::string chain() const {
    const std::string name = family();
    if (name == "Whisper") return whisper();
    if (name == "Wav2Vec2") return wav2vec2();
    const auto* known = std::ranges::find(families, name, &Family::name);
    if (known == families.end()) {
      fail(ErrorCode::unsupported,
           "the processor \"{}\" is not known, so write a chain. Whisper, Wav2Vec2, {} are", name,
           join(families, ", ", std::mem_fn(&Family::name)));
    }
    return picture(*known);
  }

 private:
  [[noreturn]] static void refuse(const char* key, const Json& value) {
    fail("\"{}\" cannot be {}", key,
         value.is_primitive() ? value.dump() : fmt::format("this {}", value.type_name()));
  }

  bool has(const char* key) const { return json_.contains(key) && !json_[key].is_null(); }

  template <class T>
  T get(const char* key) const {
    require(has(key), "\"{}\" is missing", key);
    const Json& value = json_[key];
    for (const Json& item : value) {  // or the value itself
      if (item.is_number() && std::abs(item.get<double>()) > INT32_MAX) refuse(key, item);
    }
    try {
      return value.get<T>();
    } catch (const Json::type_error&) {
      refuse(key, value);
    }
  }

  template <class T>
  T get(const char* key, T otherwise) const {
    return has(key) ? get<T>(key) : std::move(otherwise);
  }

  // "ViT" for a ViTImageProcessor. The first files did not name their class.
  std::string family() const {
    const auto name = get("image_processor_type", get<std::string>("feature_extractor_type", ""));
    if (name.empty() && has("image_mean")) return "ViT";
    if (name.empty() && has("sampling_rate") && get("feature_size", 0) == 1) return "Wav2Vec2";
    require(!name.empty(), "expected a preprocessor_config.json or a tokenizer.json");
    return name.substr(0, std::min(name.find("ImageProcessor"), name.find("FeatureExtractor")));
  }

  std::string whisper() const {
    for (const auto& [key, value] : {std::pair{"sampling_rate", 16000},
                                     {"n_fft", 400},
                                     {"hop_length", 160},
                                     {"chunk_length", 30}}) {
      if (get(key, value) == value) continue;
      fail(ErrorCode::unsupported, "Whisper's \"{}\" is {}, not {}", key, value, get(key, value));
    }
    return fmt::format("audio.decode | mix_down | resample 16000 | whisper_log_mel bands={}",
                       get("feature_size", 80));
  }

  std::string wav2vec2() const {
    return fmt::format("audio.decode | mix_down | resample {}{}", get("sampling_rate", 16000),
                       get("do_normalize", true) ? " | layer_norm epsilon=1e-7" : "");
  }

  std::string picture(const Family& family) const {
    refuse_other_steps();
    std::string chain = "vision.decode";
    if (get("do_resize", true)) chain += resize(family);
    if (get("do_center_crop", family.crops)) {
      const auto crop = has("crop_size") ? sides("crop_size") : std::vector{usual_crop};
      chain += fmt::format(" | center_crop {} round_down", join(crop, ","));
    }
    constexpr double usual_factor = 1.0 / 255;
    const double factor = get("do_rescale", true) ? get("rescale_factor", usual_factor) : 1;
    chain +=
        factor == usual_factor ? " | to_tensor" : fmt::format(" | rescale {} | hwc_to_chw", factor);
    if (!get("do_normalize", true)) return chain;
    return chain + fmt::format(" | normalize {} {}", numbers("image_mean", family.statistics.mean),
                               numbers("image_std", family.statistics.deviation));
  }

  void refuse_other_steps() const {
    // Those past the first row concern labels, or batches.
    static const std::set<std::string> known{
        "do_resize",        "do_center_crop",         "do_rescale",
        "do_normalize",     "do_convert_rgb",  //
        "do_reduce_labels", "do_convert_annotations", "do_pad"};
    for (const auto& [key, value] : json_.items()) {
      const bool is_step = key.starts_with("do_") || key == "pad_size";
      if (!is_step || known.contains(key) || value.is_null() || value == false) continue;
      fail(ErrorCode::unsupported, "\"{}\" is not supported, so write a chain", key);
    }
  }

  std::string resize(const Family& family) const {
    constexpr std::array filters{"nearest", "", "bilinear", "bicubic", "area"};
    const auto resample = static_cast<size_t>(get("resample", family.resample));
    if (resample >= filters.size() || resample == 1) {
      fail(ErrorCode::unsupported, "the filter {} of \"resample\" is not supported", resample);
    }
    const std::string filter = filters[resample];
    const Json none;
    const Json& given = has("size") ? json_["size"] : none;
    std::vector<int64_t> size = given.is_null() ? std::vector{family.side} : sides("size");
    if (given.is_null() ? family.is_square : given.is_number() && family.number_is_square) {
      size.push_back(size[0]);
    }

    constexpr int64_t least_uncropped = 384;
    if (family.name == "ConvNext" && size.size() == 1 && size[0] < least_uncropped) {
      const double share = get("crop_pct", 0.875);
      if (share < 1e-3) refuse("crop_pct", share);
      const auto wider = static_cast<int64_t>(static_cast<double>(size[0]) / share);
      return fmt::format(" | resize {} {} | center_crop {} round_down", wider, filter, size[0]);
    }
    if (family.name == "ConvNext" && size.size() == 1) size.push_back(size[0]);
    const int64_t longest = given.is_object()  ? Config(given).get<int64_t>("longest_edge", 0)
                            : size.size() == 1 ? get("max_size", family.longest_side)
                                               : 0;
    return fmt::format(" | resize {} {}{}", join(size, ","), filter,
                       longest > 0 ? fmt::format(" transformers max_size={}", longest) : "");
  }

  // One number, or a height and a width.
  std::vector<int64_t> sides(const char* key) const {
    const Json& size = json_[key];
    if (size.is_array()) return get<std::vector<int64_t>>(key);
    if (!size.is_object()) return {get<int64_t>(key)};
    const Config entries(size);
    if (entries.has("shortest_edge")) return {entries.get<int64_t>("shortest_edge")};
    return {entries.get<int64_t>("height"), entries.get<int64_t>("width")};
  }

  std::string numbers(const char* key, std::span<const double> otherwise) const {
    if (!has(key)) return join(otherwise, ",");
    return join(
        json_[key].is_array() ? get<std::vector<double>>(key) : std::vector{get<double>(key)}, ",");
  }

  const Json& json_;
};

}  // namespace

std::optional<std::string> chain_of_preprocessor(const std::string& path) {
  const MappedFile file(path);
  const std::string_view text(reinterpret_cast<const char*>(file.bytes().data()),
                              file.bytes().size());
  // A tokeniser's megabytes are parsed once, by the tokeniser.
  if (text.find("\"pre_tokenizer\"") != text.npos) return std::nullopt;
  try {
    const Json json = Json::parse(text);
    require(json.is_object(), "expected a JSON object");
    return Config(json).chain();
  } catch (const Json::exception& error) {
    fail("the file is not JSON in UTF-8: {}", error.what());
  }
}

}  // namespace whimbrel
