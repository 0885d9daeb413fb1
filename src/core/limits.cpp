#include <algorithm>
#include <array>
#include <atomic>

#include "core/claimed_memory.h"
#include "core/limit_checks.h"
#include "core/processors.h"
#include "whimbrel/suggestion.h"

namespace whimbrel {
namespace {

struct Setting {
  std::string_view name;
  std::atomic<int64_t> value;
  int64_t most;  // up to which the stack and the arithmetic on sizes hold
};

constexpr int64_t ask_the_system = -1;

constinit std::array<Setting, 8> settings{{
    {"nesting", 32, 256},
    {"nodes", 1 << 20, INT32_MAX},
    {"folded_bytes", 1 << 20, int64_t{1} << 40},
    {"tensor_bytes", int64_t{1} << 40, int64_t{1} << 40},
    {"memory_bytes", ask_the_system, int64_t{1} << 50},
    {"pixels", 1 << 28, int64_t{1} << 32},
    {"samples", 1 << 29, int64_t{1} << 36},
    {"milliseconds", 0, int64_t{1} << 40},
}};

constinit std::atomic<int64_t> claimed = 0;

Setting& setting_of(Limit limit) { return settings[static_cast<size_t>(limit)]; }

int64_t claim(size_t bytes) {
  // Any system has this much, and asking it takes longer than loading a small model.
  constexpr int64_t surely_there = 32 << 20;
  const Setting& setting = setting_of(Limit::memory_bytes);
  const auto more = static_cast<int64_t>(std::min<size_t>(bytes, setting.most + 1));
  const int64_t held = claimed.fetch_add(more, std::memory_order_relaxed);
  if ((held + more > surely_there || setting.value != ask_the_system) &&
      held + more > limit_on(Limit::memory_bytes)) {
    claimed.fetch_sub(more, std::memory_order_relaxed);
    refuse_past(Limit::memory_bytes,
                fmt::format("out of memory: taking {} bytes on top of {}", bytes, held));
  }
  return more;
}

class ClaimedHeap final : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t alignment) override {
    const int64_t taken = claim(bytes);
    try {
      return std::pmr::new_delete_resource()->allocate(bytes, alignment);
    } catch (...) {
      claimed -= taken;
      throw;
    }
  }
  void do_deallocate(void* block, size_t bytes, size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(block, bytes, alignment);
    claimed -= static_cast<int64_t>(bytes);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

int64_t limit_on(Limit limit) {
  std::atomic<int64_t>& value = setting_of(limit).value;
  if (int64_t known = value.load(std::memory_order_relaxed); known == ask_the_system) {
    // The rest is for the program itself, and for what is not counted.
    value.compare_exchange_strong(known, usable_memory() / 10 * 9);
  }
  return value.load(std::memory_order_relaxed);
}

void refuse_past(Limit limit, std::string_view what) {
  const Setting& setting = setting_of(limit);
  const int64_t value = limit_on(limit);
  fail(ErrorCode::limit, "{} is past the limit {}={} ({})", what, setting.name, value,
       value < setting.most ? "set_limit or --limit raises it" : "it goes no higher");
}

std::map<std::string, int64_t> limits() {
  std::map<std::string, int64_t> all;
  for (size_t i = 0; i < settings.size(); ++i) {
    all[std::string(settings[i].name)] = limit_on(static_cast<Limit>(i));
  }
  return all;
}

void set_limit(std::string_view name, int64_t value) {
  auto* const found = std::ranges::find(settings, name, &Setting::name);
  if (found == settings.end()) {
    fail("there is no limit \"{}\"{}", name, suggestion(name, settings, &Setting::name));
  }
  require(value >= 0 && value <= found->most, "the limit {} must be from 0 to {}, but is {}", name,
          found->most, value);
  found->value = value;
}

Deadline::Deadline(std::chrono::milliseconds time)
    : check_(
          [start = std::chrono::steady_clock::now(), time] {
            using std::chrono::milliseconds;
            if (floor<milliseconds>(std::chrono::steady_clock::now() - start) < time) return;
            if (time.count() > 0 && time.count() == limit_on(Limit::milliseconds)) {
              refuse_past(Limit::milliseconds, "the time taken");
            }
            fail(ErrorCode::limit, "the deadline of {} ms has passed", time.count());
          },
          std::chrono::milliseconds(1)) {}

std::optional<Deadline> usual_deadline() {
  const std::chrono::milliseconds time(limit_on(Limit::milliseconds));
  return time.count() > 0 ? std::optional<Deadline>(time) : std::nullopt;
}

MemoryClaim::~MemoryClaim() { claimed.fetch_sub(bytes_, std::memory_order_relaxed); }

void MemoryClaim::add(size_t bytes) { bytes_ += claim(bytes); }

int64_t MemoryClaim::total() { return claimed; }

std::pmr::memory_resource* claimed_memory() {
  // It is never destroyed, since a static model may die later.
  static auto* const heap = new ClaimedHeap;
  return heap;
}

}  // namespace whimbrel
