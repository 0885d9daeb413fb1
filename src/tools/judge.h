#pragma once

// What a model's outputs are for, and so how to measure them.

#include <optional>
#include <string>
#include <vector>

#include "tools/measures.h"
#include "tools/runner.h"
#include "whimbrel/compare.h"

namespace whimbrel::tools {

/// One output, or the several that make up detections or ranked classes.
struct Question {
  enum class Form : uint8_t {
    tensor,      ///< One output.
    ranked,      ///< Labels and scores, as TopK gives them.
    detections,  ///< Boxes, scores and labels, as the decoders give them.
    padded,      ///< The same from DetectionPostProcess: y before x, and with any score.
    candidates,  ///< A box and the scores of all classes for every anchor.
  };

  std::string name;
  Purpose task = Purpose::values;
  Form form = Form::tensor;
  std::vector<size_t> outputs{};
};

/// A tally for each question.
using Tallies = std::vector<Tally>;
void add_to(Tallies& sums, const Tallies& more);

class Judge {
 public:
  /// `example` is an answer of the model that the others are measured against.
  Judge(const Graph& graph, const std::vector<Port>& ports, const Answer& example,
        const Criteria& criteria);

  const std::vector<Question>& questions() const { return questions_; }
  const Criteria& criteria() const { return criteria_; }
  double tolerance(size_t question) const;

  Tallies measure(const Answer& expected, const Answer& actual) const;
  std::vector<Agreement> summarize(const Tallies& sums) const;
  std::vector<Detection> detections(const Question& question, const Answer& answer) const;

 private:
  Tally measure(const Question& question, const Answer& expected, const Answer& actual) const;

  Criteria criteria_;
  std::vector<Question> questions_;
};

}  // namespace whimbrel::tools
