#include "answers.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

namespace whimbrel::cli {
namespace {

constexpr int64_t values_shown = 6;
constexpr int64_t values_in_json = 4096;

bool is_shown_as_float(DType dtype) { return is_float(dtype) || dtype == DType::u64; }

std::string first_values(const Tensor& tensor) {
  std::string text;
  for (int64_t i = 0; i < std::min(tensor.size(), values_shown); ++i) {
    if (tensor.dtype() == DType::string) {
      text += fmt::format("\"{}\" ", tensor.data<std::string>()[i]);
    } else if (is_shown_as_float(tensor.dtype())) {
      text += fmt::format("{:.6g} ", tensor.number_at(i));
    } else {
      text += fmt::format("{} ", tensor.integer_at(i));
    }
  }
  return tensor.size() > values_shown ? text + "..." : text;
}

Json values_of(const Tensor& tensor) {
  Json values = Json::array();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    values.push_back(tensor.dtype() == DType::string     ? Json(tensor.data<std::string>()[i])
                     : is_shown_as_float(tensor.dtype()) ? Json(tensor.number_at(i))
                                                         : Json(tensor.integer_at(i)));
  }
  return values;
}

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

bool is_interpreted(const Answer& answer) { return !answer.classes.empty() || answer.detections; }

}  // namespace

std::vector<Result> results_of(const whimbrel::Row& row) {
  std::vector<Result> results;
  for (const auto& [name, datum] : row) {
    if (datum.is_tensor()) results.push_back({name, datum.tensor()});
    for (size_t i = 0; datum.is_sequence() && i < datum.sequence().size(); ++i) {
      results.push_back({fmt::format("{}.{}", name, i), datum.sequence()[i]});
    }
  }
  return results;
}

Answers::Answers(const Arguments& arguments, size_t count, Labels labels)
    : arguments_(arguments), count_(count), labels_(std::move(labels)), progress_(count) {
  if (arguments.output_folder) folder_.emplace(*arguments.output_folder, arguments);
}

bool Answers::attempt(const Item& item, const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    status_ = exit_failed;
    const std::string message = error.what();
    const std::string place = item.name() + ": ";
    progress_.hide();
    print_error(item.name().empty() || message.starts_with(place) ? message : place + message);
    emit(item, {{"error", message}});
    progress_.advance();
    return false;
  }
}

void Answers::add(const Item& item, Answer answer) {
  if (folder_) save(item, answer.results);
  progress_.hide();
  arguments_.json || arguments_.json_lines ? emit(item, json_of(answer)) : print(item, answer);
  progress_.advance();
}

int Answers::finish() {
  progress_.hide();
  if (arguments_.json && !arguments_.json_lines) print_json(report_);
  return status_;
}

void Answers::save(const Item& item, std::vector<Result>& results) {
  const std::string stem = item.file ? std::filesystem::path(*item.file).stem() : "text";
  for (Result& result : results) {
    const std::string name = count_ > 1 ? stem + "." + result.name : result.name;
    result.saved_as = result.extension.empty()
                          ? folder_->write(name, result.tensor)
                          : folder_->write(stem, result.extension, result.tensor.bytes());
  }
}

void Answers::print(const Item& item, const Answer& answer) const {
  if (!item.name().empty()) print_line(item.name());
  for (size_t index = 0; index < answer.classes.size(); ++index) {
    if (answer.classes.size() > 1) print_line(fmt::format("item {}", index));
    std::vector<Row> rows;
    for (const auto& [label, probability] : answer.classes[index]) {
      rows.push_back({"", percent(probability), labels_.name(label)});
    }
    print_table("<><", rows);
  }
  std::vector<Row> boxes;
  for (const auto& [box, score, label] : answer.detections.value_or(std::vector<Detection>())) {
    Row& row = boxes.emplace_back(Row{"", percent(score), labels_.name(label)});
    for (const float edge : box) row.push_back(fmt::format("{:.0f}", edge));
  }
  print_table("<><>>>>", boxes);
  if (answer.detections && boxes.empty()) print_line("  nothing found");

  std::vector<Row> rows;
  for (const auto& [name, tensor, extension, saved_as] : answer.results) {
    if (saved_as.empty() && is_interpreted(answer)) continue;
    rows.push_back({"", name, extension.empty() ? to_string(Type::of(tensor)) : extension.substr(1),
                    saved_as.empty() ? first_values(tensor) : saved_as});
  }
  print_table("<<<<", rows);
}

Json Answers::json_of(const Answer& answer) const {
  Json json{{"outputs", Json::array()}};
  for (const auto& [name, tensor, extension, saved_as] : answer.results) {
    Json output{{"name", name},
                {"dtype", to_string(tensor.dtype())},
                {"shape", std::vector(tensor.shape().begin(), tensor.shape().end())}};
    if (!saved_as.empty()) {
      output["file"] = saved_as;
    } else if (!is_interpreted(answer) && tensor.size() <= values_in_json) {
      output["values"] = values_of(tensor);
    }
    json["outputs"].push_back(std::move(output));
  }
  for (size_t index = 0; index < answer.classes.size(); ++index) {
    for (const auto& [label, probability] : answer.classes[index]) {
      json["top"].push_back({{"item", index},
                             {"class", label},
                             {"label", labels_.name(label)},
                             {"probability", probability}});
    }
  }
  if (!answer.detections) return json;
  json["detections"] = Json::array();
  for (const auto& [box, score, label] : *answer.detections) {
    json["detections"].push_back(
        {{"box", box}, {"score", score}, {"class", label}, {"label", labels_.name(label)}});
  }
  return json;
}

void Answers::emit(const Item& item, const Json& entries) {
  Json json{{"file", item.file ? Json(*item.file) : Json()}};
  if (item.text) json["text"] = *item.text;
  json.update(entries);
  if (arguments_.json_lines) {
    fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
    std::fflush(stdout);
  } else if (arguments_.json) {
    report_.push_back(std::move(json));
  }
}

}  // namespace whimbrel::cli
