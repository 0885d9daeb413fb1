#pragma once

// The order in which a stretch of layers makes the lines of its pictures, a band at a time. Each
// layer but the last keeps only the lines that the next one still needs.

#include <cstdint>
#include <span>
#include <vector>

#include "ops/nn/window.h"

namespace whimbrel {

struct Lines {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// One layer's turn in one band.
struct Turn {
  size_t layer = 0;
  int64_t picture = 0;
  Lines made;
  Lines read;           ///< Without the padding.
  int64_t kept = 0;     ///< Lines before `made` that its buffer must still hold, at its start.
  int64_t dropped = 0;  ///< Lines that lay before those.
  int64_t skipped = 0;  ///< Lines before `read` in the buffer of the layer before.
};

struct BandSchedule {
  /// `layers` are windows along the lines. The last one's lines, over all pictures, are shared
  /// between `threads`, which each make `height` at a time.
  BandSchedule(std::span<const WindowAxis> layers, int64_t pictures, int64_t threads,
               int64_t height);

  std::vector<std::vector<Turn>> turns;  // by thread
  std::vector<int64_t> held_lines;       // by layer: the most at once
  std::vector<int64_t> made_lines;       // by layer: threads repeat some at their borders
};

/// With those that lie in the padding.
Lines lines_under(const WindowAxis& window, Lines outputs);

}  // namespace whimbrel
