#include "ops/text/word_memory.h"

#include <atomic>

namespace whimbrel::text {

WordMemory::WordMemory() {
  static std::atomic<uint64_t> made = 0;
  owner_ = ++made;
}

WordMemory::Slot* WordMemory::own_slots() {
  thread_local std::vector<Slot> slots(size_t{1} << position_bits);
  return slots.data();
}

}  // namespace whimbrel::text
