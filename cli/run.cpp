#include <algorithm>
#include <filesystem>
#include <optional>

#include <nlohmann/json.hpp>

#include "classes.h"
#include "commands.h"
#include "inputs.h"
#include "output_folder.h"
#include "print.h"

namespace whimbrel::cli {
namespace {

constexpr int default_top = 5;
constexpr int64_t values_shown = 6;

// One tensor of the results. Those of a sequence are named "name.0", "name.1" and so on.
struct Result {
  std::string name;
  Tensor tensor;
  std::string saved_as{};
};

std::vector<Result> results_of(const Outputs& outputs) {
  std::vector<Result> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Datum& datum = outputs.datum(i);
    if (datum.is_tensor()) results.push_back({outputs.name(i), datum.tensor()});
    for (size_t j = 0; datum.is_sequence() && j < datum.sequence().size(); ++j) {
      results.push_back({fmt::format("{}.{}", outputs.name(i), j), datum.sequence()[j]});
    }
  }
  return results;
}

std::string first_values(const Tensor& tensor) {
  std::string text;
  for (int64_t i = 0; i < std::min(tensor.size(), values_shown); ++i) {
    if (tensor.dtype() == DType::string) {
      text += fmt::format("\"{}\" ", tensor.data<std::string>()[i]);
    } else if (is_float(tensor.dtype()) || tensor.dtype() == DType::u64) {
      text += fmt::format("{:.6g} ", tensor.number_at(i));
    } else {
      text += fmt::format("{} ", tensor.integer_at(i));
    }
  }
  return tensor.size() > values_shown ? text + "..." : text;
}

// What one file, or the inputs of -i alone, gave.
struct Answer {
  std::optional<std::string> file;
  std::vector<Result> results{};
  std::vector<std::vector<RankedClass>> classes{};
};

void print_answer(const Answer& answer, const Labels& labels) {
  if (answer.file) print_line(*answer.file);
  for (size_t item = 0; item < answer.classes.size(); ++item) {
    if (answer.classes.size() > 1) print_line(fmt::format("item {}", item));
    std::vector<Row> rows;
    for (const auto& [index, probability] : answer.classes[item]) {
      rows.push_back({"", fmt::format("{:.1f}%", 100 * probability), labels.name(index)});
    }
    print_table("<><", rows);
  }
  std::vector<Row> rows;
  for (const auto& [name, tensor, saved_as] : answer.results) {
    if (saved_as.empty() && !answer.classes.empty()) continue;
    rows.push_back({"", name, to_string(Type::of(tensor)),
                    saved_as.empty() ? first_values(tensor) : saved_as});
  }
  print_table("<<<<", rows);
}

Json json_of(const Answer& answer, const Labels& labels) {
  Json json{{"file", answer.file ? Json(*answer.file) : Json()}, {"outputs", Json::array()}};
  for (const auto& [name, tensor, saved_as] : answer.results) {
    json["outputs"].push_back(
        {{"name", name},
         {"dtype", to_string(tensor.dtype())},
         {"shape", std::vector(tensor.shape().begin(), tensor.shape().end())}});
    if (!saved_as.empty()) json["outputs"].back()["file"] = saved_as;
  }
  for (size_t item = 0; item < answer.classes.size(); ++item) {
    for (const auto& [index, probability] : answer.classes[item]) {
      json["top"].push_back({{"item", item},
                             {"class", index},
                             {"label", labels.name(index)},
                             {"probability", probability}});
    }
  }
  return json;
}

class Runner {
 public:
  explicit Runner(const Arguments& arguments)
      : arguments_(arguments),
        labels_(arguments.labels ? Labels(*arguments.labels, arguments.label_offset) : Labels()),
        inputs_(named_inputs(arguments)),
        model_(compile(read_graph(arguments), arguments.options)) {
    if (arguments.output_folder) folder_.emplace(*arguments.output_folder, arguments);
    if (!arguments.files.empty()) inputs_.push_back({open_input(arguments, model_), {}});
  }

  int run_all() {
    if (arguments_.files.empty()) run_one({});
    for (const std::string& file : arguments_.files) run_one({file});
    if (arguments_.json) print_json(report_);
    return status_;
  }

 private:
  // What is wrong with one file is reported here. What would be wrong with all of them is raised.
  void run_one(Answer answer) {
    const auto attempt = [&](const auto& step) {
      try {
        step();
        return true;
      } catch (const Error& error) {
        report_failure(answer.file, error.what());
        return false;
      }
    };
    if (!attempt([&] { compute(answer); })) return;
    if (folder_) save(answer);
    if (const Tensor scores = scores_of(answer)) {
      labels_.check(class_count(scores));
      const int top = arguments_.top.value_or(default_top);
      if (!attempt([&] { answer.classes = rank_classes(scores, top); })) return;
    }
    arguments_.json ? report_.push_back(json_of(answer, labels_)) : print_answer(answer, labels_);
  }

  void compute(Answer& answer) {
    if (answer.file) inputs_.back().datum = read_input(*answer.file);
    answer.results = results_of(context_.run(inputs_));
  }

  void save(Answer& answer) {
    std::string prefix;
    if (arguments_.files.size() > 1) prefix = std::filesystem::path(*answer.file).stem() += ".";
    for (Result& result : answer.results) {
      result.saved_as = folder_->write(prefix + result.name, result.tensor);
    }
  }

  // Unasked, only a picture's sole output is taken for scores.
  Tensor scores_of(const Answer& answer) const {
    const bool asked = arguments_.labels || arguments_.top;
    const bool is_picture = answer.file && is_encoded(*answer.file);
    if (!asked && (!is_picture || answer.results.size() != 1)) return {};
    for (const Result& result : answer.results) {
      if (class_count(result.tensor) > 0) return result.tensor;
    }
    if (asked) fail("--labels and --top need an output of float scores, [batch,classes]");
    return {};
  }

  void report_failure(const std::optional<std::string>& file, const std::string& message) {
    status_ = exit_failed;
    print_error(!file || message.starts_with(*file + ": ") ? message : *file + ": " + message);
    report_.push_back({{"file", file ? Json(*file) : Json()}, {"error", message}});
  }

  const Arguments& arguments_;
  Labels labels_;
  std::vector<NamedInput> inputs_;
  Model model_;
  Context context_ = model_.context();  // random operators keep their state in one
  std::optional<OutputFolder> folder_;
  Json report_ = Json::array();
  int status_ = exit_done;
};

}  // namespace

int run(const Arguments& arguments) { return Runner(arguments).run_all(); }

}  // namespace whimbrel::cli
