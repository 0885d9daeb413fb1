#include "backends/cpu/isa.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include "core/text.h"

namespace whimbrel::cpu {

// clang-format off
#ifdef __x86_64__
namespace sse4 { extern const Kernels kernels; extern const IntegerKernels integer_kernels; }
namespace avx2 { extern const Kernels kernels; extern const IntegerKernels integer_kernels; }
namespace avx2_vnni { extern const IntegerKernels integer_kernels; }
namespace avx512 { extern const Kernels kernels; extern const IntegerKernels integer_kernels; }
namespace avx512 { extern const Kernels bf16_kernels; }
namespace avx512_vnni { extern const IntegerKernels integer_kernels; }
#else
namespace neon { extern const Kernels kernels; extern const IntegerKernels integer_kernels; }
namespace neon_dot { extern const IntegerKernels integer_kernels; }
#endif
// clang-format on

std::vector<Isa> instruction_sets() {
#if defined(__x86_64__) && defined(WHIMBREL_ONLY_AVX2)
  return {{"avx2", &avx2::kernels, &avx2::integer_kernels, __builtin_cpu_supports("avx2") != 0}};
#elif defined(__x86_64__)
  // These also ask whether the system saves the wide registers.
  const bool v2 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
  const bool v3 = v2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool v4 = v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
  // Asked once, since in a virtual machine the instruction takes microseconds.
  static const bool has_avx_vnni = [] {
    std::array<unsigned, 4> leaf{};
    __get_cpuid_count(7, 1, leaf.data(), &leaf[1], &leaf[2], &leaf[3]);
    return (leaf[0] & bit_AVXVNNI) != 0;
  }();
  return {{"sse4", &sse4::kernels, &sse4::integer_kernels, v2},
          {"avx2", &avx2::kernels, &avx2::integer_kernels, v3},
          {"avx2_vnni", &avx2::kernels, &avx2_vnni::integer_kernels, v3 && has_avx_vnni},
          {"avx512", &avx512::kernels, &avx512::integer_kernels, v4},
          {"avx512_vnni", &avx512::kernels, &avx512_vnni::integer_kernels,
           v4 && __builtin_cpu_supports("avx512vnni"),
           __builtin_cpu_supports("avx512bf16") ? &avx512::bf16_kernels : nullptr}};
#else
  return {{"neon", &neon::kernels, &neon::integer_kernels, true},
          {"neon_dot", &neon::kernels, &neon_dot::integer_kernels,
           (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0}};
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
