#pragma once

// Puts together one launch of a kernel: the constants that are built into its program, the numbers
// that are passed to it, and its operands. kernels/prelude.cl lists what the kernel then sees.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/opencl/device.h"
#include "backends/opencl/result.h"
#include "core/check.h"

namespace whimbrel::opencl {

struct Launch {
  std::shared_ptr<Program> program;
  size_t groups = 0;
  size_t items = 0;
  std::vector<View> operands;
  std::vector<uint32_t> numbers;

  void enqueue(const Call& call) const;
};

class Kernel {
 public:
  /// Files of kernels/. The last one has the kernel, under its own name.
  Kernel(Device& device, std::vector<std::string_view> files);

  template <class T>
  void define(std::string_view name, const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      define(name, value ? 1 : 0);
    } else {
      definitions_ += fmt::format("#define {} {}\n", name, value);
    }
  }
  /// Defines `macro(position)` as the offset of a row-major position. Only the form of that sum is
  /// built in, so other extents seldom need another program.
  void define_index(std::string_view macro, const Extents& shape, const Extents& strides);
  /// Passes a number, under this name or a new one. Gives the name.
  std::string number(int64_t value, std::string_view name = {});
  /// The kernel may read `width` neighbours at once.
  void operand(std::string_view name, const View& view, int64_t width = 1);

  /// Defines `finish(ARGUMENTS, row, column, values)` and WIDTH. A row is a position in the first
  /// `row_axes` axes of the result, and a column in the others.
  void finish(const Result& result, int64_t width, size_t row_axes = 0);
  /// Defines `begin(ARGUMENTS, row, column, floats)`, which gives a run of `width` results instead
  /// of storing it. The columns are the last axis.
  void begin(const Result& result, int64_t width);

  /// Tells this launch from all that could run at another speed.
  std::string signature() const;
  /// Builds the program. Nothing if the device cannot run it in work-groups of this size.
  std::optional<Launch> launch(int64_t groups, int64_t items) const;
  /// With an item for each of `positions` / `width`. The kernel gets the former as `count`.
  Launch launch_over(int64_t positions, int64_t width = 1, int64_t most_items = 128);

 private:
  std::string index(std::string_view position, const Extents& shape, const Extents& strides);
  /// Passes an operand of the result. Gives its element for `row` and `column`.
  std::string open(std::string_view name, const View& view, const Result& result, int64_t width,
                   size_t row_axes);
  /// The statements that take the values `x0` through the formula into the run `results`.
  std::string apply(const Result& result, int64_t width, size_t row_axes);
  void define_run(std::string_view name, DType dtype, int64_t width);
  std::string source() const;

  Device& device_;
  std::vector<std::string_view> files_;
  std::string definitions_;
  std::string functions_;
  std::vector<std::string> operand_names_;
  std::vector<std::string> number_names_;
  bool is_exact_ = false;
  Launch launch_;
};

/// The usual size of a work-group: a power of two.
int64_t usual_items(const Device& device);

/// Halves `items` until `build` gives a launch. An error if it never does.
Launch fit_groups(int64_t items, const std::function<std::optional<Launch>(int64_t)>& build);

}  // namespace whimbrel::opencl
