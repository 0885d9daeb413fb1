#include "fuzz/tree.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <unordered_map>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);  // NOLINT

namespace whimbrel::fuzz {
namespace {

using Random = std::mt19937;

auto& pick(auto& items, Random& random) { return items[random() % items.size()]; }

int64_t integer_near(int64_t old, Random& random) {
  constexpr std::array powers{7, 8, 12, 15, 16, 20, 24, 28, 30, 31, 32, 36, 40, 53, 62, 63};
  const uint64_t step = random() % 3 - 1;
  const uint64_t edge = (uint64_t{1} << pick(powers, random)) + step;
  const std::array<uint64_t, 7> choices{old + step,     old + step, step, random() % 12 - 3,
                                        random() % 200, edge,       -edge};
  return static_cast<int64_t>(pick(choices, random));
}

double real_near(double old, Random& random) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::array<double, 14> choices{0,    1,   0.5, old * 2, old / 2, 1e-9,     1e-40,
                                       1e-3, 1e5, 3e9, 1e19,    3e38,    infinity, infinity * 0};
  return pick(choices, random) * (random() % 4 == 0 ? -1 : 1);
}

template <class T>
void change_element(std::string& bytes, Random& random) {
  if (bytes.size() < sizeof(T)) return;
  char* place = &bytes[random() % (bytes.size() / sizeof(T)) * sizeof(T)];
  T element{};
  std::memcpy(&element, place, sizeof element);
  element = std::is_integral_v<T> ? static_cast<T>(integer_near(element, random))
                                  : static_cast<T>(real_near(element, random));
  std::memcpy(place, &element, sizeof element);
}

void change_bytes(std::string& bytes, Random& random) {
  switch (random() % 4) {
    case 0: return change_element<int32_t>(bytes, random);
    case 1: return change_element<int64_t>(bytes, random);
    case 2: return change_element<float>(bytes, random);
    default:
      const size_t size = bytes.size();
      bytes.resize(size + 8);
      bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }
}

// By a hash of the keys that lead there, so that a long list gets no more changes than a short one.
using Places = std::unordered_map<size_t, std::vector<Tree*>>;

void collect(Tree& tree, size_t path, Places& places) {
  places[path].push_back(&tree);
  for (Tree& child : tree.children) {
    collect(child, path * 31 + std::hash<std::string>()(child.key), places);
  }
}

void change_children(std::vector<Tree>& children, const Tree& donor, Random& random) {
  const auto action = random() % 5;
  if (children.empty() || action == 0) {
    if (donor.children.empty()) return;
    children.push_back(pick(donor.children, random));
    return;
  }
  const auto chosen = children.begin() + static_cast<ptrdiff_t>(random() % children.size());
  if (action == 1) children.erase(chosen);
  if (action == 2) children.insert(chosen, Tree(*chosen));
  if (action == 3) std::iter_swap(chosen, &pick(children, random));
  if (action == 4) children.erase(random() % 2 == 0 ? children.begin() : chosen, children.end());
}

}  // namespace

void mutate(Tree& tree, Random& random) {
  constexpr size_t kept_donors = 512;
  static std::unordered_map<size_t, std::vector<Tree>> donors;
  Places places;
  collect(tree, 0, places);
  const auto& [path, alike] = *std::next(places.begin(), random() % places.size());
  Tree& chosen = *pick(alike, random);
  std::vector<Tree>& known = donors[path];
  (known.size() < kept_donors ? known.emplace_back() : pick(known, random)) = chosen;

  // An extent mostly has to change everywhere at once.
  if (chosen.kind == Tree::Kind::integer && random() % 3 == 0) {
    const int64_t old = chosen.integer;
    const int64_t next = random() % 4 == 0 ? 0 : integer_near(old, random);
    for (Tree* other : alike) other->integer = other->integer == old ? next : other->integer;
    return;
  }
  Tree donor = random() % 3 == 0 ? *pick(alike, random) : pick(known, random);
  if (random() % (chosen.kind == Tree::Kind::bytes ? 2 : 6) == 0) {
    chosen = std::move(donor);
    return;
  }
  switch (chosen.kind) {
    case Tree::Kind::integer: chosen.integer = integer_near(chosen.integer, random); break;
    case Tree::Kind::real: chosen.real = real_near(chosen.real, random); break;
    case Tree::Kind::bytes: change_bytes(chosen.bytes, random); break;
    default: change_children(chosen.children, donor, random);
  }
}

}  // namespace whimbrel::fuzz
