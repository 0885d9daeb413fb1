#pragma once

// What the runtime asks of a back end. A Backend serves one model. It compiles each of its nodes
// into a Workload, which plans a Task for each set of concrete shapes. A run changes neither, so
// any number of contexts share them.

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/thread_pool.h"
#include "whimbrel/graph.h"

namespace whimbrel {

/// An operator with what is known of its inputs and outputs.
struct Operation {
  const Op& op;
  Inputs in;
  std::span<const Type> out;
};

/// The memory that one run of a task works on: the back end's own, if it has a device.
struct Call {
  InTensors in;
  OutTensors out;
  Tensor& scratch;
  ThreadPool& threads;
};

class Task {
 public:
  virtual ~Task() = default;

  /// Must not allocate. It is not called if every output is empty.
  virtual void run(const Call& call) const = 0;

  size_t scratch_bytes = 0;
  /// Inputs that may lie in the same place as the first output, if they are of its size.
  InputSet overwritable{};
  /// With these shapes the output holds the bytes of the first input, and nothing needs to run.
  bool is_view = false;
};

class Workload {
 public:
  virtual ~Workload() = default;

  /// The algorithm, as placements and profiles show it.
  virtual std::string kernel() const = 0;
  /// False for a constant that the workload has taken in, and that the runtime may then free.
  virtual bool reads(size_t /*input*/) const { return true; }
  /// All shapes are static. The operation's operator outlives the task.
  virtual std::unique_ptr<Task> plan(const Operation& operation) const = 0;
};

/// A rewrite that users can switch off by its name.
struct NamedPass {
  std::string name;
  std::function<void(Graph&)> run;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  /// Why it cannot run the operation, or nothing if it can.
  virtual std::optional<std::string> refusal(const Operation& operation) const = 0;
  /// Its own passes over the nodes that are placed on it, in order.
  virtual std::vector<NamedPass> passes() const { return {}; }
  virtual std::unique_ptr<Workload> compile(const Operation& operation) = 0;

  /// Whether its tasks work on buffers from `allocate`, rather than on the host's memory.
  virtual bool has_device() const { return false; }
  virtual std::shared_ptr<Buffer> allocate(size_t bytes) const { return Buffer::allocate(bytes); }

  /// The passes that the model's options switch off.
  std::vector<std::string> disabled_passes;
};

/// The built-in back end of this name. An error if there is none, or if it cannot start here.
std::shared_ptr<Backend> make_backend(const std::string& name, int threads);

}  // namespace whimbrel
