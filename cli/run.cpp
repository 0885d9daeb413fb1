#include <algorithm>
#include <utility>

#include "answers.h"
#include "commands.h"
#include "inputs.h"
#include "reading.h"
#include "whimbrel/stream.h"

namespace whimbrel::cli {
namespace {

std::vector<Item> items_to_run(const Arguments& arguments) {
  std::vector<Item> items = items_of(arguments);
  if (items.empty()) items.emplace_back();
  return items;
}

class Runner {
 public:
  Runner(const Arguments& arguments, Graph graph)
      : items_(items_to_run(arguments)),
        reading_(arguments, graph),
        model_(compile(std::move(graph), arguments.options)),
        answers_(arguments, items_.size(), reading_.labels()) {
    for (const auto& [name, file] : arguments.inputs)
      shared_[name] = Item{file}.read(dtype_of(model_, name));
    if (items_[0].file || items_[0].text) open_ = open_input(arguments, model_);
  }

  int run_all() {
    if (model_.states().empty()) {
      Stream stream(model_, [this, next = size_t{0}]() mutable {
        return next < items_.size() ? std::optional(feed(items_[next++])) : std::nullopt;
      });
      for (const Item& item : items_) answer(item, [&] { return *stream.next(); });
    } else {
      Context context = model_.context();
      for (const Item& item : items_) answer(item, [&] { return run_with_state(context, item); });
    }
    return answers_.finish();
  }

 private:
  Feed feed(const Item& item) const {
    Feed inputs = shared_;
    if (open_) inputs[*open_] = item.read(dtype_of(model_, *open_));
    return inputs;
  }

  // A recording is a stream of its own, and arrays are the chunks of one.
  Outputs run_with_state(Context& context, const Item& item) const {
    const bool is_chunk = item.file && !is_encoded(*item.file);
    if (!is_chunk) context.reset_state();
    Feed inputs = feed(item);
    if (dtype_of(model_, "flush") == DType::boolean) {
      inputs.emplace("flush", Tensor::scalar(!is_chunk || &item == &items_.back()));
    }
    std::vector<NamedInput> named;
    for (const auto& [name, datum] : inputs) named.push_back({name, datum});
    return context.run(named);
  }

  // What is wrong with one item is reported. What would be wrong with all of them is raised.
  void answer(const Item& item, const std::function<Outputs()>& compute) {
    Answer answer;
    if (!answers_.attempt(item, [&] { answer.results = results_of(to_row(compute())); })) return;
    const std::optional<Result> scores = reading_.scores_in(answer.results);
    if (!answers_.attempt(item, [&] { reading_.interpret(item, scores, answer); })) return;
    answers_.add(item, std::move(answer));
  }

  const std::vector<Item> items_;
  const Reading reading_;
  const Model model_;
  Answers answers_;
  Feed shared_;
  std::optional<std::string> open_;
};

}  // namespace

int run(const Arguments& given) {
  const Arguments arguments = with_folders_listed(given);
  return Runner(arguments, read_graph(arguments)).run_all();
}

}  // namespace whimbrel::cli
