#include "runtime/request_queue.h"

#include <algorithm>

namespace whimbrel {

void RequestQueue::add(Id id, Request&& request) {
  auto& line = lines_.at(static_cast<size_t>(request.options.priority));
  std::set<std::pair<Time, Id>> deadline;  // apart until nothing can fail any more
  if (request.options.deadline) deadline.emplace(*request.options.deadline, id);
  line.emplace(id, std::move(request));
  deadlines_.merge(deadline);
}

std::optional<Request> RequestQueue::take(Id id) {
  for (auto& line : lines_) {
    auto entry = line.extract(id);
    if (!entry) continue;
    if (const auto& deadline = entry.mapped().options.deadline) deadlines_.erase({*deadline, id});
    return std::move(entry.mapped());
  }
  return std::nullopt;
}

// After three turns in a row, a line gives one to those below it.
std::optional<Request> RequestQueue::take_next() {
  constexpr int longest_streak = 3;
  for (size_t level = 0; level < lines_.size(); ++level) {
    const bool others_wait = std::any_of(lines_.begin() + level + 1, lines_.end(),
                                         [](const auto& line) { return !line.empty(); });
    if (lines_[level].empty() || (others_wait && streaks_[level] == longest_streak)) {
      streaks_[level] = 0;
      continue;
    }
    streaks_[level] = others_wait ? streaks_[level] + 1 : 0;
    return take(lines_[level].begin()->first);
  }
  return std::nullopt;
}

}  // namespace whimbrel
