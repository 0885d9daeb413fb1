#pragma once

// Layers over large pictures, each of which feeds only the next, run a band of lines at a time.
// What passes between them then stays in a core's cache, and threads do not wait for each other.
// A band is planned like any small picture, so kernels know nothing of this.

#include <array>
#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "runtime/band_schedule.h"

namespace whimbrel {

struct Step;

/// A step whose output's lines each follow from a few of its first input's.
struct Layer {
  /// Nothing for any other step. The descriptors need to last only while planning.
  static std::optional<Layer> of(const Step& step, const Task& task,
                                 std::vector<const Descriptor*> inputs, const Type& output);

  /// Whether its output is large enough for bands to pay.
  bool is_large() const;

  const Step* step = nullptr;
  std::vector<const Descriptor*> inputs;
  Type output;
  int threads = 1;
  WindowAxis y{};
  WindowAxis x{};
  InputSet by_line{};  // further inputs that have a line for each of the output's
  size_t weight_bytes = 0;
};

class Stretch {
 public:
  static constexpr size_t most_layers = 8;
  static constexpr size_t most_inputs = 8;

  /// Of as many of the first layers as gain from it. Null if they are fewer than two.
  static std::unique_ptr<Stretch> of(std::span<const Layer> layers);

  Stretch(std::span<const Layer> layers, const BandSchedule& schedule);

  size_t size() const { return stages_.size(); }
  size_t scratch_bytes() const { return thread_bytes_ * calls_.size(); }

  /// `operands` are each step's inputs, output and scratch memory, of which the last one's serves
  /// all.
  void run(std::span<const Tensor> operands, ThreadPool& threads) const;

 private:
  struct Stage {
    size_t first_operand;
    size_t inputs;
    InputSet by_line;
    size_t buffer;  // where it starts in a thread's scratch memory
  };
  struct BandCall {
    Turn turn;
    const Task* task;
  };

  std::unique_ptr<Task> plan_band(const Layer& layer, const Turn& turn);
  void run_band(const BandCall& call, std::span<const Tensor> operands, size_t start) const;

  std::vector<Stage> stages_;
  std::deque<Op> padded_ops_;
  std::map<std::array<int64_t, 4>, std::unique_ptr<Task>> tasks_;
  std::vector<std::vector<BandCall>> calls_;  // by thread
  size_t buffer_bytes_ = 0;
  size_t thread_bytes_ = 0;  // the buffers, and then the tasks' scratch memory
  mutable ThreadPool alone_{1};
};

}  // namespace whimbrel
