#include "core/build_id.h"

#include <algorithm>
#include <span>

#include <link.h>

#include "core/strides.h"
#include "core/text.h"

namespace whimbrel {
namespace {

std::string id_among_notes(const unsigned char* notes, const ElfW(Phdr) & segment) {
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
    const size_t contents = round_up(at + sizeof note + note.n_namesz, segment.p_align);
    if (note.n_type == NT_GNU_BUILD_ID) {
      return join(std::span(notes + contents, note.n_descsz), "",
                  [](unsigned char byte) { return fmt::format("{:02x}", byte); });
    }
    at = round_up(contents + note.n_descsz, segment.p_align);
  }
  return {};
}

int look_at_object(dl_phdr_info* object, size_t /*size*/, void* found) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&look_at_object) - object->dlpi_addr;
  const auto holds_this_code = [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_this_code)) return 0;
  auto& id = *static_cast<std::string*>(found);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    id = id_among_notes(reinterpret_cast<unsigned char*>(object->dlpi_addr + segment.p_vaddr),
                        segment);
  }
  return 1;
}

}  // namespace

std::string build_id() {
  std::string id;
  dl_iterate_phdr(look_at_object, &id);
  return id;
}

}  // namespace whimbrel
