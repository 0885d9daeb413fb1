#include "whimbrel/compare.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.h"
#include "tools/judge.h"
#include "tools/layer_errors.h"
#include "tools/truth.h"

namespace whimbrel {
namespace tools {
namespace {

// Layers are traced on this many of the worst inputs.
constexpr size_t traced_samples = 16;

// For each of the first model's outputs, the position of the second's: by name, or else in order.
std::vector<size_t> paired(const std::vector<Port>& first, const std::vector<Port>& second) {
  std::vector<size_t> positions;
  positions.reserve(first.size());
  for (const Port& port : first)
    positions.push_back(std::ranges::find(second, port.name, &Port::name) - second.begin());
  if (std::ranges::count(positions, second.size()) == 0) return positions;
  const auto name = [](const Port& port) { return port.name; };
  require(first.size() == second.size(), "one model gives {}, but the other {}",
          join(first, ", ", name), join(second, ", ", name));
  for (size_t i = 0; i < positions.size(); ++i) positions[i] = i;
  return positions;
}

class Comparer {
 public:
  Comparer(const Graph& first, const Graph& second, const Samples& samples,
           const CompareOptions& options)
      : graphs_{&first, &second},
        samples_(samples),
        options_(options),
        first_(first, options.first),
        second_(second, options.second),
        positions_(paired(first_.outputs(), second_.outputs())) {}

  Comparison run() {
    Stage stage(options_.progress, "comparing", samples_.names.size());
    for (size_t index = 0; index < samples_.names.size(); ++index) {
      add(index);
      stage.advance();
    }
    require(!samples_.names.empty(), "there are no samples");
    if (!judge_) {
      fail("{} takes none of the samples; {}: {}", graphs_[0]->source(), result_.skipped[0].name,
           result_.skipped[0].reason);
    }
    result_.outputs = judge_->summarize(sums_);
    for (size_t i = 0; truth_ && i < 2; ++i) {
      result_.truth.push_back({graphs_.at(i)->source(), judge_->questions()[0].task,
                               right_.at(i).agreement(), 1, std::llround(right_.at(i).answers)});
    }
    list_the_worst();
    return std::move(result_);
  }

 private:
  void add(size_t index) {
    const std::string& name = samples_.names[index];
    Feed sample;
    Answer expected;
    try {
      sample = samples_.read(index);
      expected = first_.run(sample);
    } catch (const Error& error) {
      result_.skipped.push_back({name, error.what()});
      return;
    }
    if (!judge_) {
      judge_.emplace(*graphs_[0], first_.outputs(), expected, options_.criteria);
      if (options_.truth) truth_.emplace(*options_.truth, samples_, *graphs_[0], *judge_);
    }
    within([&] { return name; }, [&] { measure(index, expected, run_second(sample, expected)); });
  }

  // Formats differ in their axes of extent 1.
  Answer run_second(const Feed& sample, const Answer& expected) {
    const auto squeezed = [](const Tensor& tensor) {
      std::vector<int64_t> extents(tensor.shape().begin(), tensor.shape().end());
      std::erase(extents, 1);
      return extents;
    };
    const Answer given = second_.run(sample);
    Answer actual;
    for (const Tensor& wanted : expected) {
      const Tensor& own = given[positions_[actual.size()]];
      const size_t position = actual.size();
      const Shape& declared = first_.outputs()[position].type.shape;
      const bool is_alike = squeezed(own) == squeezed(wanted);
      require(is_alike || !declared.is_static(),
              "output \"{}\" is {} in one model, but {} in the other",
              first_.outputs()[position].name, wanted.shape(), own.shape());
      actual.push_back(is_alike ? own.reshaped(wanted.shape()) : own);
    }
    return actual;
  }

  void measure(size_t index, const Answer& expected, const Answer& actual) {
    const Tallies tallies = judge_->measure(expected, actual);
    add_to(sums_, tallies);
    ++result_.samples;
    if (truth_) {
      right_[0] += truth_->measure(index, expected);
      right_[1] += truth_->measure(index, actual);
    }
    InputDifference difference{samples_.names[index]};
    for (const Tally& tally : tallies) {
      difference.agreement = std::min(difference.agreement, tally.agreement());
      difference.distance = std::max(difference.distance, std::sqrt(tally.squared_distance));
    }
    if (difference.agreement == 1 && difference.distance == 0) return;
    const auto rank = [](const Ranked& entry) {
      return std::pair(entry.second.agreement, -entry.second.distance);
    };
    const Ranked entry(index, std::move(difference));
    worst_.insert(std::ranges::upper_bound(worst_, rank(entry), {}, rank), entry);
    worst_.resize(std::min(worst_.size(), std::max(options_.worst, traced_samples)));
  }

  void list_the_worst() {
    if (worst_.empty() || options_.worst == 0) return;
    std::vector<Feed> traced;
    for (const auto& [index, difference] : worst_) {
      if (result_.worst_inputs.size() < options_.worst) result_.worst_inputs.push_back(difference);
      if (traced.size() < traced_samples) traced.push_back(samples_.read(index));
    }
    result_.worst_layers = layer_errors(*graphs_[0], *graphs_[1], traced, options_);
    result_.worst_layers.resize(std::min(result_.worst_layers.size(), options_.worst));
  }

  using Ranked = std::pair<size_t, InputDifference>;

  std::array<const Graph*, 2> graphs_;
  const Samples& samples_;
  const CompareOptions& options_;
  Runner first_;
  Runner second_;
  std::vector<size_t> positions_;
  std::optional<Judge> judge_;
  std::optional<Truth> truth_;
  Tallies sums_;
  std::array<Tally, 2> right_{};
  std::vector<Ranked> worst_;
  Comparison result_;
};

}  // namespace
}  // namespace tools

bool Comparison::holds() const { return std::ranges::all_of(outputs, &Agreement::holds); }

Comparison compare(const Graph& first, const Graph& second, const Samples& samples,
                   const CompareOptions& options) {
  return tools::Comparer(first, second, samples, options).run();
}

}  // namespace whimbrel
