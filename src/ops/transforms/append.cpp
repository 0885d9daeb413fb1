// Graph::append

#include <algorithm>
#include <set>

#include "core/text.h"
#include "ops/transforms/chain_builder.h"
#include "whimbrel/quantized.h"
#include "whimbrel/suggestion.h"

namespace whimbrel {
namespace {

class Appending {
 public:
  explicit Appending(Graph& network) : network_(network) {
    for (const GraphOutput& output : network.outputs()) {
      if (std::ranges::count(network.states(), output.name, &State::output) == 0) {
        unread_.push_back(output.name);
      }
    }
  }

  void run(std::vector<std::string> names, std::span<const Op> transforms) {
    if (names.empty()) names.push_back(first_for(transforms[0]));
    std::vector<NamedValue> row;
    row.reserve(names.size());
    for (const std::string& name : names) row.push_back({{}, take(name)});
    ChainBuilder chain(network_, names[0] + "/", std::move(row),
                       [&](const std::string& name, bool needed) { return find(name, needed); });
    chain.add(transforms);

    std::vector<GraphOutput> results;
    for (size_t i = 0; i < chain.row().size(); ++i) {
      const auto& [name, value] = chain.row()[i];
      results.push_back({!name.empty() ? name : i == 0 ? names[0] : unnamed_result(i), value});
    }
    std::vector<GraphOutput> outputs;
    for (const GraphOutput& old : network_.outputs()) {
      if (old.name == names[0]) outputs.insert(outputs.end(), results.begin(), results.end());
      if (read_.contains(old.name)) continue;
      require(std::ranges::count(results, old.name, &GraphOutput::name) == 0,
              "the transforms give \"{}\", but there is such an output already", old.name);
      outputs.push_back(old);
    }
    network_.set_outputs(std::move(outputs));
    for (const std::string& name : read_) network_.quantizations().erase(name);
  }

 private:
  bool is_unread(const std::string& name) const { return std::ranges::count(unread_, name) > 0; }

  std::string first_for(const Op& transform) const {
    require(!unread_.empty(), "the model has no output");
    const std::string_view names = transform.traits().input_names;
    const std::string wanted(names.substr(0, names.find(',')));
    return is_unread(wanted) ? wanted : unread_[0];
  }

  // The output as real numbers.
  Value take(const std::string& name) {
    require(is_unread(name), "there is no output \"{}\" left{}; there are {}", name,
            suggestion(name, network_.outputs(), &GraphOutput::name), join(unread_, ", "));
    const Value value = std::ranges::find(network_.outputs(), name, &GraphOutput::name)->value;
    read_.insert(name);
    const auto quantization = network_.quantizations().find(name);
    Builder builder(network_, name + "/dequantize");
    std::erase(unread_, std::string(name));
    return quantization == network_.quantizations().end()
               ? value
               : dequantize(builder, value, quantization->second);
  }

  Value find(const std::string& name, bool is_required) {
    if (is_unread(name)) return take(name);
    for (const Node node : network_.nodes()) {
      const auto prepared = std::ranges::find(node.outputs(), prepared_name(name), &Value::name);
      if (prepared != node.outputs().end()) return *prepared;
    }
    const auto input = std::ranges::find(network_.inputs(), name, &Value::name);
    if (input != network_.inputs().end()) return *input;
    return is_required && !unread_.empty() ? take(std::string(unread_[0])) : Value();
  }

  Graph& network_;
  std::vector<std::string> unread_;
  std::set<std::string> read_;
};

}  // namespace

void Graph::append(const std::vector<std::string>& outputs, const std::vector<Op>& transforms) {
  if (transforms.empty()) return;
  within([&] { return source(); },
         [&] {
           Graph rehearsal = *this;
           Appending(rehearsal).run(outputs, transforms);
           Appending(*this).run(outputs, transforms);
         });
}

}  // namespace whimbrel
