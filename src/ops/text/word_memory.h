#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "ops/text/pieces.h"
#include "ops/text/trie.h"

namespace whimbrel::text {

/// The ids of the short words that a model has met lately. Most of a text is a few thousand words,
/// and finding one again costs one cache line. Each thread has one table, for all models.
class WordMemory {
 public:
  WordMemory();

  /// Appends the ids of all pieces. `encode(word)` appends those of one that is not remembered.
  template <class Encode>
  void encode_all(const Pieces& pieces, std::vector<Id>& ids, const Encode& encode) const {
    Slot* slots = own_slots();
    for (const Span span : pieces.spans) {
      const std::string_view word = pieces[span];
      if (word.size() > longest_word) {
        encode(word);
        continue;
      }
      const Key key = key_of(word);
      Slot& slot = slots[position_of(key)];
      if (slot.key == key) {
        for (uint32_t i = 0; i < slot.count; ++i) ids.push_back(slot.ids[i]);
        continue;
      }
      const size_t before = ids.size();
      encode(word);
      if (ids.size() - before > slot.ids.size()) continue;
      slot.key = key;
      slot.count = ids.size() - before;
      std::memcpy(slot.ids.data(), ids.data() + before, slot.count * sizeof(Id));
    }
  }

 private:
  static constexpr size_t longest_word = 24;
  static constexpr int position_bits = 14;

  /// A word's first, middle and last bytes, which between them cover it.
  struct Key {
    uint64_t head = 0, middle = 0, tail = 0;
    uint64_t owner_and_size = 0;
    bool operator==(const Key&) const = default;
  };
  struct alignas(64) Slot {
    Key key;
    uint32_t count = 0;
    std::array<Id, 7> ids{};
  };

  template <class Word>
  static uint64_t load(const char* from) {
    Word word;
    std::memcpy(&word, from, sizeof word);
    return word;
  }

  Key key_of(std::string_view word) const {
    const char* first = word.data();
    const char* end = first + word.size();
    const uint64_t last = owner_ << 8 | word.size();
    const char* middle = first + word.size() / 2;
    if (word.size() >= 8)
      return {load<uint64_t>(first), load<uint64_t>(middle - 4), load<uint64_t>(end - 8), last};
    if (word.size() >= 4) return {load<uint32_t>(first), 0, load<uint32_t>(end - 4), last};
    return {load<uint8_t>(first), load<uint8_t>(middle), load<uint8_t>(end - 1), last};
  }

  static size_t position_of(const Key& key) {
    constexpr uint64_t golden = 0x9e3779b97f4a7c15;
    const uint64_t mixed = (key.head + (key.middle << 16) + (key.owner_and_size << 40)) * golden;
    return ((mixed >> 32) + mixed + key.tail) * golden >> (64 - position_bits);
  }

  static Slot* own_slots();

  uint64_t owner_;  // never given twice
};

}  // namespace whimbrel::text
