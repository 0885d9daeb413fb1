// Finding the best floats. They are compared as integer keys, among which NaN has a place.

#include "backends/cpu/kernels/tensor_entry_points.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr hn::RebindToSigned<Floats> ints;
using Keys = hn::Vec<decltype(ints)>;

HWY_INLINE Keys all_of(int64_t number) { return hn::Set(ints, static_cast<int32_t>(number)); }
HWY_INLINE uint64_t lanes_in(hn::Mask<decltype(ints)> mask) {
  return bits_of(hn::RebindMask(floats, mask));
}

// In the order of the numbers, with both zeros as one, and NaN the greatest.
HWY_INLINE Keys keys_of(V x) {
  const Keys size = hn::BitCast(ints, hn::Abs(x));
  const Keys keys = hn::IfThenElse(hn::BitCast(ints, x) < all_of(0), hn::Neg(size), size);
  return hn::IfThenElse(hn::RebindMask(ints, x == x), keys, all_of(INT32_MAX));
}

HWY_INLINE Keys keys_of(V x, Contest contest) {
  return keys_of(hn::Xor(x, splat(contest.smallest ? -0.0F : 0.0F)));
}

// A key above a place, so that entries compare as their keys do, and then as their places.
using Entry = uint64_t;
constexpr uint32_t sign_bit = 1U << 31;

HWY_INLINE Entry entry_of(int32_t key, int32_t place) {
  return Entry{static_cast<uint32_t>(key) ^ sign_bit} << 32 | static_cast<uint32_t>(place);
}
HWY_INLINE int32_t key_in(Entry entry) { return static_cast<int32_t>(entry >> 32 ^ sign_bit); }

// Keys with their places, which rise. Whole vectors of keys may be read.
struct List {
  int32_t* keys;
  int32_t* places;
  int64_t count;
};

// Each entry goes behind as many as are smaller, which takes no branch.
void sort_by_counting(const List list, Entry* sorted) {
  for (int64_t first = 0; first < list.count; first += lanes) {
    const int64_t last = least(first + lanes, list.count);
    const Keys own = hn::LoadU(ints, list.keys + first);
    const Keys one = all_of(1);
    Keys before = all_of(first);
    Keys after = all_of(0);
    for (int64_t i = 0; i < first; ++i)
      before = hn::IfThenElse(own < all_of(list.keys[i]), before - one, before);
    for (int64_t i = first; i < last; ++i) {
      const auto is_earlier_tie =
          hn::And(all_of(list.keys[i]) == own, all_of(i - first) < hn::Iota(ints, 0));
      before += hn::IfThenElseZero(hn::Or(all_of(list.keys[i]) < own, is_earlier_tie), one);
    }
    for (int64_t i = last; i < list.count; ++i)
      after = hn::IfThenElse(all_of(list.keys[i]) < own, after + one, after);
    int32_t positions[lanes];
    hn::StoreU(before + after, ints, positions);
    for (int64_t i = first; i < last; ++i)
      sorted[positions[i - first]] = entry_of(list.keys[i], list.places[i]);
  }
}

void sort_by_digits(const List list, Entry* sorted, Entry* spare) {
  constexpr int digits = 4;  // an even number, so that the last pass ends in `sorted`
  const auto digit = [](Entry entry, int which) { return entry >> (32 + 8 * which) & 255; };
  uint32_t next[digits][256] = {};
  for (int64_t i = 0; i < list.count; ++i) {
    const Entry entry = sorted[i] = entry_of(list.keys[i], list.places[i]);
    for (int which = 0; which < digits; ++which) ++next[which][digit(entry, which)];
  }
  for (int which = 0; which < digits; ++which) {
    uint32_t total = 0;
    for (uint32_t& start : next[which]) {
      total += start;
      start = total - start;
    }
    const Entry* from = which % 2 == 0 ? sorted : spare;
    Entry* to = which % 2 == 0 ? spare : sorted;
    for (int64_t i = 0; i < list.count; ++i) to[next[which][digit(from[i], which)]++] = from[i];
  }
}

HWY_INLINE void sort(const List& list, Entry* sorted, Entry* spare) {
  list.count <= 16 * lanes ? sort_by_counting(list, sorted) : sort_by_digits(list, sorted, spare);
}

