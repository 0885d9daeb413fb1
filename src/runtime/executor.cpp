#include "whimbrel/executor.h"

#include <algorithm>
#include <exception>
#include <mutex>
#include <optional>
#include <ranges>
#include <utility>

#include "core/processors.h"
#include "core/text.h"
#include "core/thread_pool.h"
#include "ops/transforms/aipp.h"
#include "ops/transforms/chain_builder.h"
#include "ops/transforms/chain_check.h"

namespace whimbrel {
namespace {

constexpr size_t max_variants = 64;

// What a compiled graph depends on in one column.
struct Form {
  explicit Form(const Datum& datum) : is_sequence(datum.is_sequence()) {
    require(!is_sequence || !datum.sequence().empty(), "the batch is empty");
    const Tensor& tensor = is_sequence ? datum.sequence()[0] : datum.tensor();
    dtype = tensor.dtype();
    rank = tensor.rank();
    if (!is_sequence && dtype == DType::u8 && rank == 3 && tensor.shape()[2] <= 4) {
      channels = tensor.shape()[2];
    }
  }

  Type type() const {
    Shape shape = std::vector(rank, Dim::unknown());
    if (channels) shape[2] = *channels;
    return {dtype, shape, is_sequence ? Kind::sequence : Kind::tensor};
  }

  bool operator==(const Form&) const = default;

  bool is_sequence;
  DType dtype{};
  size_t rank = 0;
  std::optional<int64_t> channels;  // of a picture, so that rewrites may rely on them
};

// The first column is the chain's own value, whatever it is called.
std::string_view name_at(std::span<const Column> row, size_t position) {
  const std::string& name = row[position].name;
  return position == 0 || name.starts_with(unnamed_result(0)) ? std::string_view() : name;
}

// The transforms, compiled for rows of one form.
struct Variant {
  bool serves(std::span<const Column> row, bool for_batch) const {
    if (row.size() != forms.size() || for_batch != is_for_batch) return false;
    for (size_t i = 0; i < row.size(); ++i) {
      if (Form(row[i].datum) != forms[i] || name_at(row, i) != names[i]) return false;
    }
    return true;
  }

  std::vector<NamedInput> inputs_of(std::span<const Column> row) const {
    std::vector<NamedInput> inputs;
    inputs.reserve(row.size() + 1);
    for (size_t i = 0; i < row.size(); ++i)
      inputs.push_back({model.inputs()[i].name, row[i].datum});
    return inputs;
  }

  std::vector<Form> forms;
  std::vector<std::string> names;
  bool is_for_batch;  // and so on one thread
  Model model;
};

Graph graph_for(const std::vector<Op>& transforms, std::span<const Column> row) {
  Graph graph;
  std::vector<NamedValue> values;
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string name(name_at(row, i));
    const std::string port = !name.empty() ? name : i == 0 ? "input" : fmt::format("input{}", i);
    values.push_back({name, graph.add_input(port, with_symbols(Form(row[i].datum).type(), port))});
  }
  ChainBuilder chain(graph, {}, std::move(values), [](const std::string& name, bool is_required) {
    require(!is_required, "the transforms also need \"{}\": give them a row", name);
    return Value();
  });
  chain.add(transforms);
  for (size_t i = 0; i < chain.row().size(); ++i) {
    const auto& [name, value] = chain.row()[i];
    graph.add_output(name.empty() ? unnamed_result(i) : name, value);
  }
  return graph;
}

Tensor sole_result(const Outputs& outputs) {
  for (size_t i = 1; i < outputs.size(); ++i) {
    require(outputs.name(i) == "sample_rate", "the transforms also give \"{}\": ask for a row",
            outputs.name(i));
  }
  require(outputs.datum(0).is_tensor(), "the transforms give a sequence: ask for a batch");
  return outputs[0];
}

}  // namespace

Row to_row(const Outputs& outputs) {
  Row row;
  row.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) row.emplace_back(outputs.name(i), outputs.datum(i));
  return row;
}

class Executor::Engine {
 public:
  Engine(std::vector<Op> list, Options options)
      : transforms(std::move(list)),
        options_(std::move(options)),
        threads_(options_.threads > 0 ? options_.threads : usable_processors()) {
    require(!transforms.empty(), "an executor needs at least one transform");
    check_chain(transforms);
    for (const Op& transform : transforms) streams_ |= !transform.initial_state().empty();
    compile({}, options_);  // starts the back ends, or says why not
  }

  std::shared_ptr<const Variant> variant_for(std::span<const Column> row, bool for_batch) {
    require(!row.empty(), "the row is empty");
    if (auto known = find(row, for_batch)) return known;
    // Not under the lock: a transform may call back into an interpreter that has one of its own.
    Options options = options_;
    options.savable = false;
    if (for_batch) options.threads = 1;
    Variant fresh{{}, {}, for_batch, compile(graph_for(transforms, row), options)};
    for (size_t i = 0; i < row.size(); ++i) {
      fresh.forms.emplace_back(row[i].datum);
      fresh.names.emplace_back(name_at(row, i));
    }
    std::shared_ptr<const Variant> oldest;
    const std::scoped_lock lock(mutex_);
    if (variants_.size() == max_variants) {
      oldest = variants_.front();
      variants_.erase(variants_.begin());
    }
    return variants_.emplace_back(std::make_shared<const Variant>(std::move(fresh)));
  }

