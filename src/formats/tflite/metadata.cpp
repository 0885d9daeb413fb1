#include "formats/tflite/metadata.h"

#include <tflite/metadata_generated.h>

#include "core/text.h"
#include "formats/tflite/attachments.h"
#include "whimbrel/chain.h"

namespace whimbrel::tflite {
namespace {

// A picture is stretched to the input's size, as TFLite's own task library does. Empty if the input
// is not one.
std::string chain_for(const schema::PortMetadata& port, Value input, bool is_quantized) {
  const Shape& shape = input.shape();
  const auto* picture =
      port.content() != nullptr ? port.content()->properties_as_Picture() : nullptr;
  if (picture == nullptr || shape.rank() != 4) return {};
  std::string chain = "decode";
  if (picture->colors() == schema::Colors::gray || shape[3] == 1) chain += " | convert_color gray";
  if (shape[1].is_constant() && shape[2].is_constant()) {
    chain += fmt::format(" | resize {} {}", shape[1], shape[2]);
  } else if (const schema::PictureSize* size = picture->default_size()) {
    chain += fmt::format(" | resize {} {}", size->height(), size->width());
  }
  // An input of plain bytes takes the pixels, and one of floats needs them as floats.
  if (!is_float(input.dtype()) && !is_quantized) return chain;
  for (const schema::Step* step : tables_of(port.steps())) {
    const schema::Normalization* normalization = step->options_as_Normalization();
    if (normalization == nullptr) continue;
    return chain + fmt::format(" | normalize mean={} stddev={} channels_last",
                               join(numbers_of<float>(normalization->mean()), ","),
                               join(numbers_of<float>(normalization->stddev()), ","));
  }
  return is_quantized ? chain : chain + " | normalize channels_last";
}

// Of several languages, the first is the default.
std::string_view labels_for(const File& file, const schema::SubgraphMetadata& subgraph) {
  for (const schema::PortMetadata* port : tables_of(subgraph.outputs())) {
    for (const schema::Attachment* attachment : tables_of(port->files())) {
      if (attachment->purpose() == schema::Purpose::axis_labels ||
          attachment->purpose() == schema::Purpose::value_labels) {
        return find_attachment(file.bytes(), text_of(attachment->name()));
      }
    }
  }
  return {};
}

}  // namespace

void read_metadata(const File& file, int64_t subgraph, Graph& graph) {
  const std::vector<const schema::Annotation*> annotations = tables_of(file.model().annotations());
  const auto found = std::ranges::find(annotations, "TFLITE_METADATA", [](const auto* annotation) {
    return text_of(annotation->name());
  });
  if (found == annotations.end()) return;
  const Verified verified(file.buffer((*found)->buffer()), schema::VerifyMetadataBuffer,
                          "the model's metadata");
  const auto& metadata = verified.root<schema::Metadata>();
  const auto note = [&](std::string_view key, std::string_view text) {
    if (!text.empty()) graph.metadata().emplace(key, text);
  };
  note("name", text_of(metadata.name()));
  note("description", text_of(metadata.description()));
  note("version", text_of(metadata.version()));
  note("author", text_of(metadata.author()));
  note("license", text_of(metadata.license()));
  if (subgraph >= count_of(metadata.subgraphs())) return;

  const schema::SubgraphMetadata& own = at(metadata.subgraphs(), subgraph, "subgraph");
  if (count_of(own.inputs()) > 0 && count_of(file.subgraph(subgraph).inputs()) > 0) {
    const Value input = graph.inputs()[0];
    note(preprocess_key,
         chain_for(*own.inputs()->Get(0), input, graph.quantizations().contains(input.name())));
  }
  note(labels_key, labels_for(file, own));
}

}  // namespace whimbrel::tflite
