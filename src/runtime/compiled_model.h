#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/thread_pool.h"
#include "runtime/interface.h"
#include "runtime/program.h"
#include "runtime/workloads.h"

namespace whimbrel {

/// What a Model and its contexts share.
class CompiledModel {
 public:
  CompiledModel(Graph graph, std::vector<std::shared_ptr<Backend>> backends, int thread_count)
      : source(graph.source()),
        metadata(graph.metadata()),
        interface(graph),
        backends(std::move(backends)),
        program(with_workload_ids(compile_program(std::move(graph), this->backends))),
        threads(thread_count) {}

  const std::string source;
  const std::map<std::string, std::string> metadata;
  const Interface interface;
  const std::vector<std::shared_ptr<Backend>> backends;
  const Program program;
  mutable ThreadPool threads;
};

}  // namespace whimbrel
