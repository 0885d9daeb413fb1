#pragma once

#include "backends/backend.h"

namespace whimbrel {

/// Runs each operator's own reference kernel, on one thread. It is the oracle of the others.
class ReferenceBackend final : public Backend {
 public:
  std::string name() const override { return "reference"; }
  std::optional<std::string> packing_key() const override { return ""; }
  std::optional<std::string> refusal(const Operation& operation) const override;
  std::unique_ptr<Workload> compile(const Operation& operation) override;
};

/// The workload of that back end, for others to fall back on.
std::unique_ptr<Workload> reference_workload();

}  // namespace whimbrel
