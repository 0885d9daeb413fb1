#pragma once

#include <array>
#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "whimbrel/scheduler.h"

namespace whimbrel {

struct Request {
  Model model;
  Feed inputs;
  RequestOptions options;
  Scheduler::Callback callback;
  std::promise<Outputs> outputs{};  // made now, so that ending the request needs no memory
};

/// The requests that wait, in the order in which they start. It has no lock of its own.
class RequestQueue {
 public:
  using Id = Scheduler::RequestId;
  using Time = std::chrono::steady_clock::time_point;

  size_t size() const { return lines_[0].size() + lines_[1].size() + lines_[2].size(); }

  /// Each id must be larger than the one before.
  void add(Id id, Request&& request);
  std::optional<Request> take(Id id);
  /// The request whose turn it is.
  std::optional<Request> take_next();

  std::optional<std::pair<Time, Id>> first_deadline() const {
    return deadlines_.empty() ? std::nullopt : std::optional(*deadlines_.begin());
  }

 private:
  std::array<std::map<Id, Request>, 3> lines_;  // by priority
  std::array<int, 3> streaks_{};  // turns that each line has had while a lower one waited
  std::set<std::pair<Time, Id>> deadlines_;
};

}  // namespace whimbrel
