#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/process.h"
#include "whimbrel/stream.h"

namespace whimbrel {

/// Reads items on one thread, works on them on others, and hands them over in their order.
class Conveyor {
 public:
  struct Item {
    Feed inputs{};
    std::optional<Outputs> outputs{};
  };
  using Work = std::function<void(Item&)>;

  /// At most `ahead` items are on their way. Without workers, they are handed over as read.
  Conveyor(Source source, size_t ahead, Work work = {}, int workers = 0);
  Conveyor(const Conveyor&) = delete;
  Conveyor& operator=(const Conveyor&) = delete;
  ~Conveyor() { stop(); }

  /// Nothing at the source's end. Throws what reading the item or working on it threw.
  std::optional<Item> next();

 private:
  enum class Stage : uint8_t { read, taken, done };
  struct Place {
    Item item{};
    std::exception_ptr failure{};
    Stage stage = Stage::read;
  };

  void read_items();
  void work_on_items();
  void stop();

  Source source_;
  size_t ahead_;
  Work work_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Place> places_;         // adding and removing at its ends moves no other
  std::exception_ptr last_failure_;  // for want of memory, no place could be added
  bool has_ended_ = false;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace whimbrel
