#include "support/backends.h"

#include "backends/cpu/isa.h"

namespace whimbrel::test {

std::vector<std::string> cpu_backends() {
  std::vector<std::string> names;
  for (const cpu::Isa& isa : cpu::instruction_sets()) {
    if (isa.is_available) names.push_back("cpu:" + std::string(isa.name));
  }
  return names;
}

}  // namespace whimbrel::test
