#include "whimbrel/processor.h"

#include "backends/cpu/isa.h"
#include "core/processors.h"

namespace whimbrel {

Processor processor() {
  Processor found{{}, std::string(cpu::choose_isa({}).name), usable_processors()};
  for (const cpu::Isa& isa : cpu::instruction_sets()) {
    if (isa.is_available) found.instruction_sets.emplace_back(isa.name);
  }
  return found;
}

}  // namespace whimbrel
