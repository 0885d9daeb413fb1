// The quantiser and the comparison, for whimbrel/_tools.py.

#include <algorithm>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "py_model.h"
#include "whimbrel/quantizer.h"
#include "whimbrel/specialize.h"

namespace whimbrel::python {
namespace {

using Names = std::vector<std::string>;

Samples samples_of(Names names, nb::handle read, bool are_encoded) {
  const auto feed_of = [function = share(read)](size_t index) {
    const nb::gil_scoped_acquire gil;
    Feed feed;
    for (const auto [name, value] : nb::cast<nb::dict>((*function)(index)))
      feed[nb::cast<std::string>(name)] = to_datum(value, DType::i64);
    return feed;
  };
  return {std::move(names), feed_of, are_encoded};
}

Preparation::Chain chain_of(nb::handle given) {
  if (given.is_none()) return {};
  return {to_transforms(given), nb::isinstance<nb::str>(given) ? nb::str(given).c_str() : ""};
}

Specialization choices_of(const Graph& graph, const nb::dict& settings) {
  Specialization choices{.shapes = nb::cast<std::map<std::string, int64_t>>(settings["shapes"]),
                         .state = nb::cast<std::map<std::string, std::string>>(settings["state"])};
  for (const auto [key, value] : nb::cast<nb::dict>(settings["constants"])) {
    const auto name = nb::cast<std::string>(key);
    const auto input = std::ranges::find(graph.inputs(), name, &Value::name);
    choices.constants[name] =
        to_constant(value, input != graph.inputs().end() ? input->dtype() : DType::f32);
  }
  return choices;
}

Graph prepared(const PyGraph& model, const PyGraph& other, const Samples& samples,
               const nb::dict& settings) {
  Preparation preparation{chain_of(settings["pre"]), chain_of(settings["post"])};
  borrow_chains(preparation, *other.graph);
  const Graph& graph = *model.graph;
  return prepare(is_prepared(graph) ? graph : specialize(graph, choices_of(graph, settings)),
                 samples, preparation);
}

Criteria criteria_of(const nb::dict& settings) {
  const auto task = nb::cast<std::optional<std::string>>(settings["task"]);
  return {task ? std::optional(parse_purpose(*task)) : std::nullopt,
          nb::cast<std::optional<double>>(settings["tolerance"]),
          nb::cast<double>(settings["threshold"]), nb::cast<double>(settings["overlap"])};
}

Options engine_of(const nb::dict& settings) {
  return {nb::cast<Names>(settings["backends"]), nb::cast<int>(settings["threads"])};
}

// Calling Python also lets it raise KeyboardInterrupt.
ProgressCallback progress_of(const nb::dict& settings) {
  return [function = share(settings["progress"])](std::string_view stage, size_t done, size_t all) {
    const nb::gil_scoped_acquire gil;
    (*function)(stage, done, all);
  };
}

nb::tuple run_quantizer(const PyGraph& model, const Samples& samples,
                        std::optional<Samples> held_out, const Names& precisions, nb::handle cost,
                        const nb::dict& settings) {
  QuantizeOptions options{criteria_of(settings), engine_of(settings), {}, std::move(held_out)};
  for (const std::string& name : precisions) options.precisions.push_back(parse_precision(name));
  options.progress = progress_of(settings);
  if (!cost.is_none()) {
    options.cost = [function = share(cost)](const std::string& layer, Precision precision) {
      const nb::gil_scoped_acquire gil;
      return nb::cast<double>((*function)(to_str(layer), to_string(precision)));
    };
  }
  const Graph graph = prepared(model, PyGraph(), samples, settings);
  Quantized result = without_gil([&] { return quantize(graph, samples, options); });
  const nb::object found =
      result.graph ? nb::cast(PyGraph{std::make_shared<Graph>(std::move(*result.graph))})
                   : nb::none();
  return nb::make_tuple(found, to_json(result.report), to_str(to_string(result.report)));
}

nb::tuple run_comparison(const PyGraph& first, const PyGraph& second, const Samples& samples,
                         std::optional<std::filesystem::path> truth, size_t worst,
                         const nb::dict& settings) {
  const CompareOptions options{
      criteria_of(settings), engine_of(settings), engine_of(settings), std::move(truth), worst,
      progress_of(settings)};
  const Graph a = prepared(first, second, samples, settings);
  const Graph b = prepared(second, first, samples, settings);
  const Comparison result = without_gil([&] { return compare(a, b, samples, options); });
  return nb::make_tuple(to_json(result), to_str(to_string(result)));
}

}  // namespace

void bind_tools(nb::module_& module) {
  const auto any = nb::arg().none();
  const nb::class_<Samples> opaque(module, "Samples");
  module.def("samples_in", samples_in);
  module.def("samples_of", samples_of);
  module.def("quantize", run_quantizer, nb::arg(), nb::arg(), any, nb::arg(), any, nb::arg());
  module.def("compare", run_comparison, nb::arg(), nb::arg(), nb::arg(), any, nb::arg(), nb::arg());
}

}  // namespace whimbrel::python
