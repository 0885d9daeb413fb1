#include "runtime/c_api/handles.h"
#include "whimbrel/chain.h"
#include "whimbrel/limits.h"

using namespace whimbrel;
using namespace whimbrel::c_api;

namespace {

template <class Change>
whimbrel_status edit(whimbrel_options* options, const Change& change) {
  return attempt([&] { change(*given(options, "options")); });
}

}  // namespace

const whimbrel_options& c_api::or_defaults(const whimbrel_options* options) {
  static const whimbrel_options defaults;
  return options != nullptr ? *options : defaults;
}

whimbrel_status whimbrel_get_limit(const char* name, int64_t* value) {
  return attempt([&] {
    std::map<std::string, int64_t> all = limits();
    require(all.contains(given(name, "name")), "there is no limit \"{}\"", name);
    *given(value, "value") = all[name];
  });
}

whimbrel_status whimbrel_set_limit(const char* name, int64_t value) {
  return attempt([&] { set_limit(given(name, "name"), value); });
}

whimbrel_status whimbrel_options_create(whimbrel_options** options) {
  return create(options, [] { return whimbrel_options(); });
}

void whimbrel_options_destroy(whimbrel_options* options) { delete options; }

whimbrel_status whimbrel_options_set_backends(whimbrel_options* options, const char* backends) {
  return edit(options, [&](auto& all) {
    all.engine.backends = Executor::options_for(given(backends, "backends")).backends;
  });
}

whimbrel_status whimbrel_options_set_threads(whimbrel_options* options, int threads) {
  return edit(options, [&](auto& all) { all.engine.threads = threads; });
}

whimbrel_status whimbrel_options_set_precision(whimbrel_options* options, const char* precision) {
  return edit(options, [&](auto& all) { all.engine.precision = given(precision, "precision"); });
}

whimbrel_status whimbrel_options_set_memory_limit(whimbrel_options* options, size_t bytes) {
  return edit(options, [&](auto& all) { all.engine.memory_limit = bytes; });
}

whimbrel_status whimbrel_options_add_plugin(whimbrel_options* options, const char* path) {
  return edit(options, [&](auto& all) { all.engine.plugins.emplace_back(given(path, "path")); });
}

whimbrel_status whimbrel_options_set_pre(whimbrel_options* options, const char* chain) {
  return edit(options, [&](auto& all) { all.pre = parse_chain(given(chain, "chain")); });
}

whimbrel_status whimbrel_options_set_post(whimbrel_options* options, const char* chain) {
  return edit(options, [&](auto& all) { all.post = parse_chain(given(chain, "chain")); });
}

whimbrel_status whimbrel_options_set_signature(whimbrel_options* options, const char* signature) {
  return edit(options, [&](auto& all) { all.signature = given(signature, "signature"); });
}

whimbrel_status whimbrel_options_add_shape(whimbrel_options* options, const char* symbol,
                                           int64_t extent) {
  return edit(options, [&](auto& all) { all.choices.shapes[given(symbol, "symbol")] = extent; });
}

whimbrel_status whimbrel_options_add_constant(whimbrel_options* options, const char* input,
                                              const whimbrel_tensor* tensor) {
  return edit(options, [&](auto& all) {
    all.choices.constants[given(input, "input")] = given(tensor, "tensor")->tensor.clone();
  });
}

whimbrel_status whimbrel_options_add_state(whimbrel_options* options, const char* input,
                                           const char* output) {
  return edit(options, [&](auto& all) {
    all.choices.state[given(input, "input")] = given(output, "output");
  });
}