  Outputs run(std::span<const Column> row, bool for_batch) {
    require(!streams_, "the transforms keep state from chunk to chunk: use stream()");
    const std::shared_ptr<const Variant> variant = variant_for(row, for_batch);
    const Model& model = variant->model;
    if (row.size() > 1) return model.run(variant->inputs_of(row));
    const NamedInput sole{model.inputs()[0].name, row[0].datum};  // needs no allocation
    return model.run({&sole, 1});
  }

  template <class Item, class Work>
  std::vector<Item> for_each(const std::vector<Item>& items, const Work& work) {
    std::vector<Item> results(items.size());
    std::vector<std::exception_ptr> failures(items.size());
    const auto attempt = [&](int64_t i, int /*thread*/) {
      try {
        results[i] = within([&] { return fmt::format("item {}", i); },
                            [&] { return work(items[i], items.size() > 1); });
      } catch (...) {
        failures[i] = std::current_exception();
      }
    };
    threads_.for_each(std::ssize(items), attempt);
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
    return results;
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    for (const auto& variant : variants_) variant->model.trim();
  }

  const std::vector<Op> transforms;

 private:
  std::shared_ptr<const Variant> find(std::span<const Column> row, bool for_batch) {
    const std::scoped_lock lock(mutex_);
    for (const auto& variant : variants_) {
      if (variant->serves(row, for_batch)) return variant;
    }
    return nullptr;
  }

  const Options options_;
  bool streams_ = false;
  ThreadPool threads_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Variant>> variants_;
};

Executor::Executor(const Compose& transforms, const std::string& device, int index)
    : Executor(transforms, options_for(device, index)) {}

Executor::Executor(const Compose& transforms, Options options)
    : engine_(std::make_shared<Engine>(static_cast<const std::vector<Op>&>(transforms),
                                       std::move(options))) {}

Options Executor::options_for(const std::string& device, int index) {
  require(index >= 0, "the device index {} is negative", index);
  Options options{.backends = {}};
  for (const auto name : std::views::split(device, ',')) {
    options.backends.emplace_back(name.begin(), name.end());
  }
  if (index > 0 && !options.backends.empty()) {
    std::string& first = options.backends[0];
    require(first != "cpu" && first != "reference", "{} has only the device 0, not {}", first,
            index);
    first += fmt::format(":{}", index);
  }
  return options;
}

Tensor Executor::one(const Datum& input) const {
  const Column column({}, input);
  return sole_result(engine_->run({&column, 1}, false));
}

Row Executor::row(const Row& inputs) const { return to_row(engine_->run(inputs, false)); }

std::vector<Tensor> Executor::batch(const std::vector<Tensor>& items) const {
  return engine_->for_each(items, [&](const Column& item, bool has_company) {
    return sole_result(engine_->run({&item, 1}, has_company));
  });
}

std::vector<Row> Executor::batch(const std::vector<Row>& items) const {
  return engine_->for_each(items, [&](const Row& item, bool has_company) {
    return to_row(engine_->run(item, has_company));
  });
}

Row Executor::run(std::span<const Executor> executors, Row inputs) {
  require(!executors.empty(), "expected at least one executor");
  for (size_t stage = 0; stage < executors.size(); ++stage) {
    inputs = within([&] { return fmt::format("stage {}", stage); },
                    [&] { return executors[stage].row(inputs); });
  }
  return inputs;
}

void Executor::release_device_memory() const { engine_->release(); }
std::string Executor::aipp_config() const { return aipp_config_of(transforms()); }
const std::vector<Op>& Executor::transforms() const { return engine_->transforms; }
Executor::Stream Executor::stream() const { return Stream(engine_); }

struct Executor::Stream::Progress {
  Row run(const Row& chunk, bool is_last) {
    if (!context) {
      variant = engine->variant_for(chunk, false);
      context = variant->model.context();
    }
    require(variant->serves(chunk, false),
            "each chunk must have the columns, element types and ranks of the first");
    std::vector<NamedInput> inputs = variant->inputs_of(chunk);
    if (is_last && variant->model.inputs().size() > chunk.size()) {
      inputs.push_back({flush_name, Tensor::scalar(true)});
    }
    return to_row(context->run(inputs));
  }

  std::shared_ptr<Engine> engine;
  std::shared_ptr<const Variant> variant{};
  std::optional<Context> context{};
  Row empty_chunk{};  // like the last one, but without any time
};

Executor::Stream::Stream(std::shared_ptr<Engine> engine)
    : progress_(std::make_unique<Progress>(Progress{std::move(engine)})) {}
Executor::Stream::Stream(Stream&&) noexcept = default;
Executor::Stream& Executor::Stream::operator=(Stream&&) noexcept = default;
Executor::Stream::~Stream() = default;

Row Executor::Stream::row(const Row& chunk) {
  require(!chunk.empty() && chunk[0].datum.tensor().rank() > 0, "a chunk needs an axis of time");
  Row results = progress_->run(chunk, false);
  const Tensor& samples = chunk[0].datum.tensor();
  Extents shape = samples.shape();
  shape[shape.size() - 1] = 0;
  progress_->empty_chunk = {Tensor(samples.dtype(), shape)};
  for (const auto& [name, datum] : std::span(chunk).subspan(1)) {
    progress_->empty_chunk.emplace_back(name, datum.tensor().clone());
  }
  return results;
}

Row Executor::Stream::flush() {
  require(!progress_->empty_chunk.empty(), "the stream has had no chunk");
  return progress_->run(progress_->empty_chunk, true);
}

}  // namespace whimbrel
