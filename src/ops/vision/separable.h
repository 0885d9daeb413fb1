#pragma once

// A filter that works along one axis of a picture and then along the other: resizing and blurring.

#include <cstdint>
#include <memory_resource>

#include "core/claimed_memory.h"
#include "ops/vision/taps.h"
#include "whimbrel/ops/vision_pixels.h"

namespace whimbrel::vision {

/// The first pass runs across, unless `down_first`. Its sums are rounded to `fraction_bits` below a
/// level, and kept within `lowest()` and `highest()`. Those of the second are rounded to levels.
struct Separable {
  static constexpr int fraction_bits = 4;

  Separable(const Framing& framing, std::pmr::memory_resource* memory);
  Separable(const GaussianBlur& blur, Size picture, std::pmr::memory_resource* memory);

  int16_t lowest() const { return clips ? 0 : INT16_MIN; }
  int16_t highest() const { return clips ? 255 << fraction_bits : INT16_MAX; }

  /// Fills the border of the output, and gives the part that is filtered. That may be empty.
  Target fill_border(const Target& output) const;
  /// The reference kernel.
  void apply(const Source& input, const Target& output) const;

  Taps rows;
  Taps columns;
  Levels fill{};
  bool clips = true;
  bool down_first = false;
  /// Pixels keep their values and their neighbours.
  bool is_copy = false;
};

/// Holds the tables of a reference kernel on the stack, unless they are unusually large.
class StackMemory {
 public:
  std::pmr::memory_resource* get() { return &resource_; }

 private:
  std::array<std::byte, size_t{64} << 10> bytes_;
  std::pmr::monotonic_buffer_resource resource_{bytes_.data(), bytes_.size(), claimed_memory()};
};

}  // namespace whimbrel::vision
