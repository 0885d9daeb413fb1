#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "whimbrel/model.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Gives the inputs of the next run, or nothing when there are no more. It reports a failure by
/// throwing. The tensors must not change afterwards.
using Source = std::function<std::optional<Feed>()>;

struct StreamOptions {
  /// Turns what the source gave into the model's inputs. Workers call it at the same time.
  std::function<Feed(Feed)> prepare{};
  /// How many items are prepared and run at once. Twice as many are read ahead.
  int workers = 2;
};

/// Runs a model on all that a source gives. One thread reads, while workers prepare and run the
/// items before. A model with state runs them in order, on one new context.
class Stream {
 public:
  Stream(Model model, Source source, StreamOptions options = {});
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  /// Waits for the calls that are under way, and drops what was read ahead.
  ~Stream();

  /// The outputs for the next item, in the source's order, or nothing at its end. If reading,
  /// preparing or running the item failed, that is thrown here, and the next call goes on with the
  /// item after it.
  std::optional<Outputs> next();

 private:
  struct Stages;
  std::unique_ptr<Stages> stages_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