// Makes a list of the least key in each column of a matrix as wide as the list.
HWY_INLINE void find_minima(const int32_t* keys, int64_t count, const List& minima) {
  for (int64_t column = 0; column < minima.count; column += lanes) {
    Keys smallest = all_of(INT32_MAX);
    for (int64_t i = column; i + lanes <= count; i += minima.count)
      smallest = hn::Min(smallest, hn::LoadU(ints, keys + i));
    hn::StoreU(smallest, ints, minima.keys + column);
    hn::StoreU(all_of(0), ints, minima.places + column);
  }
}

// Leaves the keys that are at most the bar, and gives them their places.
HWY_INLINE void keep_up_to(Keys bar, List& list) {
  int64_t kept = 0;
  for_each_vector(list.count, [&](int64_t i, int64_t count) HWY_ATTR {
    uint64_t passed = ~lanes_in(bar < hn::LoadU(ints, list.keys + i)) & ((1ULL << count) - 1);
    for (; passed != 0; passed &= passed - 1, ++kept) {
      const int64_t place = i + __builtin_ctzll(passed);
      list.keys[kept] = list.keys[place];
      list.places[kept] = static_cast<int32_t>(place);
    }
  });
  list.count = kept;
}

}  // namespace

HWY_FLATTEN void best_of_rows(Contest contest, const Matrix& matrix, int64_t* places) {
  const int64_t last = matrix.columns - lanes;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const float* x = matrix.data + row * matrix.stride;
    Keys best = keys_of(load(x + last), contest);
    for (int64_t i = 0; i < last; i += lanes) best = hn::Max(best, keys_of(load(x + i), contest));
    best = hn::MaxOfLanes(ints, best);
    int64_t at = 0;
    uint64_t found = 0;
    for (int64_t passed = 0; found == 0 && passed < matrix.columns; passed += lanes) {
      at = contest.last_of_ties ? most(last - passed, 0) : least(passed, last);
      found = lanes_in(keys_of(load(x + at), contest) == best);
    }
    places[row] =
        at + (contest.last_of_ties ? 63 - __builtin_clzll(found) : __builtin_ctzll(found));
  }
}

HWY_FLATTEN void best_of_columns(Contest contest, const Matrix& given, int64_t* places) {
  const Matrix matrix = given;
  for_each_vector(matrix.columns, [&](int64_t column, int64_t count) HWY_ATTR {
    Keys best = all_of(INT32_MIN);
    Keys winners = all_of(0);
    for (int64_t i = 0; i < matrix.rows; ++i) {
      const int64_t row = contest.last_of_ties ? matrix.rows - 1 - i : i;
      const float* x = matrix.data + row * matrix.stride + column;
      prefetch(reinterpret_cast<uintptr_t>(x) + 2 * sizeof(V));
      const Keys keys = keys_of(load(x, count), contest);
      winners = hn::IfThenElse(best < keys, all_of(row), winners);
      best = hn::Max(best, keys);
    }
    int32_t narrow[lanes];
    hn::StoreU(winners, ints, narrow);
    for (int64_t i = 0; i < count; ++i) places[column + i] = narrow[i];
  });
}

// The k-th best of the winners of about 2k groups is a bar that some 1.4k elements pass. Only those
// are sorted.
void top_k(const Ranking& job, const float* row, float* values, int64_t* places, void* scratch) {
  const int64_t length = job.length;
  const int64_t room = length + max_lanes;
  auto* sorted = static_cast<Entry*>(scratch);
  Entry* spare = sorted + room;
  auto* keys = reinterpret_cast<int32_t*>(spare + room);
  List list{keys, keys + room, length};

  const Keys flip = all_of(job.smallest ? 0 : -1);
  for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
    hn::StoreU(hn::Xor(keys_of(load(row + i, count)), flip), ints, keys + i);
  });
  const List minima{keys + 2 * room, list.places, divide_up(2 * job.k, lanes) * lanes};
  if (3 * minima.count <= length) {
    find_minima(keys, length, minima);
    sort(minima, sorted, spare);
    keep_up_to(all_of(key_in(sorted[job.k - 1])), list);
  } else {
    for (int64_t i = 0; i < length; i += lanes)
      hn::StoreU(hn::Iota(ints, 0) + all_of(i), ints, list.places + i);
  }
  sort(list, sorted, spare);
  for (int64_t i = 0; i < job.k; ++i) {
    places[i] = static_cast<uint32_t>(sorted[i]);
    values[i] = row[places[i]];
  }
}

WHIMBREL_END_KERNELS
