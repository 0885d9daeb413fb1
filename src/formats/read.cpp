#include "whimbrel/read.h"

#include <array>
#include <string_view>

#include "core/check.h"
#include "core/file.h"
#include "formats/onnx/import.h"

namespace whimbrel {
namespace {

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view description;
  ErrorCode code = ErrorCode::invalid;
};

constexpr auto foreign_files = std::to_array<Signature>({
    {0, "\xFF\xD8\xFF", "a JPEG picture"},
    {0, "\x89PNG", "a PNG picture"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "version https://git-lfs", "a Git LFS pointer (`git lfs pull` fetches the real file)"},
    {0, "PK\x03\x04", "a zip archive, as PyTorch and Keras checkpoints are"},
    {0, "\x1F\x8B", "a gzip archive"},
    {0, "<", "an HTML or XML page"},
    {4, "TFL3", "a TFLite model", ErrorCode::unsupported},
    {4, "ORTM", "a model in ONNX Runtime's own format", ErrorCode::unsupported},
    {0, "GGUF", "a GGUF model", ErrorCode::unsupported},
});

// ONNX has no signature and may begin like another format, so signatures only explain a failure.
onnx::ModelProto parse(std::span<const std::byte> contents) {
  require(!contents.empty(), "expected an ONNX model, but the file is empty");
  const std::string_view bytes(reinterpret_cast<const char*>(contents.data()), contents.size());
  try {
    return onnx::parse_model(bytes);
  } catch (const Error&) {
    for (const auto& [offset, magic, description, code] : foreign_files) {
      if (offset < bytes.size() && bytes.substr(offset).starts_with(magic)) {
        fail(code, "expected an ONNX model, but this is {}", description);
      }
    }
    throw;
  }
}

}  // namespace

Graph read(const std::filesystem::path& path) {
  const MappedFile file(path);
  return within([&] { return path.string(); },
                [&] {
                  onnx::TensorReader tensors(file, path);
                  Graph graph = onnx::import_model(parse(file.bytes()), tensors);
                  graph.set_source(path.string());
                  return graph;
                });
}

Graph read(std::span<const std::byte> contents) {
  onnx::TensorReader tensors;
  return onnx::import_model(parse(contents), tensors);
}

}  // namespace whimbrel
