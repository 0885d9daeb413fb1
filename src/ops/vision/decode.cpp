#include <string_view>

#include "ops/file_input.h"
#include "ops/vision/codecs.h"
#include "ops/vision/framing.h"
#include "whimbrel/ops/vision_codecs.h"

namespace whimbrel::vision {
namespace {

struct Codec {
  Header (*header)(File);
  Part (*decode)(File, const Request&);
};

Codec codec_of(File file) {
  const std::string_view start = as_text(file).substr(0, 12);
  if (start.starts_with("\xff\xd8\xff")) return {jpeg_header, decode_jpeg};
  if (start.starts_with("\x89PNG")) return {png_header, decode_png};
  if (start.starts_with("RIFF") && start.ends_with("WEBP")) return {webp_header, decode_webp};
  if (start.starts_with("BM")) return {bmp_header, decode_bmp};
  refuse_foreign(start, "a JPEG, PNG, WebP or BMP picture");
}

// A file, seen as the upright picture.
class Picture {
 public:
  Picture(const Datum& bytes, bool upright)
      : file_(bytes.tensor().values<uint8_t>()),
        codec_(codec_of(file_)),
        header_(codec_.header(file_)) {
    check_size(header_.size.height, header_.size.width);
    if (!upright) header_.orientation = {};
  }

  Size size() const { return header_.orientation.upright(header_.size); }

  Part decode(const Request& request) const {
    const Orientation& orientation = header_.orientation;
    Part part =
        codec_.decode(file_, {orientation.to_stored(request.box, header_.size), request.reduction});
    if (orientation.is_upright()) return part;
    const Source stored = source_of(part.pixels);
    const int64_t step = part.reduction;
    const Box box = orientation.to_upright(
        {part.top, part.left, stored.height * step, stored.width * step}, header_.size);
    Tensor pixels(DType::u8, {box.height / step, box.width / step, 3});
    orientation.apply(stored, target_of(pixels));
    return {pixels, box.top, box.left, step};
  }

 private:
  File file_;
  Codec codec_;
  Header header_;
};

}  // namespace

Source checked_source(const Op& encoder, const Tensor& picture) {
  const Descriptor descriptor{Type::of(picture)};
  const Descriptor* const inputs[] = {&descriptor};
  encoder.infer(Inputs(inputs));
  return source_of(picture);
}

Type Decode::infer(const Inputs& in) {
  require_file(in[0]);
  return {DType::u8, {Dim::unknown(), Dim::unknown(), 3}};
}

std::vector<Datum> Decode::compute(std::span<const Datum> in) const {
  const Picture picture(in[0], upright);
  return {picture.decode({{0, 0, picture.size().height, picture.size().width}}).pixels};
}

std::vector<Type> DecodePart::infer(const Inputs& in) const {
  require(reader.is<Reframe>(), "the reader must be a Reframe");
  check_reframe(*reader.as<Reframe>(), 3);
  return {Decode::infer(in), {DType::i64, {placement_length}}};
}

std::vector<Datum> DecodePart::compute(std::span<const Datum> in) const {
  const Picture picture(in[0], upright);
  const Size size = picture.size();
  const Framing framing(*reader.as<Reframe>(), size);
  const int64_t reduction = scaled ? framing.greatest_reduction() : 1;
  const Part part = picture.decode({framing.needed(reduction), reduction});
  return {part.pixels,
          Tensor::of<int64_t>({size.height, size.width, part.top, part.left, part.reduction})};
}

Type PictureSize::infer(const Inputs& in) {
  Decode::infer(in);
  return {DType::i64, {2}};
}

std::vector<Datum> PictureSize::compute(std::span<const Datum> in) const {
  const Size size = Picture(in[0], upright).size();
  return {Tensor::of<int64_t>({size.height, size.width})};
}

}  // namespace whimbrel::vision
