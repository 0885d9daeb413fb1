#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tools/judge.h"

namespace whimbrel::tools {

/// The true answers to a model's first question, from a file. A line has a sample's name, then a
/// class; 0 or 1; or a class and a box. Spaces, tabs, commas or semicolons lie between them.
class Truth {
 public:
  /// A class is a number, or a name in the model's labels. An error names the line.
  Truth(const std::filesystem::path& path, const Samples& samples, const Graph& graph,
        const Judge& judge);

  /// Nothing is counted for a sample that the file leaves out.
  Tally measure(size_t sample, const Answer& answer) const;

 private:
  void add(size_t sample, std::string_view text);
  int64_t class_named(std::string_view text) const;

  const Judge& judge_;
  const Question& question_;
  std::vector<std::string> labels_;
  std::map<size_t, int64_t> classes_;
  std::map<size_t, std::vector<Detection>> boxes_;
};

}  // namespace whimbrel::tools
