#include "whimbrel/stream.h"

#include <utility>

#include "runtime/conveyor.h"
#include "runtime/interface.h"

namespace whimbrel {

struct Stream::Stages {
  std::optional<Context> context;  // for a model with state
  InThisProcess<Conveyor> conveyor;
};

Stream::Stream(Model model, Source source, StreamOptions options) {
  constexpr int max_workers = 1024;
  require(static_cast<bool>(source), "a stream needs a source");
  require(options.workers >= 1 && options.workers <= max_workers,
          "workers must lie between 1 and {}, but is {}", max_workers, options.workers);
  std::optional<Context> context;
  if (!model.states().empty()) context = model.context();
  auto work = [model = std::move(model),
               prepare = std::move(options.prepare)](Conveyor::Item& item) {
    if (prepare) item.inputs = prepare(std::move(item.inputs));
    if (!model.states().empty()) return;
    item.outputs = model.run(named_inputs(item.inputs));
    item.inputs.clear();
  };
  auto conveyor = std::make_shared<Conveyor>(std::move(source), 2 * options.workers,
                                             std::move(work), options.workers);
  stages_.reset(new Stages{std::move(context), InThisProcess(std::move(conveyor))});
}

Stream::Stream(Stream&& other) noexcept = default;
Stream& Stream::operator=(Stream&& other) noexcept = default;
Stream::~Stream() = default;

std::optional<Outputs> Stream::next() {
  std::optional<Conveyor::Item> item = stages_->conveyor->next();
  if (!item) return std::nullopt;
  if (stages_->context) return stages_->context->run(named_inputs(item->inputs));
  return std::move(item->outputs);
}

}  // namespace whimbrel
