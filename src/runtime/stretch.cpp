#include "runtime/stretch.h"

#include <algorithm>
#include <cstring>

#include "core/strides.h"
#include "runtime/program.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel {
namespace {

// Each band reads all the weights, so they share the cache with the buffers.
constexpr size_t most_weight_bytes = 400 << 10;
constexpr size_t most_buffer_bytes = 800 << 10;
constexpr int64_t least_line_bytes = 2048;
// Of the lines made, to those that are needed.
constexpr double most_repetition = 1.3;

size_t bytes_of(const Type& type) { return byte_size(type.dtype, type.shape.extents()); }
size_t line_bytes(const Type& picture) {
  return picture.shape.extents().product(2) * size_of(picture.dtype);
}
size_t line_bytes(const Tensor& picture) {
  return picture.shape().product(2) * size_of(picture.dtype());
}

Op with_pads(const Op& op, const std::vector<int64_t>& pads) {
  if (const auto* fused = op.as<WithEpilogue>())
    return WithEpilogue{with_pads(fused->op, pads), fused->op_inputs, fused->epilogue};
  const auto padded = [&](auto copy) -> Op {
    copy.pads = pads;
    copy.padding = Padding::as_given;
    return copy;
  };
  if (const auto* conv = op.as<Conv>()) return padded(*conv);
  if (const auto* conv = op.as<IntegerConv>()) return padded(*conv);
  return op.is<Pool>() ? padded(*op.as<Pool>()) : op;
}

BandSchedule schedule_of(std::span<const Layer> layers, int64_t height) {
  std::vector<WindowAxis> windows(layers.size());
  std::ranges::transform(layers, windows.begin(), &Layer::y);
  return {windows, layers[0].output.shape[0].value(), layers[0].threads, height};
}

size_t bytes_of_lines(std::span<const Layer> layers, std::span<const int64_t> lines) {
  size_t bytes = 0;
  for (size_t i = 0; i < layers.size(); ++i) bytes += lines[i] * line_bytes(layers[i].output);
  return bytes;
}

// A view that costs no counting.
Tensor lines_at(const Tensor& like, int64_t lines, const Tensor& storage, size_t offset) {
  return {like.dtype(),
          {1, lines, like.shape()[2], like.shape()[3]},
          storage.buffer(),
          storage.offset() + offset};
}

Tensor lines_of(const Tensor& all, int64_t picture, Lines lines) {
  const int64_t first = (all.shape()[0] > 1 ? picture * all.shape()[1] : 0) + lines.begin;
  return lines_at(all, lines.size(), all, first * line_bytes(all));
}

}  // namespace

std::optional<Layer> Layer::of(const Step& step, const Task& task,
                               std::vector<const Descriptor*> inputs, const Type& output) {
  if (task.band_threads == 0 || output.rank() != 4 || inputs.size() > Stretch::most_inputs)
    return std::nullopt;
  const Extents in = inputs[0]->type.shape.extents();
  const Extents out = output.shape.extents();
  Layer layer{&step, std::move(inputs), output, task.band_threads, {out[1], out[1]}};
  const auto* fused = step.op.as<WithEpilogue>();
  const Op& main = fused != nullptr ? fused->op : step.op;
  const auto slide = [&](const Window& window, std::span<const int64_t> kernel) {
    layer.y = window.resolve(0, in[1], kernel[0]);
    layer.x = window.resolve(1, in[2], kernel[1]);
  };
  size_t own_inputs = 1;
  if (const auto* pool = main.as<Pool>()) {
    slide(Window(*pool), pool->kernel);
  } else if (main.is<Conv>() || main.is<IntegerConv>()) {
    const Conv conv = main.is<Conv>() ? *main.as<Conv>() : main.as<IntegerConv>()->on_floats();
    const Extents weights = layer.inputs[1]->type.shape.extents();
    slide(Window(conv, 2), std::span(weights).subspan(2));
    layer.weight_bytes = bytes_of(layer.inputs[1]->type);
    own_inputs = fused != nullptr ? fused->op_inputs : layer.inputs.size();
  } else if (main.is<MatMul>()) {
    layer.weight_bytes = bytes_of(layer.inputs[1]->type);
    own_inputs = 2;
  } else if (in != out) {
    return std::nullopt;
  }
  // Every band must have lines to read.
  if (in.product() == 0 || lines_under(layer.y, {0, 1}).end <= 0 ||
      lines_under(layer.y, {out[1] - 1, out[1]}).begin >= in[1])
    return std::nullopt;

  for (size_t i = own_inputs; i < layer.inputs.size(); ++i) {
    const Extents shape = layer.inputs[i]->type.shape.extents();
    if (shape.size() == 4 && shape[1] == out[1]) {
      layer.by_line.bits |= 1U << i;
    } else if (shape.size() > 2 && shape.product(0, shape.size() - 2) != 1) {
      return std::nullopt;
    }
  }
  return layer;
}

// Many threads gain even on pictures that fit the cache, because they wait less.
bool Layer::is_large() const { return bytes_of(output) >= (threads > 2 ? 64U : 1000U) << 10; }

