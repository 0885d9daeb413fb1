#include "usage.h"

#include <array>
#include <string_view>

namespace whimbrel::cli {
namespace {

// The program's own help shows the first of each command.
constexpr auto examples = std::to_array<std::string_view>({
    "run resnet50.onnx photo.jpg --pre imagenet --labels labels.txt",
    "run ssd_mobilenet.tflite photo.jpg -o results",
    "run mobilenet_v2.tflite photos/ > answers.jsonl",
    "run minilm.onnx --text \"A curlew calls.\" --pre tokenizer.json --post mean_pool",
    "run bert.onnx -i input_ids=ids.npy -i attention_mask=mask.npy -o results",
    "transform \"decode | resize 256 | encode_png\" photo.jpg -o small",
    "transform whisper speech.wav -o features",
    "inspect bert.onnx",
    "inspect resnet50.onnx --dot --optimized | dot -Tsvg > graph.svg",
    "bench bert.onnx --dim sequence=128",
    "bench resnet50.onnx photo.jpg --pre imagenet --threads 1 --json",
    "profile resnet50.onnx --html report.html",
    "compare resnet50.onnx photo.jpg --pre imagenet",
    "compare resnet50.onnx resnet50.whim other_photos/",
    "quantize resnet50.onnx photos/ --pre imagenet -o resnet50.whim",
    "compile resnet50.onnx --pre imagenet --labels labels.txt -o resnet50.whim",
    "devices",
});

}  // namespace

std::string examples_for(const std::string& command) {
  const bool is_overview = command == "whimbrel";
  std::string text = "Examples:";
  std::string_view previous;
  for (const std::string_view example : examples) {
    const std::string_view name = example.substr(0, example.find(' '));
    if (is_overview ? name != previous : name == command) text.append("\n  whimbrel ") += example;
    previous = name;
  }
  if (is_overview) text += "\n\n\"whimbrel COMMAND --help\" has its flags, and more examples.";
  return text;
}

}  // namespace whimbrel::cli
