#include "backends/cpu/isa.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "core/text.h"

namespace whimbrel::cpu {

// clang-format off
#ifdef __x86_64__
namespace sse4 { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; }
#else
namespace neon { extern const Kernels kernels; }
#endif
// clang-format on

std::vector<Isa> instruction_sets() {
#ifdef __x86_64__
  // These also ask whether the system saves the wide registers.
  const bool v2 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
  const bool v3 = v2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool v4 = v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
  return {
      {"sse4", &sse4::kernels, v2}, {"avx2", &avx2::kernels, v3}, {"avx512", &avx512::kernels, v4}};
#else
  return {{"neon", &neon::kernels, true}};
#endif
}

Isa choose_isa(const std::string& name) {
  const std::vector<Isa> all = instruction_sets();
  const auto find = [&](std::string_view wanted, std::string_view place) {
    const auto found = std::ranges::find(all, wanted, &Isa::name);
    require(found != all.end(), "{} names the instruction set \"{}\", but there are only {}", place,
            wanted, join(all, ", ", std::mem_fn(&Isa::name)));
    return found;
  };
  const char* cap = std::getenv("WHIMBREL_ISA");
  auto chosen = all.end() - 1;
  if (!name.empty()) {
    chosen = find(name, "the back end");
  } else {
    if (cap != nullptr && *cap != '\0') chosen = find(cap, "WHIMBREL_ISA");
    while (chosen != all.begin() && !chosen->is_available) --chosen;
  }
  if (!chosen->is_available)
    fail(ErrorCode::unsupported, "this CPU does not have {}", chosen->name);
  return *chosen;
}

}  // namespace whimbrel::cpu
