#include "whimbrel/read.h"

#include <array>
#include <string_view>

#include "core/check.h"
#include "core/file.h"
#include "core/pages.h"
#include "formats/onnx/import.h"
#include "formats/tflite/import.h"
#include "formats/whim/whim.h"

namespace whimbrel {
namespace {

struct Magic {
  size_t offset;
  std::string_view magic;
  std::string_view description;
  ErrorCode code = ErrorCode::invalid;
};

constexpr auto foreign_files = std::to_array<Magic>({
    {0, "\xFF\xD8\xFF", "a JPEG picture"},
    {0, "\x89PNG", "a PNG picture"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "version https://git-lfs", "a Git LFS pointer (`git lfs pull` fetches the real file)"},
    {0, "PK\x03\x04", "a zip archive, as PyTorch and Keras checkpoints are"},
    {0, "\x1F\x8B", "a gzip archive"},
    {0, "<", "an HTML or XML page"},
    {4, "ORTM", "a model in ONNX Runtime's own format", ErrorCode::unsupported},
    {0, "GGUF", "a GGUF model", ErrorCode::unsupported},
});

// ONNX has no magic bytes and may begin like another format, so those only explain a failure.
onnx::ModelProto parse(std::span<const std::byte> contents) {
  require(!contents.empty(), "expected a model, but the file is empty");
  const std::string_view bytes(reinterpret_cast<const char*>(contents.data()), contents.size());
  try {
    return onnx::parse_model(bytes);
  } catch (const Error&) {
    for (const auto& [offset, magic, description, code] : foreign_files) {
      if (offset < bytes.size() && bytes.substr(offset).starts_with(magic)) {
        fail(code, "expected an ONNX or TFLite model, but this is {}", description);
      }
    }
    throw;
  }
}

void refuse_signature(std::string_view signature) {
  require(signature.empty(), "there is no signature \"{}\": only TFLite models have any",
          signature);
}

}  // namespace

Graph read(const std::filesystem::path& path, std::string_view signature,
           std::span<const Op> operators) {
  const PassingWeights passing;
  const MappedFile file(path);
  const auto import = [&] {
    if (tflite::is_model(file.bytes())) return tflite::import_model(file.bytes(), &file, signature);
    refuse_signature(signature);
    if (whim::is_whim(file.bytes())) return whim::read(whim::File::map(path), operators);
    onnx::TensorReader tensors(file, path);
    return onnx::import_model(parse(file.bytes()), tensors);
  };
  Graph graph = within([&] { return path.string(); }, import);
  graph.set_source(path.string());
  return graph;
}

Graph read(std::span<const std::byte> contents, std::string_view signature,
           std::span<const Op> operators) {
  const PassingWeights passing;
  if (tflite::is_model(contents)) return tflite::import_model(contents, nullptr, signature);
  refuse_signature(signature);
  if (whim::is_whim(contents)) return whim::read(whim::File::copy(contents), operators);
  onnx::TensorReader tensors;
  return onnx::import_model(parse(contents), tensors);
}

}  // namespace whimbrel
