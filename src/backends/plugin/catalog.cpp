#include <algorithm>

#include <dlfcn.h>

#include "backends/plugin/plugin.h"
#include "core/text.h"
#include "whimbrel/suggestion.h"

namespace whimbrel::plugin {
namespace {

template <class Function>
Function* find_function(void* library, const char* name) {
  void* found = dlsym(library, name);
  require(found != nullptr, "it is not a plug-in: it lacks the symbol {}", name);
  return reinterpret_cast<Function*>(found);
}

void check_table(const whimbrel_backend* table) {
  require(table != nullptr && table->name != nullptr && *table->name != '\0',
          "the plug-in gives no back end with a name");
  require(table->supports != nullptr && table->plan != nullptr && table->run != nullptr,
          "the plug-in must have `supports`, `plan` and `run`");
  const bool has_memory = table->allocate != nullptr;
  require(has_memory == (table->release_memory != nullptr) &&
              has_memory == (table->read != nullptr) && has_memory == (table->write != nullptr),
          "the plug-in must have all of `allocate`, `release_memory`, `read` and `write`, or none");
}

// The library is never unloaded: its tensors, and threads that it has started, may outlive a model.
const whimbrel_backend* load(const std::filesystem::path& path) {
  // Given a bare name, the loader would search the system's folders.
  void* library =
      dlopen(std::filesystem::absolute(path.empty() ? "." : path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorCode::io, "cannot load the plug-in: {}", dlerror());
  const uint32_t version = find_function<uint32_t()>(library, "whimbrel_plugin_version")();
  if (version != WHIMBREL_PLUGIN_VERSION) {
    fail(ErrorCode::unsupported,
         "the plug-in is built for version {} of the interface, but this is version {}", version,
         WHIMBREL_PLUGIN_VERSION);
  }
  const whimbrel_backend* table =
      find_function<const whimbrel_backend*()>(library, "whimbrel_plugin_backend")();
  check_table(table);
  return table;
}

std::string family_of(const std::string& name) { return name.substr(0, name.find(':')); }

}  // namespace

Catalog::Catalog(std::span<const std::filesystem::path> paths) {
  for (const std::filesystem::path& path : paths) {
    within([&] { return path.string(); },
           [&] {
             const whimbrel_backend* table = load(path);
             const std::string name = table->name;
             require(name == family_of(name), "the back end's name \"{}\" must have no colon",
                     name);
             require(name != "host" && std::ranges::count(names(), name) == 0,
                     "there is already a back end \"{}\"", name);
             tables_.push_back(table);
           });
  }
}

std::vector<std::string> Catalog::names() const {
  std::vector<std::string> all = backend_names();
  for (const whimbrel_backend* table : tables_) all.emplace_back(table->name);
  return all;
}

std::shared_ptr<Backend> Catalog::start(const std::string& name,
                                        const BackendOptions& options) const {
  for (const whimbrel_backend* table : tables_) {
    if (name == table->name) return make_backend(*table);
  }
  if (std::ranges::count(backend_names(), family_of(name)) == 0) {
    fail(ErrorCode::unsupported, "there is no back end \"{}\"{}; there are {}", name,
         suggestion(name, names()), join(names(), ", "));
  }
  return whimbrel::make_backend(name, options);
}

}  // namespace whimbrel::plugin
