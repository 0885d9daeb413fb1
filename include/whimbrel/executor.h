#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "whimbrel/compose.h"
#include "whimbrel/model.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// One value of a row.
struct Column {
  Column(Tensor tensor) : datum(std::move(tensor)) {}
  Column(std::string name, Datum datum) : name(std::move(name)), datum(std::move(datum)) {}

  /// Results that their transform does not name are "output", "output1" and so on.
  std::string name;
  Datum datum;
};

/// The values that make up one item, such as a picture and its boxes. The first goes through the
/// transforms. They find the others by name, or else take those without one in order.
using Row = std::vector<Column>;

/// A model's outputs, for an executor to go on with.
Row to_row(const Outputs& outputs);

/// Applies transforms to data that is at hand. Copies share it, and any number of threads may use
/// it at once. It compiles a small graph for each combination of element types and ranks.
class Executor {
 public:
  class Stream;

  /// The device is a back end, or several with commas between them, in order of preference. An
  /// error if it is not there, or if a transform's parameters are wrong.
  explicit Executor(const Compose& transforms, const std::string& device = "cpu", int index = 0);
  Executor(std::initializer_list<Compose> transforms, const std::string& device = "cpu",
           int index = 0)
      : Executor(Compose(transforms), device, index) {}
  Executor(const Compose& transforms, Options options);
  /// The options that choose this device.
  static Options options_for(const std::string& device, int index = 0);

  /// An error if the transforms give several results, a sample rate apart.
  Tensor one(const Datum& input) const;
  Tensor operator()(const Datum& input) const { return one(input); }
  Row row(const Row& inputs) const;
  /// Does the items in parallel. An error names the first that fails.
  std::vector<Tensor> batch(const std::vector<Tensor>& items) const;
  std::vector<Row> batch(const std::vector<Row>& items) const;

  /// Gives each executor the row of the one before. An error names the stage that fails.
  static Row run(std::span<const Executor> executors, Row inputs);

  /// For transforms that keep state from chunk to chunk.
  Stream stream() const;

  /// Frees its working memory, on the host and on the device. Results stay valid.
  void release_device_memory() const;

  /// The configuration with which Ascend's AIPP turns an NV12 picture, of the size that the chain
  /// resizes and crops to, into the chain's result. An error if AIPP cannot express the chain.
  std::string aipp_config() const;

  const std::vector<Op>& transforms() const;

 private:
  class Engine;
  std::shared_ptr<Engine> engine_;
};

/// One clip on its way through an executor, a chunk at a time.
class Executor::Stream {
 public:
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  /// The results that this chunk completes. Time is the last axis of its first column.
  Row row(const Row& chunk);
  /// The results that are left at the end of the clip. The next chunk starts a new one.
  Row flush();

 private:
  friend class Executor;
  struct Progress;
  explicit Stream(std::shared_ptr<Engine> engine);

  std::unique_ptr<Progress> progress_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
