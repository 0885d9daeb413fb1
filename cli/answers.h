#pragma once

// Shows and saves what `run` and `transform` find.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "boxes.h"
#include "classes.h"
#include "items.h"
#include "output_folder.h"
#include "print.h"
#include "progress.h"
#include "whimbrel/executor.h"

namespace whimbrel::cli {

/// One tensor of the results. Those of a sequence are named "name.0", "name.1" and so on.
struct Result {
  std::string name;
  Tensor tensor;
  /// If the tensor holds the bytes of a file, such as ".png".
  std::string extension{};
  std::string saved_as{};
};

std::vector<Result> results_of(const whimbrel::Row& row);

struct Answer {
  std::vector<Result> results{};
  /// For each item of the model's batch.
  std::vector<std::vector<RankedClass>> classes{};
  std::optional<std::vector<Detection>> detections{};
};

class Answers {
 public:
  Answers(const Arguments& arguments, size_t count, Labels labels = {});

  /// Runs `step`. An Error is reported as the item's failure, and gives false.
  bool attempt(const Item& item, const std::function<void()>& step);
  void add(const Item& item, Answer answer);
  /// Gives the exit status.
  int finish();

 private:
  void save(const Item& item, std::vector<Result>& results);
  void print(const Item& item, const Answer& answer) const;
  Json json_of(const Answer& answer) const;
  void emit(const Item& item, const Json& entries);

  const Arguments& arguments_;
  size_t count_;
  Labels labels_;
  Progress progress_;
  std::optional<OutputFolder> folder_;
  Json report_ = Json::array();
  int status_ = exit_done;
};

}  // namespace whimbrel::cli
