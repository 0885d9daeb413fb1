// Executor, and lists of transforms as Python writes them.

#include "whimbrel/executor.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "py_model.h"
#include "whimbrel/chain.h"
#include "whimbrel/error.h"

using namespace nanobind::literals;

namespace whimbrel::python {
namespace {

// The function gets a copy, and its result is copied: it could keep either, and write into it.
Op function_of(nb::handle callable, std::optional<Type> gives) {
  const auto body = [function = share(callable)](const Tensor& tensor) {
    const nb::gil_scoped_acquire gil;
    return to_constant((*function)(to_python(Datum(tensor.clone()))), tensor.dtype());
  };
  return transforms::Function(body, std::move(gives));
}

// A Python float is an f32, and an int an i64. What a path or a Pillow image becomes is up to the
// executor whose first transform reads it, if any does.
Datum datum_of(nb::handle value, const Executor* reader) {
  if (reader != nullptr && !is_plain_input(value) && !reader->transforms().empty()) {
    const std::vector<Type> taken = reader->transforms()[0].takes();
    if (!taken.empty()) return to_input(value, taken[0]);
  }
  return to_datum(value, nb::isinstance<nb::int_>(value) ? DType::i64 : DType::f32);
}

Row row_of(const Executor* reader, const nb::tuple& values, const nb::dict& named = nb::dict()) {
  Row row;
  row.reserve(values.size() + named.size());
  const auto add = [&](std::string name, nb::handle value) {
    row.emplace_back(std::move(name), datum_of(value, row.empty() ? reader : nullptr));
  };
  for (const nb::handle value : values) add({}, value);
  for (const auto [name, value] : named) add(nb::cast<std::string>(name), value);
  return row;
}

// From a dict, a tuple or one value.
Row row_of_item(const Executor* reader, nb::handle item) {
  if (nb::isinstance<nb::dict>(item))
    return row_of(reader, nb::tuple(), nb::borrow<nb::dict>(item));
  return row_of(
      reader, nb::isinstance<nb::tuple>(item) ? nb::borrow<nb::tuple>(item) : nb::make_tuple(item));
}

// Making and hashing a key takes as long as making an array, and the same few come again and again.
nb::object key_for(const std::string& name) {
  constexpr size_t max_kept = 32;
  static std::vector<std::pair<std::string, nb::handle>> kept;  // under the GIL, and for good
  for (const auto& [known, key] : kept) {
    if (known == name) return nb::borrow(key);
  }
  nb::str key = to_str(name);
  if (kept.size() < max_kept) kept.emplace_back(name, key.inc_ref());
  return key;
}

nb::dict dict_of(const Row& row) {
  nb::dict columns;
  for (const auto& [name, datum] : row) columns[key_for(name)] = to_python(datum);
  return columns;
}

// Tokenising a sentence takes a microsecond or two, and getting the GIL back from a busy thread
// takes milliseconds. Other transforms may plan under a lock, whose holder may need the GIL.
bool keeps_gil(const Executor& executor, nb::handle value) {
  const std::vector<Op>& transforms = executor.transforms();
  return nb::isinstance<nb::str>(value) && nb::len(value) <= 256 && transforms.size() == 1 &&
         transforms[0].name() == "text.Tokenizer";
}

nb::object one(const Executor& self, nb::handle input) {
  const Datum datum = datum_of(input, &self);
  return to_python(Datum(without_gil([&] { return self.one(datum); })));
}

// Single values give arrays, unless a result would then be lost. All else gives dicts.
nb::list batch(const Executor& self, const nb::iterable& items) {
  std::vector<Row> rows;
  bool has_rows = false;
  for (const nb::handle item : items) {
    rows.push_back(row_of_item(&self, item));
    has_rows = has_rows || nb::isinstance<nb::tuple>(item) || nb::isinstance<nb::dict>(item);
  }
  nb::list results;
  for (const Row& row : without_gil([&] { return self.batch(rows); })) {
    const bool is_sole = row.size() == 1 || (row.size() == 2 && row[1].name == "sample_rate");
    results.append(is_sole && !has_rows ? to_python(row[0].datum) : dict_of(row));
  }
  return results;
}

template <class Self>
nb::dict row(Self self, const nb::args& values, const nb::kwargs& named) {
  const Executor* reader = nullptr;
  if constexpr (std::is_same_v<Self, const Executor&>) reader = &self;
  const Row inputs = row_of(reader, values, named);
  return dict_of(without_gil([&] { return self.row(inputs); }));
}

}  // namespace

std::vector<Op> to_transforms(nb::handle given) {
  if (nb::isinstance<Op>(given)) return {nb::cast<Op>(given)};
  if (nb::isinstance<nb::str>(given) || nb::hasattr(given, "__fspath__")) {
    return parse_chain(nb::str(given).c_str());
  }
  if (PyCallable_Check(given.ptr()) != 0) return {function_of(given, {})};
  if (!nb::isinstance<nb::list>(given) && !nb::isinstance<nb::tuple>(given)) {
    throw Error(ErrorCode::invalid,
                std::string("expected a transform, a function, a chain or a list, but found ") +
                    nb::inst_name(given).c_str());
  }
  std::vector<Op> transforms;
  for (const nb::handle part : given) {
    for (Op& transform : to_transforms(part)) transforms.push_back(std::move(transform));
  }
  return transforms;
}

void bind_executor(nb::module_& module) {
  module.def("Compose", to_transforms, "transforms"_a,
             "A flat list of the transforms in a list, a chain's text, a preset or a file.");
  module.def("Function", function_of, "function"_a, "gives"_a = nb::none(),
             "A transform from a function of one array. Its result has the Type `gives`, or else "
             "the element type and rank of its argument.");

  nb::class_<Executor> executor(module, "Executor", "Applies transforms. Threads may share it.");
  nb::class_<Executor::Stream>(executor, "Stream", "One clip, a chunk at a time.")
      .def("row", row<Executor::Stream&>, "The results that this chunk completes.")
      .def(
          "flush",
          [](Executor::Stream& self) { return dict_of(without_gil([&] { return self.flush(); })); },
          "The results that are left at the end of the clip.");
  executor
      .def(nb::new_([](nb::handle transforms, const std::string& device, int index, int threads,
                       std::vector<std::filesystem::path> plugins, bool keep_on_device) {
             Options options = Executor::options_for(device, index);
             options.threads = threads;
             options.plugins = std::move(plugins);
             options.keep_on_device = keep_on_device;
             return Executor(to_transforms(transforms), std::move(options));
           }),
           "transforms"_a, "device"_a = "cpu", "index"_a = 0, nb::kw_only(), "threads"_a = 0,
           "plugins"_a = nb::tuple(), "keep_on_device"_a = false)
      .def("__call__", one, "input"_a, "The same as `one`.")
      .def("one", one, "input"_a, "From one array, file, picture or string to one array.")
      // The usual call then needs no tuple and no dict for its arguments.
      .def("row",
           [](const Executor& self, nb::handle value) {
             Row inputs;
             inputs.emplace_back(std::string(), datum_of(value, &self));
             const auto work = [&] { return self.row(inputs); };
             return dict_of(keeps_gil(self, value) ? work() : without_gil(work));
           })
      .def("row", row<const Executor&>, "From the values of one item to a dict of its results.")
      .def("batch", batch, "items"_a,
           "Does the items in parallel. Tuples and dicts are rows, and give dicts.")
      .def_static(
          "run",
          [](const std::vector<Executor>& executors, nb::handle item) {
            const Row inputs = row_of_item(executors.empty() ? nullptr : executors.data(), item);
            return dict_of(without_gil([&] { return Executor::run(executors, inputs); }));
          },
          "executors"_a, "inputs"_a, "Gives each executor the row of the one before.")
      .def("stream", &Executor::stream, "For transforms that keep state from chunk to chunk.")
      .def("release_device_memory", &Executor::release_device_memory,
           "Frees its working memory. Results stay valid.")
      .def("aipp_config", &Executor::aipp_config, "The chain as a configuration of Ascend's AIPP.")
      .def_prop_ro("transforms", [](const Executor& self) { return self.transforms(); });
}

}  // namespace whimbrel::python
