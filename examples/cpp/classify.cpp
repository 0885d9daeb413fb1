// Prints the three likeliest classes of a picture.
//
//   classify resnet50.onnx imagenet photo.jpg

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <iterator>

#include <whimbrel/whimbrel.h>

namespace wb = whimbrel;

namespace {

wb::Tensor read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path);
  return wb::Tensor::of(std::vector<uint8_t>(std::istreambuf_iterator(file), {}));
}

void classify(const char* model_file, const char* chain, const char* picture) {
  wb::Graph graph = wb::read(model_file);
  graph.prepend(graph.inputs().front().name(), wb::parse_chain(chain));
  graph.append({}, {wb::Softmax{}, wb::transforms::TopK{3}});
  const wb::Model model = wb::compile(std::move(graph));

  const wb::Outputs best = model.run({{model.inputs()[0].name, read_file(picture)}});
  for (int64_t i = 0; i < best["scores"].size(); ++i) {
    std::printf("%5.1f%%  class %" PRId64 "\n", 100 * best["scores"].number_at(i),
                best["labels"].integer_at(i));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: classify MODEL CHAIN PICTURE\n", stderr);
    return 2;
  }
  try {
    classify(argv[1], argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "classify: %s\n", error.what());
    return 1;
  }
}