std::unique_ptr<Stretch> Stretch::of(std::span<const Layer> layers) {
  size_t count = 0;
  for (size_t weights = 0; count < layers.size(); ++count) {
    weights += layers[count].weight_bytes;
    if (weights > most_weight_bytes) break;
  }
  for (; count > 1; --count) {
    const std::span some = layers.first(count);
    const auto buffer_bytes = [&](const BandSchedule& schedule) {
      return bytes_of_lines(some.first(count - 1), schedule.held_lines);
    };
    // The depthwise kernel makes four lines at once, and very short lines would make many bands.
    const int64_t granule =
        4 * ceil_div(least_line_bytes,
                     static_cast<int64_t>(std::max<size_t>(line_bytes(some.front().output), 1)));
    const BandSchedule low = schedule_of(some, granule);
    size_t needed = 0;
    for (const Layer& layer : some) needed += bytes_of(layer.output);
    const bool repeats = static_cast<double>(bytes_of_lines(some, low.made_lines)) >
                         most_repetition * static_cast<double>(needed);
    if (repeats || (count > 3 && buffer_bytes(low) > most_buffer_bytes)) continue;
    const auto times = static_cast<int64_t>(most_buffer_bytes / buffer_bytes(low));
    return std::make_unique<Stretch>(some, times > 1 ? schedule_of(some, granule * times) : low);
  }
  return nullptr;
}

Stretch::Stretch(std::span<const Layer> layers, const BandSchedule& schedule) {
  size_t operand = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    stages_.push_back({operand, layers[i].inputs.size(), layers[i].by_line, buffer_bytes_});
    operand += layers[i].inputs.size() + 2;
    if (i + 1 < layers.size())
      buffer_bytes_ += round_up(schedule.held_lines[i] * line_bytes(layers[i].output), 64);
  }
  size_t task_bytes = 0;
  for (const std::vector<Turn>& turns : schedule.turns) {
    std::vector<BandCall>& calls = calls_.emplace_back();
    for (const Turn& turn : turns) {
      const Layer& layer = layers[turn.layer];
      const int64_t above = turn.read.begin - lines_under(layer.y, turn.made).begin;
      std::unique_ptr<Task>& task =
          tasks_[{static_cast<int64_t>(turn.layer), turn.made.size(), turn.read.size(), above}];
      if (!task) task = plan_band(layer, turn);
      task_bytes = std::max(task_bytes, task->scratch_bytes);
      calls.push_back({turn, task.get()});
    }
  }
  thread_bytes_ = buffer_bytes_ + round_up(task_bytes, 64);
}

std::unique_ptr<Task> Stretch::plan_band(const Layer& layer, const Turn& turn) {
  const auto cut = [](Type type, Lines lines) {
    type.shape[0] = 1;
    type.shape[1] = lines.size();
    return type;
  };
  std::array<Descriptor, most_inputs> bands;
  std::vector<const Descriptor*> inputs = layer.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i > 0 && !layer.by_line.contains(i)) continue;
    bands[i] = {cut(inputs[i]->type, i == 0 ? turn.read : turn.made)};
    inputs[i] = &bands[i];
  }
  const Lines under = lines_under(layer.y, turn.made);
  const Op& op = padded_ops_.emplace_back(
      with_pads(layer.step->op, {turn.read.begin - under.begin, layer.x.pad_begin,
                                 under.end - turn.read.end, layer.x.pad_end}));
  const std::array output{cut(layer.output, turn.made)};
  return layer.step->workload->plan({op, Inputs(inputs), output});
}

void Stretch::run(std::span<const Tensor> operands, ThreadPool& threads) const {
  threads.for_each(std::ssize(calls_), [&](int64_t piece, int /*thread*/) {
    for (const BandCall& call : calls_[piece]) run_band(call, operands, piece * thread_bytes_);
  });
}

void Stretch::run_band(const BandCall& call, std::span<const Tensor> operands, size_t start) const {
  const Turn& turn = call.turn;
  const Stage& stage = stages_[turn.layer];
  const std::span own = operands.subspan(stage.first_operand, stage.inputs + 1);
  const Tensor& all_scratch = operands[stages_.back().first_operand + stages_.back().inputs + 1];

  std::array<Tensor, most_inputs> in;
  in[0] =
      turn.layer == 0
          ? lines_of(own[0], turn.picture, turn.read)
          : lines_at(own[0], turn.read.size(), all_scratch,
                     start + stages_[turn.layer - 1].buffer + turn.skipped * line_bytes(own[0]));
  for (size_t i = 1; i < stage.inputs; ++i)
    in[i] = stage.by_line.contains(i) ? lines_of(own[i], turn.picture, turn.made) : own[i];

  const size_t line = line_bytes(own.back());
  Tensor out = &stage == &stages_.back() ? lines_of(own.back(), turn.picture, turn.made)
                                         : lines_at(own.back(), turn.made.size(), all_scratch,
                                                    start + stage.buffer + turn.kept * line);
  if (turn.kept > 0) {
    std::byte* buffer = out.bytes().data() - turn.kept * line;
    std::memmove(buffer, buffer + turn.dropped * line, turn.kept * line);
  }
  Tensor scratch(DType::u8, {static_cast<int64_t>(call.task->scratch_bytes)}, all_scratch.buffer(),
                 all_scratch.offset() + start + buffer_bytes_);
  call.task->run({std::span(in).first(stage.inputs), {&out, 1}, scratch, alone_});
}

}  // namespace whimbrel
