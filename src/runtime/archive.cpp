#include "runtime/archive.h"

#include "core/build_id.h"
#include "core/text.h"

namespace whimbrel {
namespace {

// Packed forms are known by their order alone, so the key holds all that could change it.
std::optional<std::string> packing_key(Backends backends, const Options& options) {
  static const std::string build = build_id();
  if (build.empty()) return std::nullopt;
  std::string key =
      fmt::format("{} {} [{}]", build, options.precision, join(options.disabled_passes, ","));
  for (const auto& backend : backends) {
    const std::optional<std::string> own = backend->packing_key();
    if (!own) return std::nullopt;
    key += fmt::format(" {}={}", backend->name(), *own);
  }
  return key;
}

}  // namespace

Archive::Archive(const Graph& graph, Backends backends, const Options& options) {
  try {
    portable_ = whim::describe(graph);
  } catch (const Error& error) {
    obstacle_ = error;
    return;
  }
  // The next program may fold a custom operator into other weights.
  if (!portable_.has_custom_operators) packing_key_ = packing_key(backends, options);
  source_ = whim::unchanged_source(portable_);
  if (source_ && packing_key_) {
    for (const whim::PackedForm& form : whim::read_packed(*source_, *packing_key_)) {
      if (form.backend < backends.size())
        backends[form.backend]->packed.add(form.number, form.bytes);
    }
  }
  if (!options.savable) {
    portable_ = {};
    obstacle_ = Error(ErrorCode::invalid, "the model cannot be saved, since `savable` was false");
  }
}

void Archive::release_source() const {
  if (source_) source_->release(source_->section(whim::Section::weights));
}

void Archive::save(const std::filesystem::path& path, Backends backends, bool packed) const {
  if (obstacle_) throw Error(*obstacle_);
  std::vector<whim::PackedForm> forms;
  for (size_t i = 0; i < backends.size() && packed && packing_key_; ++i) {
    for (const auto& [number, bytes] : backends[i]->packed.all())
      forms.push_back({i, number, bytes});
  }
  whim::write(path, portable_, packing_key_.value_or(""), forms);
  release_source();
}

}  // namespace whimbrel
