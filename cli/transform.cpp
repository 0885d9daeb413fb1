#include "answers.h"
#include "commands.h"
#include "whimbrel/chain.h"
#include "whimbrel/executor.h"

namespace whimbrel::cli {
namespace {

std::string extension_of(const Op& last) {
  if (last.name() == "vision.EncodePng") return ".png";
  return last.name() == "vision.EncodeJpeg" ? ".jpg" : "";
}

}  // namespace

int transform(const Arguments& given) {
  const Arguments arguments = with_folders_listed(given);
  const Executor executor(parse_chain(*arguments.pre), arguments.options);
  const std::vector<Type> types = executor.transforms()[0].takes();
  const std::vector<Item> items = items_of(arguments);

  Answers answers(arguments, items.size());
  for (const Item& item : items) {
    Answer answer;
    const auto compute = [&] {
      whimbrel::Row row{item.read(types.empty() ? DType::u8 : types[0].dtype)};
      for (const auto& [name, file] : arguments.inputs) {
        row.emplace_back(name, Item{file}.read(DType::u8));
      }
      answer.results = results_of(executor.row(row));
      answer.results[0].extension = extension_of(executor.transforms().back());
    };
    if (answers.attempt(item, compute)) answers.add(item, std::move(answer));
  }
  return answers.finish();
}

}  // namespace whimbrel::cli
