// Whole files, and their packed weights.

#include "formats/whim/whim.h"

#include <algorithm>
#include <optional>

#include <whim/whim_generated.h>

#include "core/check.h"
#include "core/strides.h"
#include "whimbrel/save.h"

namespace whimbrel::whim {
namespace {

void write_weights(FileWriter& writer, std::span<const Blob> blobs) {
  std::optional<MappedFile> source;
  const FileVersion* mapped = nullptr;
  for (const Blob& blob : blobs) {
    if (blob.tensor) {
      const Tensor on_host =
          blob.tensor.buffer()->host() != nullptr ? blob.tensor : blob.tensor.clone();
      writer.put(Section::weights, blob.offset, on_host.bytes());
      continue;
    }
    if (mapped != blob.origin.file.get()) {
      mapped = blob.origin.file.get();
      within([] { return "saving needs the weights of the model's own file"; },
             [&] { source.emplace(*mapped); });
    }
    const Bytes bytes = source.value().bytes().subspan(blob.origin.offset, blob.size);
    writer.put(Section::weights, blob.offset, bytes);
    source.value().release(bytes);
  }
}

}  // namespace

std::shared_ptr<File> unchanged_source(const Portable& portable) {
  if (portable.blobs.empty()) return nullptr;
  auto file = std::dynamic_pointer_cast<File>(portable.blobs[0].tensor.buffer());
  if (!file || !std::ranges::equal(file->section(Section::graph), portable.graph)) return nullptr;
  const auto is_in_place = [&](const Blob& blob) {
    return blob.tensor.buffer() == file &&
           blob.tensor.bytes().data() == file->section(Section::weights).data() + blob.offset;
  };
  return std::ranges::all_of(portable.blobs, is_in_place) ? file : nullptr;
}

std::vector<PackedForm> read_packed(const File& file, const std::string& key) {
  const Bytes bytes = file.section(Section::packed_index);
  // Another release may lay out this section in another way.
  if (bytes.empty() || bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flatbuffers::Verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size())
           .VerifyBuffer<schema::PackedIndex>(nullptr)) {
    return {};
  }
  const auto* index = flatbuffers::GetRoot<schema::PackedIndex>(bytes.data());
  if (index->key()->string_view() != key ||
      reinterpret_cast<uintptr_t>(index->forms()->Data()) % alignof(schema::PackedForm) != 0) {
    return {};
  }
  std::vector<PackedForm> forms;
  for (const schema::PackedForm* form : *index->forms()) {
    forms.push_back({form->backend(), form->number(),
                     file.part(Section::packed_weights, form->offset(), form->size())});
  }
  return forms;
}

void write(const std::filesystem::path& path, const Portable& portable, const std::string& key,
           std::span<const PackedForm> packed) {
  std::vector<schema::PackedForm> places;
  size_t packed_bytes = 0;
  for (const PackedForm& form : packed) {
    places.emplace_back(form.backend, form.number, packed_bytes, form.bytes.size());
    packed_bytes += round_up(form.bytes.size(), alignment);
  }
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::CreatePackedIndexDirect(builder, key.c_str(), &places));
  const Bytes index = packed.empty()
                          ? Bytes()
                          : std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  const size_t weight_bytes =
      portable.blobs.empty() ? 0 : portable.blobs.back().offset + portable.blobs.back().size;

  FileWriter writer(path, {portable.graph.size(), weight_bytes, index.size(), packed_bytes});
  writer.put(Section::graph, 0, portable.graph);
  write_weights(writer, portable.blobs);
  writer.put(Section::packed_index, 0, index);
  for (size_t i = 0; i < packed.size(); ++i) {
    writer.put(Section::packed_weights, places[i].offset(), packed[i].bytes);
  }
  writer.commit();
}

}  // namespace whimbrel::whim

void whimbrel::save(const Graph& graph, const std::filesystem::path& path) {
  whim::write(path, whim::describe(graph));
}
