#pragma once

#include <memory_resource>

namespace whimbrel {

/// The heap, as far as the limit on memory allows. For tables whose size a model or picture
/// chooses.
std::pmr::memory_resource* claimed_memory();

}  // namespace whimbrel
