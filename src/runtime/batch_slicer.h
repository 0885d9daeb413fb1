#pragma once

// Runs a large batch a few rows at a time, where the rows provably do not meet. A layer's result
// then stays in the caches, and each thread can take slices of its own, with no waiting between
// layers.

#include <deque>
#include <span>
#include <vector>

#include "runtime/compiled_model.h"
#include "runtime/frame.h"

namespace whimbrel {

class BatchSlicer {
 public:
  /// The frame and the workspace are the context's, and serve the calling thread.
  BatchSlicer(const CompiledModel& model, Frame& frame, Workspace& workspace);

  /// Whether these inputs, in the program's order, are better run in slices. If so, `run` is next.
  bool takes(std::span<const Datum* const> inputs);
  /// A result that already holds a tensor of the right shape is written there.
  void run(std::span<const Datum* const> inputs, std::span<Datum> results);

  /// Of the other threads' arenas.
  size_t working_bytes() const;
  void trim();

 private:
  struct Lane {
    explicit Lane(const CompiledModel& model);

    Frame frame;
    Workspace workspace;
  };

  void choose_slices(std::span<const Datum* const> inputs);
  void run_slice(int64_t slice, int thread, std::span<const Datum* const> inputs,
                 std::span<const Datum> results);

  const CompiledModel& model_;
  Frame& frame_;
  Workspace& workspace_;
  bool may_slice_;
  int threads_;  // that may take slices of their own
  std::deque<Lane> lanes_;
  std::vector<Datum> parts_;  // by thread, then by output
  std::vector<Workspace::Spares> spares_;

  // For the shapes that came last.
  std::vector<Extents> input_shapes_;
  std::vector<Extents> output_shapes_;
  int64_t slices_ = 1;
};

}  // namespace whimbrel
