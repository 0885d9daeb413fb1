// `compare` on a folder: two models, or one model on two back ends, by their answers.

#include "commands.h"
#include "inputs.h"
#include "print.h"
#include "samples.h"
#include "whimbrel/chain.h"
#include "whimbrel/compare.h"
#include "whimbrel/read.h"

namespace whimbrel::cli {

int compare_answers(const Arguments& arguments) {
  const bool has_two_models = arguments.files.size() == 2;
  const Samples samples = samples_for(arguments, arguments.files.back());
  Graph first = read(arguments.model, arguments.signature);
  Graph second = has_two_models ? read(arguments.files[0]) : first;
  Preparation preparation = preparation_for(arguments);
  borrow_chains(preparation, second);
  borrow_chains(preparation, first);
  first = prepared(std::move(first), arguments, samples, preparation);
  second = prepared(std::move(second), arguments, samples, preparation);
  if (arguments.labels) first.metadata()[std::string(labels_key)] = read_file(*arguments.labels);

  std::optional<Progress> bar;
  CompareOptions options{arguments.criteria, arguments.options, arguments.options, arguments.truth};
  options.first.precision = arguments.against_precision;
  if (!has_two_models) options.first.backends = {"reference"};
  if (!arguments.against.empty()) options.first.backends = arguments.against;
  options.worst = arguments.top.value_or(options.worst);
  options.progress = show_in(bar);
  const Comparison comparison = whimbrel::compare(first, second, samples, options);
  bar.reset();
  fmt::print("{}", arguments.json ? to_json(comparison) : to_string(comparison));
  if (!comparison.holds()) fail("the answers do not agree within the tolerance");
  return exit_done;
}

}  // namespace whimbrel::cli
