// The C++ halves of the scheduler and of streams. whimbrel/_serving.py has the others.

#include <algorithm>
#include <chrono>
#include <utility>

#include <nanobind/stl/optional.h>

#include "py_model.h"
#include "whimbrel/scheduler.h"
#include "whimbrel/stream.h"

using namespace nanobind::literals;

namespace whimbrel::python {
namespace {

// The object's threads may be waiting for the GIL when it has to wait for them.
template <class T, class... Arguments>
std::shared_ptr<T> with_threads(Arguments&&... arguments) {
  return {without_gil([&] { return new T(std::forward<Arguments>(arguments)...); }),
          [](T* object) { without_gil([&] { delete object; }); }};
}

// Carries any Python object from the thread that reads it to the one that prepares it.
struct Parcel final : Buffer {
  explicit Parcel(nb::handle item) : Buffer(nullptr, 0), item(share(item)) {}
  Shared item;
};

class PyStream {
 public:
  PyStream(const PyModel& model, const nb::callable& read, const nb::callable& prepare, int workers)
      : model_(model) {
    const Source source = [read = share(read)]() -> std::optional<Feed> {
      const nb::gil_scoped_acquire gil;
      const nb::tuple item((*read)());
      if (item.empty()) return std::nullopt;
      return Feed{{"", Tensor(DType::u8, {0}, std::make_shared<Parcel>(item[0]))}};
    };
    const auto unwrap = [&model, prepare = share(prepare)](const Feed& feed) {
      const nb::gil_scoped_acquire gil;
      return model.feed((*prepare)(*static_cast<Parcel&>(*feed.at("").tensor().buffer()).item));
    };
    stream_ = with_threads<Stream>(model.model, source, StreamOptions{unwrap, workers});
  }

  nb::object next() const {
    const std::shared_ptr<Stream> stream = stream_;  // another thread may close it meanwhile
    const std::optional<Outputs> outputs =
        stream ? without_gil([&] { return stream->next(); }) : std::nullopt;
    return outputs ? nb::object(model_.to_dict(*outputs)) : nb::none();
  }

  void close() { stream_ = nullptr; }

 private:
  const PyModel& model_;  // kept alive by Python
  std::shared_ptr<Stream> stream_;
};

[[noreturn]] void raise_as(const char* name, const Error& error) {
  PyErr_SetString(nb::module_::import_("concurrent.futures").attr(name).ptr(), error.what());
  throw nb::python_error();
}

// `finish` gets a function that gives the outputs, or raises.
Scheduler::Callback to_callback(nb::handle model, nb::handle finish) {
  return [model = share(model), finish = share(finish)](std::future<Outputs> ready) {
    const nb::gil_scoped_acquire gil;
    (*finish)(nb::cpp_function([model, outputs = ready.share()] {
      try {
        return nb::cast<const PyModel&>(*model).to_dict(outputs.get());
      } catch (const Cancelled& error) {
        raise_as("CancelledError", error);
      } catch (const Expired& error) {
        raise_as("TimeoutError", error);
      }
    }));
  };
}

struct PyScheduler {
  PyScheduler(int workers, size_t capacity)
      : scheduler(with_threads<Scheduler>(SchedulerOptions{workers, capacity})) {}

  Scheduler::RequestId submit(const PyModel& model, nb::handle inputs, uint8_t priority,
                              std::optional<double> timeout, bool waits, nb::handle start,
                              nb::handle finish) const {
    RequestOptions options{.priority = static_cast<Priority>(priority), .waits = waits};
    constexpr double forever = 1e9;
    if (timeout && *timeout < forever) {
      options.deadline =
          std::chrono::steady_clock::now() +
          std::chrono::nanoseconds(static_cast<int64_t>(std::max(*timeout, 0.0) * 1e9));
    }
    options.on_start = [start = share(start)] {
      const nb::gil_scoped_acquire gil;
      return nb::cast<bool>((*start)());
    };
    const Feed feed = model.feed(inputs);
    const Scheduler::Callback callback = to_callback(nb::find(model), finish);
    return without_gil([&] { return scheduler->submit(model.model, feed, options, callback); });
  }

  std::shared_ptr<Scheduler> scheduler;
};

}  // namespace

void bind_serving(nb::module_& module) {
  nb::class_<PyStream>(module, "Stream")
      .def(nb::init<const PyModel&, const nb::callable&, const nb::callable&, int>(),
           nb::keep_alive<1, 2>())
      .def("next", &PyStream::next)
      .def("close", &PyStream::close);

  using Self = const PyScheduler&;
  const nb::call_guard<nb::gil_scoped_release> released;
  nb::class_<PyScheduler>(module, "Scheduler")
      .def(nb::init<int, size_t>())
      .def("submit", &PyScheduler::submit, "model"_a, "inputs"_a, "priority"_a, "timeout"_a.none(),
           "waits"_a, "start"_a, "finish"_a)
      .def(
          "cancel", [](Self self, uint64_t id) { return self.scheduler->cancel(id); }, released)
      .def(
          "waiting", [](Self self) { return self.scheduler->waiting(); }, released)
      .def("shutdown", [](Self self, bool cancel) { self.scheduler->shutdown(cancel); }, released);
}

}  // namespace whimbrel::python
