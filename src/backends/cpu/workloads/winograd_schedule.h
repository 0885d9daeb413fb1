#pragma once

// The order of work in a Winograd convolution: transform a block of input tiles, then for each
// panel of output channels make one product for each point and transform the results. Weights lie
// as [panel][point], so a block streams them once, in order.
//
// With many tiles, each thread takes whole blocks. With few, the weights dominate: the threads then
// share each stage of one block, and each streams only its own part of the weights.

#include "backends/cpu/workloads/conv.h"

namespace whimbrel::cpu {

/// What one kind of number does at each stage.
class WinogradStages {
 public:
  /// One point's product: `rows` by `depth` words of A, and `width` columns, in whole vectors.
  struct Product {
    Planes inputs;
    int64_t weights;  // an offset, in words
    Planes sums;
    int64_t rows, depth, width;
  };

  virtual ~WinogradStages() = default;
  virtual void transform_input(Interval tiles, Planes planes) const = 0;
  virtual void multiply(const Product& product) const = 0;
  virtual void transform_output(Interval tiles, Interval columns, Planes planes) const = 0;
};

class WinogradSchedule {
 public:
  /// `depth` counts the words that a pixel's input channels take.
  WinogradSchedule(const Machine& machine, const Geometry& geometry, int64_t depth,
                   int64_t outputs);

  int64_t scratch_floats() const { return scratch_floats_; }
  void run(const WinogradStages& stages, float* scratch, ThreadPool& threads) const;

 private:
  void run_alone(const WinogradStages& stages, Interval tiles, float* inputs) const;
  void run_together(const WinogradStages& stages, Interval tiles, float* inputs,
                    ThreadPool& threads) const;
  WinogradStages::Product product(Interval tiles, Interval columns, int64_t point, float* inputs,
                                  float* products) const;

  int64_t lanes_;
  int64_t depth_;
  int64_t sharers_ = 1;  // threads that work on one block
  Partition blocks_;
  Partition panels_;
  Planes inputs_{};
  Planes products_{};
  int64_t block_floats_ = 0;
  int64_t scratch_floats_ = 0;
};

/// Whether a convolution with weights of this shape is 3x3, ungrouped and of stride 1.
bool suits_winograd(const Conv& conv, const Extents& weights);

/// The time that it takes over the direct product's. `picture` is the output's batch, height and
/// width.
double winograd_share(int64_t lanes, const Conv& conv, int64_t depth, int64_t outputs,
                      const Extents& picture);

}  // namespace whimbrel::cpu
