#pragma once

#include <cstddef>
#include <memory>

#include "whimbrel/buffer.h"

namespace whimbrel {

inline constexpr size_t huge_page_bytes = size_t{2} << 20;

/// Memory straight from the system, which gets it back as soon as the buffer dies. It lies on huge
/// pages where the system grants them. For arenas and weights: slow to get, but quick to stream.
std::shared_ptr<Buffer> allocate_pages(size_t bytes);

}  // namespace whimbrel
