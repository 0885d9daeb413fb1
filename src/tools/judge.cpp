#include "tools/judge.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "core/check.h"
#include "whimbrel/ops/detection_post_process.h"

namespace whimbrel::tools {
namespace {

using Form = Question::Form;

bool mentions(std::string name, std::initializer_list<std::string_view> words) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::any_of(words, [&](auto word) { return name.find(word) != name.npos; });
}

// Where in doubt it gives `values`, which is the strictest.
Purpose task_of(const std::string& name, const Tensor& example) {
  if (example.dtype() != DType::f32) return Purpose::decisions;
  const std::span<const float> numbers = example.values<float>();
  if (numbers.empty()) return Purpose::values;
  const Extents& shape = example.shape();
  const bool are_probabilities = std::ranges::all_of(numbers, is_probability);
  if (shape.empty() || numbers.size() == 1 || (shape.back() == 1 && shape.size() == 2))
    return are_probabilities ? Purpose::decisions : Purpose::values;
  if (mentions(name, {"embed", "hidden", "pooler", "feature"})) return Purpose::embedding;
  if (mentions(name, {"logit"})) return Purpose::classes;
  const int64_t length = shape[class_axis(shape)];
  const bool is_vector = length == example.size() || (shape.size() == 2 && length > 1);
  if (!is_vector) return Purpose::values;
  const double norm =
      std::inner_product(numbers.begin(), numbers.begin() + length, numbers.begin(), 0.0);
  return !are_probabilities && std::abs(norm - 1) < 1e-3 ? Purpose::embedding : Purpose::classes;
}

// Coordinates look like a row of scores too, and their largest seldom changes, however wrong.
bool may_be_regression(const std::string& name, const Tensor& example) {
  const std::span<const float> numbers = example.values<float>();
  const int64_t rows = example.size() / example.shape()[class_axis(example.shape())];
  const bool is_softmax =
      std::ranges::all_of(numbers, is_probability) &&
      std::abs(std::accumulate(numbers.begin(), numbers.end(), 0.0) / static_cast<double>(rows) -
               1) < 0.01;
  return !is_softmax && !mentions(name, {"logit"});
}

// A question of the outputs at these positions, if there are all of them.
std::optional<Question> grouped(Purpose task, Form form, const std::vector<Port>& ports,
                                const std::vector<std::string>& names) {
  Question question{names[0], task, form};
  for (const std::string& name : names) {
    question.outputs.push_back(std::ranges::find(ports, name, &Port::name) - ports.begin());
    if (question.outputs.back() == ports.size()) return std::nullopt;
  }
  return question;
}

std::vector<std::string> outputs_of_post_process(const Graph& graph) {
  const Node last = graph.outputs()[0].value.producer();
  std::vector<std::string> names;
  for (const size_t position : {0, 2, 1, 3}) {  // boxes, scores, labels and count
    if (!last || !last.op().is<DetectionPostProcess>()) return {};
    const auto output =
        std::ranges::find(graph.outputs(), last.output(position), &GraphOutput::value);
    if (output == graph.outputs().end()) return {};
    names.push_back(output->name);
  }
  return names;
}

bool are_candidates(const Tensor& boxes, const Tensor& scores) {
  return boxes.dtype() == DType::f32 && scores.dtype() == DType::f32 && boxes.rank() == 3 &&
         scores.rank() == 3 && boxes.shape() == Extents{1, scores.shape()[1], 4} &&
         scores.size() > 0 && std::ranges::all_of(scores.values<float>(), is_probability);
}

std::optional<Question> group_in(const Graph& graph, const std::vector<Port>& ports,
                                 const Answer& example) {
  if (const auto names = outputs_of_post_process(graph); !names.empty())
    return grouped(Purpose::boxes, Form::padded, ports, names);
  if (auto found =
          grouped(Purpose::boxes, Form::detections, ports, {"boxes", "scores", "labels"})) {
    const auto part = [&](size_t i) -> const Tensor& { return example[found->outputs[i]]; };
    if (part(0).dtype() == DType::f32 && part(0).size() == 4 * part(1).size() &&
        part(1).size() == part(2).size()) {
      return found;
    }
  }
  if (auto found = grouped(Purpose::classes, Form::ranked, ports, {"labels", "scores"})) {
    const auto part = [&](size_t i) -> const Tensor& { return example[found->outputs[i]]; };
    if (part(0).dtype() == DType::i64 && part(1).dtype() == DType::f32) return found;
  }
  for (size_t boxes = 0; boxes < 2 && ports.size() == 2; ++boxes) {
    if (are_candidates(example[boxes], example[1 - boxes]))
      return Question{ports[boxes].name, Purpose::boxes, Form::candidates, {boxes, 1 - boxes}};
  }
  return std::nullopt;
}

// Scores that add up to 1 are a softmax, whose first class is the background by convention.
std::vector<Detection> best_candidates(const Tensor& boxes, const Tensor& scores,
                                       double threshold) {
  constexpr int64_t most = 100;
  constexpr float allowed_overlap = 0.45F;
  const int64_t classes = scores.shape().back();
  const auto row = [&](int64_t box) {
    const std::span all = scores.values<float>().subspan(box * classes, classes);
    const bool is_softmax = std::abs(std::accumulate(all.begin(), all.end(), -1.0)) < 0.01;
    return all.subspan(classes > 1 && is_softmax ? 1 : 0);
  };
  const auto box_at = [&](int64_t box) { return Box(boxes.data<float>() + 4 * box, false); };
  std::vector<Candidate> candidates;
  for (int64_t box = 0; box < scores.shape()[1]; ++box) {
    const float score = std::ranges::max(row(box));
    if (score >= threshold) candidates.push_back({score, box});
  }
  std::vector<Detection> found;
  for (const auto [score, box] : suppress(candidates, most, allowed_overlap, box_at)) {
    const std::span own = row(box);
    found.push_back({box_at(box), score, std::ranges::max_element(own) - own.begin()});
  }
  return found;
}

}  // namespace

