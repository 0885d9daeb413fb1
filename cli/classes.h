#pragma once

// From a classifier's scores to named classes.

#include <cstdint>
#include <string>
#include <vector>

#include "whimbrel/tensor.h"

namespace whimbrel::cli {

/// The names of classes: a UTF-8 file with one on each line.
class Labels {
 public:
  /// No names: each class is called by its number.
  Labels() = default;
  /// Class 0 is on the line `offset`, counted from 0. It is negative if the first classes have
  /// none.
  Labels(std::string file, const std::string& text, int offset);

  bool empty() const { return lines_.empty(); }

  /// An error unless the file ends with the last of these classes.
  void check(int64_t classes) const;
  std::string name(int64_t index) const;

 private:
  std::string file_;
  int64_t offset_ = 0;
  std::vector<std::string> lines_;
};

struct RankedClass {
  int64_t index = 0;
  double probability = 0;
};

/// The number of classes, if these are float scores [classes] or [batch,classes,1...]; otherwise 0.
int64_t class_count(const Tensor& scores);

/// The `top` likeliest classes of each item of the batch. Scores go through a softmax, unless they
/// are known to be probabilities or add up to 1.
std::vector<std::vector<RankedClass>> rank_classes(const Tensor& scores, int64_t top,
                                                   bool are_probabilities);

}  // namespace whimbrel::cli
