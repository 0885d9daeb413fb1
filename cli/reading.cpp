#include "reading.h"

#include <algorithm>

#include "inputs.h"
#include "whimbrel/chain.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/detection_post_process.h"
#include "whimbrel/ops/detections.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cli {
namespace {

constexpr int default_top = 5;

Labels labels_for(const Arguments& arguments, const Graph& graph) {
  if (arguments.labels)
    return {*arguments.labels, read_file(*arguments.labels), arguments.label_offset};
  const auto own = graph.metadata().find(std::string(labels_key));
  return own == graph.metadata().end() ? Labels() : Labels(arguments.model, own->second, 0);
}

bool decodes_pictures(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](Node node) { return node.op().name() == "vision.Decode"; });
}

// Whether the integers can stand for nothing but 0 to 1, as after a softmax or a sigmoid. Their sum
// would not tell: many small probabilities round to 0.
bool spans_probabilities(const Quantization& quantization, DType dtype) {
  const int64_t levels = int64_t{1} << std::min<size_t>(8 * size_of(dtype), 32);
  const int64_t lowest = is_unsigned(dtype) ? 0 : -levels / 2;
  const int64_t zero = quantization.zero_points[0];
  const double most = static_cast<double>(lowest + levels - 1 - zero) * quantization.scales[0];
  // TFLite's 16-bit numbers are symmetric, whatever they stand for.
  return (zero == lowest || dtype == DType::i16) && most > 0.99 && most < 1.001;
}

// Each is then a probability of its own, and they need not add up to 1.
bool is_sigmoid(Value scores) {
  Node last = scores.producer();
  while (last && (last.op().traits().view || last.op().is<Cast>())) last = last.input(0).producer();
  return last && last.op().is<Sigmoid>();
}

Tensor named(const std::vector<Result>& results, std::string_view name, DType dtype) {
  const auto found = std::ranges::find(results, name, &Result::name);
  return found != results.end() && found->tensor.dtype() == dtype ? found->tensor : Tensor();
}

}  // namespace

Reading::Reading(const Arguments& arguments, Graph& graph)
    : arguments_(arguments),
      labels_(labels_for(arguments, graph)),
      takes_pictures_(decodes_pictures(graph)) {
  if (arguments.post) {
    std::vector<Op> transforms = parse_chain(*arguments.post);
    if (arguments.threshold) transforms.emplace_back(transforms::Threshold{*arguments.threshold});
    graph.append(arguments.from, transforms);
  } else if (takes_pictures_) {
    append_detections(graph);
  }
  for (const GraphOutput& output : graph.outputs()) {
    if (is_sigmoid(output.value)) probabilities_.insert(output.name);
  }
  const bool is_raw = std::ranges::none_of(arguments.files, is_encoded) && arguments.texts.empty();
  if (!is_raw || takes_pictures_ || arguments.labels || arguments.top) dequantize_outputs(graph);
}

void Reading::append_detections(Graph& graph) {
  const Node last = graph.outputs().empty() ? Node() : graph.outputs()[0].value.producer();
  const auto* detector = last ? last.op().as<DetectionPostProcess>() : nullptr;
  std::vector<std::string> names;
  for (const size_t position : {0, 2, 1, 3}) {  // boxes, scores, labels and count
    if (detector == nullptr) break;
    const auto output =
        std::ranges::find(graph.outputs(), last.output(position), &GraphOutput::value);
    if (output != graph.outputs().end()) names.push_back(output->name);
  }
  if (names.size() < 4) {
    if (arguments_.threshold) fail("--threshold needs detections: decode them with --post");
    return;
  }
  labels_.check(detector->classes);
  transforms::Threshold threshold;
  threshold.score = arguments_.threshold.value_or(threshold.score);
  graph.append(names, {transforms::DecodeCorners{transforms::BoxFormat::yxyx}, threshold});
}

void Reading::dequantize_outputs(Graph& graph) {
  const std::vector<GraphOutput> outputs(graph.outputs().begin(), graph.outputs().end());
  for (const auto& [name, value, sink] : outputs) {
    const auto quantization = graph.quantizations().find(name);
    const bool is_state = std::ranges::count(graph.states(), name, &State::output) > 0;
    if (is_state || quantization == graph.quantizations().end()) continue;
    if (spans_probabilities(quantization->second, value.dtype())) probabilities_.insert(name);
    graph.append({name}, {Cast{DType::f32}});
  }
}

// Unasked, only a sole output is taken for scores: a picture's, or one that the model has labels
// for.
std::optional<Result> Reading::scores_in(const std::vector<Result>& results) const {
  if (named(results, "scores", DType::f32) && named(results, "labels", DType::i64)) return {};
  const bool is_asked = arguments_.labels || arguments_.top;
  const bool is_classifier = (takes_pictures_ || !labels_.empty()) && results.size() == 1;
  if (!is_asked && (!is_classifier || arguments_.post)) return {};
  for (const Result& result : results) {
    if (class_count(result.tensor) == 0) continue;
    labels_.check(class_count(result.tensor));
    return result;
  }
  if (is_asked) fail("--labels and --top need an output of float scores, [batch,classes]");
  return {};
}

void Reading::interpret(const Item& item, const std::optional<Result>& scores,
                        Answer& answer) const {
  if (scores) {
    answer.classes = rank_classes(scores->tensor, arguments_.top.value_or(default_top),
                                  probabilities_.contains(scores->name));
    return;
  }
  const Tensor boxes = named(answer.results, "boxes", DType::f32);
  const Tensor chosen = named(answer.results, "scores", DType::f32);
  const Tensor labels = named(answer.results, "labels", DType::i64);
  if (!chosen || !labels || chosen.shape() != labels.shape() || chosen.rank() == 0) return;
  if (!boxes) {  // as top_k gives them
    for (int64_t i = 0; i < chosen.size(); ++i) {
      if (i % chosen.shape().back() == 0) answer.classes.emplace_back();
      answer.classes.back().push_back({labels.integer_at(i), chosen.number_at(i)});
    }
  } else if (boxes.shape() == Extents{chosen.size(), 4}) {
    std::vector<Detection>& detections = answer.detections.emplace();
    for (int64_t i = 0; i < chosen.size(); ++i) {
      const float* box = boxes.data<float>() + 4 * i;
      detections.push_back(
          {{box[0], box[1], box[2], box[3]}, chosen.data<float>()[i], labels.integer_at(i)});
    }
    if (!arguments_.output_folder || !takes_pictures_ || !item.file) return;
    answer.results.push_back(
        {"picture", draw_boxes(item.read(DType::u8), detections, labels_), ".png"});
  }
}

}  // namespace whimbrel::cli
