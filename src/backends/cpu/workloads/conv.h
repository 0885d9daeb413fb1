#pragma once

// The algorithms of channels-last convolution. Each packs weights in its own way.

#include <array>
#include <cstdint>
#include <memory>

#include "backends/backend.h"
#include "backends/cpu/epilogue_recipe.h"
#include "backends/cpu/machine.h"
#include "backends/cpu/workloads/gemm_grid.h"
#include "ops/nn/window.h"

namespace whimbrel::cpu {

/// The weights of a convolution, apart from their values.
struct Filters {
  int64_t groups;
  int64_t inputs;   // channels of one group
  int64_t outputs;  // likewise
  int64_t taps;
};

/// A convolution or a pool over concrete shapes. Missing spatial axes lead, with an extent of 1.
struct Geometry {
  Geometry(const Window& window, const Extents& input, std::span<const int64_t> kernel);

  /// For two spatial axes or one.
  Window2D plane() const;
  int64_t output_pixels() const { return batch * axes[0].output * axes[1].output * axes[2].output; }

  int64_t batch;
  int64_t channels;  // of the input
  std::array<WindowAxis, 3> axes;
};

struct ConvPlan {
  const Machine& machine;
  Filters filters;
  Geometry geometry;
  const EpilogueRecipe& epilogue;
};

/// A task that is handed its packed weights.
class ConvTask {
 public:
  virtual ~ConvTask() = default;
  virtual void run(const Call& call, Packed weights, float* scratch) const = 0;

  int64_t scratch_floats = 0;
  InputSet overwritable{};
};

/// One algorithm, for one set of filters.
class ConvAlgorithm {
 public:
  virtual ~ConvAlgorithm() = default;
  virtual std::string name() const = 0;
  virtual int64_t packed_floats() const = 0;
  /// How much `pack` needs beside its result.
  virtual int64_t spare_floats() const { return 0; }
  /// `weights` are [outputs, inputs, taps].
  virtual void pack(const float* weights, float* spare, float* packed) const = 0;
  virtual std::unique_ptr<ConvTask> plan(const ConvPlan& plan) const = 0;
};

std::unique_ptr<ConvAlgorithm> direct_conv(const Kernels& kernels, const Filters& filters,
                                           int64_t runs);
/// Null unless whole groups, with as many outputs as inputs, share a vector.
std::unique_ptr<ConvAlgorithm> depthwise_conv(const Kernels& kernels, const Filters& filters,
                                              int64_t kernel_width);
std::unique_ptr<ConvAlgorithm> winograd_conv(const Kernels& kernels, const Filters& filters);
std::unique_ptr<ConvAlgorithm> line_winograd_conv(const Kernels& kernels, const Conv& conv,
                                                  const Filters& filters, const Extents& weights);

bool suits_line_winograd(const Conv& conv, const Extents& weights);
/// The time that it takes over the direct product's, for an output of this shape.
double line_winograd_share(int64_t lanes, const Conv& conv, const Extents& weights,
                           const Extents& output);

/// The direct algorithm copies its input into the padding, which could dwarf the work.
bool has_modest_padding(const Conv& conv, const Extents& weights);

/// Packs `count` filters as the B of a product whose depth runs over taps, then channels, and is
/// cut into `parts` that are packed one by one. `spare` holds as many floats as those filters.
void pack_filters(const Kernels& kernels, const Filters& filters, int64_t parts,
                  const float* weights, int64_t count, float* spare, float* packed);

}  // namespace whimbrel::cpu