void add_to(Tallies& sums, const Tallies& more) {
  sums.resize(more.size());
  for (size_t i = 0; i < more.size(); ++i) sums[i] += more[i];
}

Judge::Judge(const Graph& graph, const std::vector<Port>& ports, const Answer& example,
             const Criteria& criteria)
    : criteria_(criteria) {
  const double tolerance = criteria.tolerance.value_or(0);
  require(tolerance >= 0 && tolerance <= 1, "the tolerance must lie from 0 to 1, but is {}",
          tolerance);
  require(criteria.overlap > 0 && criteria.overlap <= 1,
          "the overlap must be above 0 and at most 1, but is {}", criteria.overlap);
  require(std::isfinite(criteria.threshold), "the threshold cannot be {}", criteria.threshold);
  require(!ports.empty(), "{}: the model has no output", graph.source());

  std::vector<size_t> taken;
  const std::optional<Question> group = group_in(graph, ports, example);
  if (group && criteria.task.value_or(group->task) == group->task) {
    questions_.push_back(*group);
    taken = group->outputs;
  }
  require(
      criteria.task != Purpose::boxes || !questions_.empty(),
      "{}: the outputs are not boxes yet: decode them with a chain (--post, or post= in Python)",
      graph.source());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (std::ranges::count(taken, i) > 0) continue;
    const bool is_told = questions_.empty() && criteria.task && example[i].dtype() == DType::f32;
    const Purpose task = is_told ? *criteria.task : task_of(ports[i].name, example[i]);
    require(task != Purpose::classes || example[i].size() != 1,
            "{}: \"{}\" is one number, which is always its own best class: compare it as decisions",
            graph.source(), ports[i].name);
    questions_.push_back({ports[i].name, task, Form::tensor, {i}});
    if (task == Purpose::classes && !is_told && may_be_regression(ports[i].name, example[i]))
      questions_.push_back({ports[i].name, Purpose::values, Form::tensor, {i}});
  }
}

double Judge::tolerance(size_t question) const {
  return criteria_.tolerance.value_or(questions_[question].task == Purpose::embedding ? 0.01
                                                                                      : 0.02);
}

std::vector<Detection> Judge::detections(const Question& question, const Answer& answer) const {
  const Tensor& boxes = answer[question.outputs[0]];
  const Tensor& scores = answer[question.outputs[1]];
  if (question.form == Form::candidates) {
    return are_candidates(boxes, scores) ? best_candidates(boxes, scores, criteria_.threshold)
                                         : std::vector<Detection>();
  }
  const Tensor& labels = answer[question.outputs[2]];
  require(boxes.size() == 4 * scores.size() && labels.size() == scores.size(),
          "the boxes {}, scores {} and labels {} do not fit together", boxes.shape(),
          scores.shape(), labels.shape());
  std::vector<Detection> found;
  for (int64_t i = 0; i < scores.size(); ++i) {
    Detection detection{Box(boxes.data<float>() + 4 * i, false),
                        static_cast<float>(scores.number_at(i)), std::llround(labels.number_at(i))};
    if (question.form == Form::padded) {
      std::ranges::reverse(detection.box.low);
      std::ranges::reverse(detection.box.high);
    }
    const bool is_kept = question.form != Form::padded || detection.score >= criteria_.threshold;
    if (is_kept && std::isfinite(detection.score)) found.push_back(detection);
  }
  return found;
}

Tally Judge::measure(const Question& question, const Answer& expected, const Answer& actual) const {
  const Tensor& a = expected[question.outputs[0]];
  const Tensor& b = actual[question.outputs[0]];
  if (question.form == Form::ranked) {
    Tally tally = tally_ranked(a, b);
    tally.squared_distance =
        squared_distance(expected[question.outputs[1]], actual[question.outputs[1]]);
    return tally;
  }
  switch (question.task) {
    case Purpose::classes: return tally_classes(a, b);
    case Purpose::decisions: return tally_decisions(a, b, criteria_.threshold);
    case Purpose::embedding: return tally_embeddings(a, b);
    case Purpose::values: return tally_values(a, b);
    case Purpose::boxes: break;
  }
  return tally_boxes(detections(question, expected), detections(question, actual),
                     criteria_.overlap);
}

Tallies Judge::measure(const Answer& expected, const Answer& actual) const {
  Tallies tallies;
  for (const Question& question : questions_)
    tallies.emplace_back(measure(question, expected, actual)).samples = 1;
  return tallies;
}

std::vector<Agreement> Judge::summarize(const Tallies& sums) const {
  std::vector<Agreement> list;
  for (size_t i = 0; i < sums.size(); ++i) {
    const Tally& sum = sums[i];
    const Purpose task = questions_[i].task;
    Agreement& entry = list.emplace_back(Agreement{questions_[i].name, task, sum.agreement(),
                                                   tolerance(i), std::llround(sum.answers)});
    if (task == Purpose::boxes) {
      entry.details = {{"boxes_lost", sum.second}, {"boxes_added", sum.third}};
      continue;
    }
    entry.details["distance"] = std::sqrt(sum.squared_distance / sum.samples);
    if (task != Purpose::classes || sum.answers == 0) continue;
    entry.details["top5"] = sum.second / sum.answers;
    entry.details["top5_shared"] = sum.third / sum.answers;
  }
  return list;
}

}  // namespace whimbrel::tools
