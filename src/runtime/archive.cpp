#include "runtime/archive.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/build_id.h"
#include "core/limit_checks.h"
#include "core/text.h"

namespace whimbrel {
namespace {

// Packed forms are known by their order alone, so the key holds all that could change it.
std::optional<std::string> packing_key(Backends backends, const Options& options) {
  static const std::string build = build_id();
  if (build.empty()) return std::nullopt;
  std::string key = fmt::format("{} {} [{}] {}", build, options.precision,
                                join(options.disabled_passes, ","), limit_on(Limit::folded_bytes));
  for (const auto& backend : backends) {
    const std::optional<std::string> own = backend->packing_key();
    if (!own) return std::nullopt;
    key += fmt::format(" {}={}", backend->name(), *own);
  }
  return key;
}

std::vector<Value> constants_of(const Graph& graph) {
  std::vector<Value> constants;
  for (const Node node : graph.nodes()) {
    for (const Value input : node.inputs()) {
      if (input && !input.producer() && input.constant()) constants.push_back(input);
    }
  }
  return constants;
}

// Describing tells whether a .whim file's packed weights fit, and lets go of those in subgraphs.
bool must_be_described_now(const Graph& graph) {
  const auto is_from_whim = [](Value constant) {
    return dynamic_cast<const whim::File*>(constant.constant().buffer().get()) != nullptr;
  };
  const auto has_subgraphs = [](Node node) { return !node.op().subgraphs().empty(); };
  return std::ranges::any_of(constants_of(graph), is_from_whim) ||
         std::ranges::any_of(graph.nodes(), has_subgraphs);
}

void refer_to_files(Graph& graph) {
  std::map<std::shared_ptr<Buffer>, std::shared_ptr<Buffer>> references;
  for (const Value constant : constants_of(graph)) {
    const std::shared_ptr<Buffer> copy = constant.constant().buffer();
    const std::optional<FilePlace> origin = origin_of(*copy);
    if (!origin || copy->host() == nullptr || copy->size() != constant.constant().byte_size())
      continue;
    std::shared_ptr<Buffer>& reference = references[copy];
    if (!reference) reference = reference_to(*origin, copy->size());
    graph.set_buffer(constant, reference);
  }
}

}  // namespace

Archive::Archive(Graph graph, Backends backends, const Options& options)
    : packing_key_(packing_key(backends, options)) {
  if (must_be_described_now(graph)) {
    describe_now(graph, backends);
  } else if (options.savable) {
    refer_to_files(graph);
    kept_ = std::move(graph);
  }
  if (!options.savable) {
    kept_ = Error(ErrorCode::invalid, "the model cannot be saved, since `savable` was false");
  }
}

void Archive::describe_now(const Graph& graph, Backends backends) {
  try {
    kept_ = whim::describe(graph);
  } catch (const Error& error) {
    kept_ = error;
    return;
  }
  const auto& portable = std::get<whim::Portable>(kept_);
  source_ = whim::unchanged_source(portable);
  if (!source_ || !packing_key_ || portable.has_custom_operators) return;
  for (const whim::PackedForm& form : whim::read_packed(*source_, *packing_key_)) {
    if (form.backend < backends.size()) backends[form.backend]->packed.add(form.number, form.bytes);
  }
}

void Archive::release_source() const {
  if (source_) source_->release(source_->section(whim::Section::weights));
}

void Archive::save(const std::filesystem::path& path, Backends backends, bool packed) const {
  if (const auto* obstacle = std::get_if<Error>(&kept_)) throw Error(*obstacle);
  const auto* graph = std::get_if<Graph>(&kept_);
  const whim::Portable portable =
      graph != nullptr ? whim::describe(*graph) : std::get<whim::Portable>(kept_);
  // The next program may fold a custom operator into other weights.
  const bool packs = packed && packing_key_ && !portable.has_custom_operators;
  std::vector<whim::PackedForm> forms;
  for (size_t i = 0; i < backends.size() && packs; ++i) {
    for (const auto& [number, bytes] : backends[i]->packed.all())
      forms.push_back({i, number, bytes});
  }
  whim::write(path, portable, packing_key_.value_or(""), forms);
  release_source();
}

}  // namespace whimbrel
