#include "runtime/band_schedule.h"

#include <algorithm>

namespace whimbrel {

Lines lines_under(const WindowAxis& window, Lines outputs) {
  const int64_t reach = (window.kernel - 1) * window.dilation + 1;
  return {outputs.begin * window.stride - window.pad_begin,
          (outputs.end - 1) * window.stride - window.pad_begin + reach};
}

BandSchedule::BandSchedule(std::span<const WindowAxis> layers, int64_t pictures, int64_t threads,
                           int64_t height)
    : turns(threads), held_lines(layers.size()), made_lines(layers.size()) {
  const int64_t picture_lines = layers.back().output;
  std::vector<Lines> held(layers.size());
  std::vector<Turn> band;
  for (int64_t thread = 0; thread < threads; ++thread) {
    const int64_t first = pictures * picture_lines * thread / threads;
    const int64_t last = pictures * picture_lines * (thread + 1) / threads;
    for (int64_t line = first; line < last;) {
      const int64_t top = line % picture_lines;
      if (line == first || top == 0) std::ranges::fill(held, Lines{});
      Lines needed{top, std::min({top + height, top + last - line, picture_lines})};
      const int64_t count = needed.size();
      band.clear();
      for (size_t layer = layers.size(); layer-- > 0;) {
        if (needed.end <= held[layer].end) {
          band.back().skipped = needed.begin - held[layer].begin;
          break;
        }
        Turn turn{
            layer, line / picture_lines, {std::max(needed.begin, held[layer].end), needed.end}, {}};
        turn.kept = turn.made.begin - needed.begin;
        turn.dropped = needed.begin - held[layer].begin;
        held[layer] = needed;
        held_lines[layer] = std::max(held_lines[layer], needed.size());
        made_lines[layer] += turn.made.size();
        const Lines under = lines_under(layers[layer], turn.made);
        needed = turn.read = {std::max<int64_t>(under.begin, 0),
                              std::min(under.end, layers[layer].input)};
        band.push_back(turn);
      }
      turns[thread].insert(turns[thread].end(), band.rbegin(), band.rend());
      line += count;
    }
  }
}

}  // namespace whimbrel
