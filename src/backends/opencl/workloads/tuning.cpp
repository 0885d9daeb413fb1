#include "backends/opencl/workloads/tuning.h"

#include <algorithm>
#include <limits>

#include "backends/opencl/disk_cache.h"
#include "backends/opencl/queue.h"

namespace whimbrel::opencl {
namespace {

constexpr size_t candidates = 8;
constexpr int rounds = 10;

// Every byte is the same, which makes a small normal number of each type: zeros would run faster.
Tensor sample(Device& device, const Type& type) {
  Tensor tensor(type.dtype, shape_of(type));
  std::ranges::fill(tensor.bytes(), std::byte{0x35});
  return device.upload(tensor);
}

Tile measure(const Job& job, std::span<const Tile> tiles,
             const std::function<std::optional<Launch>(const Tile&)>& build) {
  std::vector<Tensor> in(job.operation.in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    if (job.operation.in.has(i)) in[i] = sample(job.device(), job.operation.in[i]);
  }
  Tensor out = sample(job.device(), job.operation.out[0]);
  Tensor no_scratch;
  ThreadPool threads(1);
  DeviceQueue queue(job.target.device);
  const Call call{in, {&out, 1}, no_scratch, threads, &queue};

  std::vector<double> seconds;
  for (const Tile& tile : tiles) {
    const std::optional<Launch> launch = build(tile);
    double& best = seconds.emplace_back(std::numeric_limits<double>::infinity());
    if (!launch) continue;
    for (int round = 0; round < rounds; ++round) {
      best = std::min(best, queue.seconds_of([&] { launch->enqueue(call); }));
    }
  }
  return tiles[std::ranges::min_element(seconds) - seconds.begin()];
}

}  // namespace

Tile tuned_tile(const Job& job, std::span<const Tile> ranked, const std::string& signature,
                const std::function<std::optional<Launch>(const Tile&)>& build) {
  const std::string key = "tile of " + signature;
  if (const std::optional<std::string> stored = load_cached(key)) {
    const auto found =
        std::ranges::find(ranked, *stored, [](const Tile& it) { return to_string(it); });
    if (found != ranked.end()) return *found;
  }
  if (!job.target.tunes) return ranked.front();
  const Tile best = measure(job, ranked.first(std::min(candidates, ranked.size())), build);
  store_cached(key, to_string(best));
  return best;
}

}  // namespace whimbrel::opencl
