#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "bindings.h"
#include "released.h"
#include "whimbrel/error.h"
#include "whimbrel/model.h"

namespace whimbrel::python {

/// A model, and the names of its ports as Python strings, so that a run makes none.
class PyModel {
 public:
  explicit PyModel(Model compiled, nb::object options = nb::none())
      : model(std::move(compiled)), options(std::move(options)) {
    for (size_t i = 0; i < model.inputs().size(); ++i) {
      input_positions_[to_str(model.inputs()[i].name)] = i;
    }
    for (const Port& port : model.outputs()) output_names_.push_back(to_str(port.name));
  }

  // Converts the inputs, and calls `body` on them without the GIL.
  template <class Body>
  auto call(nb::handle mapping, Body body) const {
    const nb::dict given =
        nb::isinstance<nb::dict>(mapping) ? nb::borrow<nb::dict>(mapping) : as_dict(mapping);
    std::vector<NamedInput> inputs;
    std::vector<std::string> unknown_names;
    inputs.reserve(given.size());
    for (const auto [name, value] : given) {
      if (PyObject* position = PyDict_GetItem(input_positions_.ptr(), name.ptr())) {
        inputs.push_back(convert(model.inputs()[PyLong_AsSize_t(position)], value));
      } else {
        unknown_names.emplace_back(nb::str(name).c_str());
      }
    }
    // The runtime words the refusal of these.
    for (const std::string& name : unknown_names) inputs.insert(inputs.begin(), {name, {}});
    const Released released;
    return body(std::span<const NamedInput>(inputs));
  }

  template <class Runner>
  nb::dict run(Runner& runner, nb::handle mapping) const {
    return to_dict(call(mapping, [&](auto inputs) { return runner.run(inputs); }));
  }

  // The inputs of a later run. They still lie in the caller's arrays.
  Feed feed(nb::handle mapping) const {
    return call(mapping, [](std::span<const NamedInput> inputs) {
      Feed named;
      for (const auto& [name, datum] : inputs) named.emplace(name, datum);
      return named;
    });
  }

  nb::dict to_dict(const Outputs& outputs) const {
    nb::dict arrays;
    for (size_t i = 0; i < outputs.size(); ++i) {
      arrays[output_names_[i]] = to_python(outputs.datum(i));
    }
    return arrays;
  }

  Model model;
  /// The arguments with which `load` makes the same model of its saved form, or None if none do.
  nb::object options;

 private:
  static nb::dict as_dict(nb::handle mapping) {
    if (!nb::hasattr(mapping, "keys")) {
      throw Error(ErrorCode::invalid,
                  std::string("expected a dict from input names to arrays, but found ") +
                      nb::inst_name(mapping).c_str());
    }
    nb::dict copy;
    copy.update(mapping);
    return copy;
  }

  static NamedInput convert(const Port& port, nb::handle value) {
    try {
      return {port.name, to_input(value, port.type)};
    } catch (const Error& error) {
      throw Error(error.code(), "input \"" + port.name + "\": " + error.what());
    }
  }

  nb::dict input_positions_;
  std::vector<nb::str> output_names_;
};

}  // namespace whimbrel::python
