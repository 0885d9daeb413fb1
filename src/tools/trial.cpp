#include "tools/trial.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>

#include "core/check.h"

namespace whimbrel::tools {
namespace {

// Beyond this, the float model's answers are computed again whenever they are needed.
constexpr size_t most_answer_bytes = size_t{16} << 20;
constexpr size_t most_calibration_checks = 128;
// The search takes the first candidate that passes, which favours a lucky one. So the loss to be
// expected must also be well within the tolerance.
constexpr double share_of_tolerance_at_risk = 0.6;

struct Digest {
  size_t hash = 0;
  size_t bytes = 0;

  void add(std::string_view part) {
    hash = hash * 31 + std::hash<std::string_view>()(part);
    bytes += part.size();
  }
  void add(const Tensor& tensor) {
    if (tensor.dtype() != DType::string)
      return add({reinterpret_cast<const char*>(tensor.bytes().data()), tensor.byte_size()});
    for (const std::string& text : tensor.values<std::string>()) add(text);
  }
};

Digest digest_of(const Feed& feed) {
  Digest digest;
  for (const auto& [name, datum] : feed) {
    if (datum.is_tensor()) digest.add(datum.tensor());
    for (const Tensor& item : datum.is_sequence() ? datum.sequence() : Sequence()) digest.add(item);
  }
  return digest;
}

// A sorted folder begins with one class or one speaker.
std::vector<Sample> spread(std::span<const Sample> all, size_t count) {
  std::vector<Sample> some(std::min(count, all.size()));
  for (size_t i = 0; i < some.size(); ++i) some[i] = all[i * all.size() / some.size()];
  return some;
}

}  // namespace

Trial::Trial(const Graph& graph, const Samples& samples, const QuantizeOptions& options,
             QuantizeReport& report)
    : graph_(graph), options_(options), report_(report), float_model_(graph, options.engine) {
  const std::vector<Sample> usable = survey(samples);
  if (options.held_out) held_out_ = survey(*options.held_out);
  for (size_t i = 0; i < usable.size(); ++i)
    (options.held_out || i % 2 == 0 ? calibration_ : held_out_).push_back(usable[i]);
  report.calibration_samples = calibration_.size();
  report.held_out_samples = held_out_.size();
  require_enough();

  Tallies own;
  for (const Sample& sample : held_out_) {
    add_to(own, measure(float_model_, sample));
    const auto is_enough = [](const Tally& tally) { return 2 * tally.answers >= least_samples; };
    if (std::ranges::all_of(own, is_enough)) return;
  }
  const auto fewest = std::ranges::min_element(own, {}, &Tally::answers);
  const Question& question = judge_->questions()[fewest - own.begin()];
  fail(
      "too few samples: the float model gives {} {} for the {} held apart, and {} are needed to "
      "judge \"{}\"",
      fewest->answers, question.task, held_out_.size(), least_samples / 2, question.name);
}

std::vector<Sample> Trial::survey(const Samples& samples) {
  std::vector<Sample> usable;
  Stage stage(options_.progress, "reading samples", samples.names.size());
  for (size_t index = 0; index < samples.names.size(); ++index, stage.advance()) {
    Sample sample{&samples, index};
    Answer answer;
    try {
      const Feed feed = sample.read();
      const Digest digest = digest_of(feed);
      if (seen_.contains(digest.hash)) {
        ++report_.repeated_samples;
        continue;
      }
      answer = float_model_.run(feed);
      sample.bytes = digest.bytes;
      seen_.insert(digest.hash);
    } catch (const Error& error) {
      report_.skipped.push_back({samples.names[index], error.what()});
      continue;
    }
    if (!judge_) judge_.emplace(graph_, float_model_.outputs(), answer, options_.criteria);
    constexpr size_t overhead = 512;
    for (const Tensor& tensor : answer) answer_bytes_ += tensor.byte_size() + overhead;
    if (answer_bytes_ <= most_answer_bytes) answers_[sample] = std::move(answer);
    usable.push_back(sample);
  }
  return usable;
}

void Trial::require_enough() const {
  if (2 * std::min(calibration_.size(), held_out_.size()) >= least_samples) return;
  std::string causes;
  if (report_.repeated_samples > 0)
    causes += fmt::format("; {} more are copies", report_.repeated_samples);
  if (!report_.skipped.empty()) {
    causes += fmt::format("; {} cannot be used, such as {}: {}", report_.skipped.size(),
                          report_.skipped[0].name, report_.skipped[0].reason);
  }
  fail(
      "too few samples: {} to calibrate and {} to hold apart, where at least {} of each are "
      "needed{}",
      calibration_.size(), held_out_.size(), least_samples / 2, causes);
}

Feed Trial::typical() const {
  std::vector<Sample> by_size = held_out_;
  std::ranges::stable_sort(by_size, {}, &Sample::bytes);
  return by_size[by_size.size() / 2].read();
}

Tallies Trial::measure(Runner& candidate, const Sample& sample) {
  return within([&] { return sample.source->names[sample.index]; },
                [&] {
                  const Feed feed = sample.read();
                  const auto known = answers_.find(sample);
                  return judge_->measure(
                      known != answers_.end() ? known->second : float_model_.run(feed),
                      candidate.run(feed));
                });
}

std::optional<std::vector<Agreement>> Trial::agreement_if_safe(Runner& candidate) {
  std::vector<Sample> samples = spread(calibration_, most_calibration_checks);
  const size_t first_held_out = samples.size();
  samples.insert(samples.end(), held_out_.begin(), held_out_.end());
  Stage stage(options_.progress, "checking a mix", samples.size());
  Tallies all;
  Tallies held_out;
  for (size_t i = 0; i < samples.size(); ++i, stage.advance()) {
    const Tallies tallies = measure(candidate, samples[i]);
    add_to(all, tallies);
    if (i >= first_held_out) add_to(held_out, tallies);
    for (size_t q = 0; q < all.size() && 2 * i >= least_samples; ++q) {
      const double answers_in_the_end = all[q].answers / all[q].samples * samples.size();
      if (all[q].at_risk > share_of_tolerance_at_risk * judge_->tolerance(q) * answers_in_the_end)
        return std::nullopt;
    }
  }
  return judge_->summarize(held_out);
}

std::vector<Agreement> Trial::agreement(Runner& candidate) {
  Stage stage(options_.progress, "checking a mix", held_out_.size());
  Tallies sums;
  for (const Sample& sample : held_out_) {
    add_to(sums, measure(candidate, sample));
    stage.advance();
  }
  return judge_->summarize(sums);
}

double Trial::drift(Runner& candidate, size_t count) {
  const std::vector<Sample> samples = spread(held_out_, count);
  double sum = 0;
  for (const Sample& sample : samples) {
    double squared = 0;
    for (const Tally& tally : measure(candidate, sample)) squared += tally.squared_distance;
    sum += std::sqrt(squared);
  }
  return std::pow(sum / samples.size(), 2);
}

}  // namespace whimbrel::tools
