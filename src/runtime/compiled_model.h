#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/thread_pool.h"
#include "runtime/archive.h"
#include "runtime/batching.h"
#include "runtime/interface.h"
#include "runtime/program.h"
#include "runtime/workloads.h"
#include "runtime/workspace.h"

namespace whimbrel {

/// What a Model and its contexts share.
class CompiledModel {
 public:
  /// Takes a graph after the rewrites, and options whose `threads` is not 0.
  CompiledModel(Graph graph, std::vector<std::shared_ptr<Backend>> backends, const Options& options,
                Archive archive = {})
      : archive(std::move(archive)),
        source(graph.source()),
        metadata(graph.metadata()),
        interface(graph),
        batch_axes(find_batch_axes(graph)),
        memory_rules{options.allocator, options.memory_limit},
        backends(std::move(backends)),
        program(with_workload_ids(
            compile_program(std::move(graph), this->backends, options.keep_on_device))),
        threads(options.threads) {
    this->archive.release_source();
  }

  const Archive archive;  // first, because workloads may read from its file
  const std::string source;
  const std::map<std::string, std::string> metadata;
  const Interface interface;
  const std::optional<BatchAxes> batch_axes;
  const MemoryRules memory_rules;
  const std::vector<std::shared_ptr<Backend>> backends;
  const Program program;
  mutable ThreadPool threads;
};

}  // namespace whimbrel
