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

#include "backends/packed_weights.h"
#include "core/thread_pool.h"
#include "whimbrel/graph.h"

namespace whimbrel {

/// An operator with what is known of its inputs and outputs.
struct Operation {
  const Op& op;
  Inputs in;
  std::span<const Type> out;
};

/// Copies between tensors of one size, wherever they lie, and waits for no queue.
void transfer(const Tensor& from, Tensor& to);

/// One context's order of work on a device. As it stands, it suits a device whose tasks are done
/// when they return.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Copies to, from or within the device, after the work before it. A side that is on the host may
  /// be used again as soon as it returns.
  virtual void copy(const Tensor& from, Tensor& to) { transfer(from, to); }
  /// Waits for all the work, and throws what went wrong in it. Every run ends with this.
  virtual void finish() {}
  /// Calls `enqueue`, and gives the time that the device spends on that work, for profiles.
  virtual double seconds_of(const std::function<void()>& enqueue);
};

/// The memory that one run of a task works on: the back end's own, if it has a device.
struct Call {
  InTensors in;
  OutTensors out;
  Tensor& scratch;
  ThreadPool& threads;
  Queue* queue = nullptr;  ///< From `Backend::open_queue`; null on the host.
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
  /// Above 0, the threads that may each run bands of a channels-last picture. The workload then
  /// plans for any number of lines, with the pads of the operator that it is given.
  int band_threads = 0;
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
  /// May be asked for 0 bytes. The buffer may outlive the back end.
  virtual std::shared_ptr<Buffer> allocate(size_t bytes) const { return Buffer::allocate(bytes); }
  /// Whether its tasks can work on this buffer from a caller, such as another model's output.
  virtual bool owns(const Buffer& /*buffer*/) const { return false; }
  /// One for each context, if it has a device.
  virtual std::unique_ptr<Queue> open_queue() const { return std::make_unique<Queue>(); }

  /// One listed back end must have the precision that is asked for. The others keep to f32.
  virtual bool has_precision(const std::string& precision) const { return precision == "f32"; }

  /// All that decides, beside the build, the graph and the options, which nodes it takes and what
  /// it adds to `packed`. Nothing if it cannot tell: then no packed weights are saved.
  virtual std::optional<std::string> packing_key() const { return std::nullopt; }

  PackedWeights packed;
  /// The passes that the model's options switch off.
  std::vector<std::string> disabled_passes;
};

/// As in `Options`.
struct BackendOptions {
  int threads = 1;
  std::string precision = "f32";
  bool tune = false;
};

/// The built-in back ends, whether or not they can start here.
std::vector<std::string> backend_names();

/// The built-in back end of this name. An error if there is none, or if it cannot start here.
std::shared_ptr<Backend> make_backend(const std::string& name, const BackendOptions& options = {});

}  // namespace whimbrel
