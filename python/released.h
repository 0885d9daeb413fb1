#pragma once

#include <chrono>

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "whimbrel/interrupt.h"

namespace whimbrel::python {

/// While it lives, other threads have the GIL, and Ctrl-C ends a run on this one.
class Released {
 private:
  // Only the main thread handles signals.
  static void handle_signals() {
    if (gettid() != getpid()) return;
    const nanobind::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
  }

  // Seldom, because a busy thread may keep the GIL for 5 ms.
  InterruptCheck check_{handle_signals, std::chrono::milliseconds(200)};
  nanobind::gil_scoped_release released_;
};

template <class Work>
auto without_gil(const Work& work) {
  const Released released;
  return work();
}

}  // namespace whimbrel::python
