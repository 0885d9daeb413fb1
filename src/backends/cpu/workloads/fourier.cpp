// Dft and Spectra, with one signal or frame in each lane.

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "backends/cpu/kernels/fft.h"
#include "backends/cpu/workloads/workloads.h"
#include "backends/reference/reference.h"
#include "core/strides.h"
#include "ops/math/dft.h"
#include "ops/math/spectra.h"

namespace whimbrel::cpu {
namespace {

// Scratch memory is this many vectors for each thread, several times over.
constexpr int64_t max_length = 1 << 16;
// A smaller Dft takes microseconds in the reference kernel too, whose f64 keeps zeros exact.
constexpr int64_t least_points = 256;

// Nothing if the kernels have no butterfly for a factor.
std::optional<std::vector<int>> radices_of(int64_t points) {
  if (points > max_length) return std::nullopt;
  std::vector<int> radices;
  for (; points % 4 == 0; points /= 4) radices.push_back(4);
  for (int radix = 2; radix <= Fft::max_radix; ++radix) {
    for (; points % radix == 0; points /= radix) radices.push_back(radix);
  }
  return points == 1 ? std::optional(radices) : std::nullopt;
}

class FftTables {
 public:
  /// `is_half` asks for the first half of the bins, of a real signal.
  FftTables(int64_t length, bool is_half)
      : is_packed_(is_half && length % 2 == 0),
        points_(is_packed_ ? length / 2 : length),
        bins_(is_half ? length / 2 + 1 : length),
        radices_(*radices_of(points_)) {
    for (int64_t k = 0; k < 2 * points_; ++k) {
      const Complex root = root_of_unity(k, 2 * points_);
      roots_.insert(roots_.end(),
                    {static_cast<float>(root.real()), static_cast<float>(root.imag())});
    }
    // A bin lies where its digits, reversed, say.
    for (int64_t k = 0; k < points_; ++k) {
      int64_t place = 0, rest = k;
      for (const int radix : radices_) {
        place = place * radix + rest % radix;
        rest /= radix;
      }
      places_.push_back(static_cast<int32_t>(place));
    }
    radices_.push_back(0);
  }

  Fft view() const {
    return {points_, is_packed_, bins_, radices_.data(), roots_.data(), places_.data()};
  }
  /// For the points and the bins.
  int64_t scratch_vectors() const { return 2 * (points_ + bins_); }
  int64_t operations() const { return 4 * points_ * std::bit_width<uint64_t>(points_); }

 private:
  bool is_packed_;
  int64_t points_, bins_;
  std::vector<int> radices_;
  std::vector<float> roots_;
  std::vector<int32_t> places_;
};

// Shares out groups of as many signals as there are lanes.
class GroupTask : public Task {
 protected:
  GroupTask(const Machine& machine, const FftTables& tables, int64_t groups)
      : kernels_(machine.kernels),
        groups_(share_out(machine, groups, groups * tables.operations())),
        scratch_floats_(tables.scratch_vectors() * kernels_.lanes) {
    scratch_bytes = float_bytes(scratch_floats_ * machine.threads);
  }

  /// Calls `body(group, scratch)`.
  template <class Body>
  void for_groups(const Call& call, const Body& body) const {
    float* scratch = scratch_floats(call);
    call.threads.for_each(groups_.size(), [&](int64_t piece, int thread) {
      for (auto [group, end] = groups_[piece]; group < end; ++group) {
        body(group, scratch + thread * scratch_floats_);
      }
    });
  }

  const Kernels& kernels_;

 private:
  Partition groups_;
  int64_t scratch_floats_;
};

class SpectraWorkload final : public Workload {
 public:
  SpectraWorkload(const Machine& machine, const Spectra& op)
      : machine_(machine),
        tables_(op.length(), true),
        window_(op.window.begin(), op.window.end()),
        weights_(op.weights.begin(), op.weights.end()) {}

  std::string kernel() const override { return "fft"; }

  std::unique_ptr<Task> plan(const Operation& operation) const override {
    const Spectra& op = *operation.op.as<Spectra>();
    const SpectraJob job{tables_.view(),
                         window_.data(),
                         op.hop,
                         static_cast<float>(op.power),
                         std::ssize(op.first_bins),
                         op.first_bins.data(),
                         op.end_bins.data(),
                         weights_.data()};
    const Extents out = operation.out[0].shape.extents();
    const int64_t groups =
        out.product(0, out.size() - 2) * ceil_div(out.back(), machine_.kernels.lanes);
    return std::make_unique<Frames>(machine_, tables_, groups, job);
  }

 private:
  struct Frames final : GroupTask {
    Frames(const Machine& machine, const FftTables& tables, int64_t groups, const SpectraJob& job)
        : GroupTask(machine, tables, groups), job(job) {}

    void run(const Call& call) const override {
      const Extents& shape = call.out[0].shape();
      const int64_t frames = shape.back(), bands = shape[shape.size() - 2];
      const int64_t samples = call.in[0].shape().back();
      const int64_t lanes = kernels_.lanes, groups = ceil_div(frames, lanes);
      const auto* in = call.in[0].data<float>();
      auto* out = call.out[0].data<float>();
      for_groups(call, [&](int64_t group, float* scratch) {
        const int64_t line = group / groups, first = group % groups * lanes;
        kernels_.spectra(job, in + line * samples + first * job.hop,
                         std::min(lanes, frames - first), out + line * bands * frames + first,
                         frames, scratch);
      });
    }

    SpectraJob job;
  };

  const Machine& machine_;
  FftTables tables_;
  std::vector<float> window_;
  std::vector<float> weights_;
};

class DftTask final : public GroupTask {
 public:
  DftTask(const Machine& machine, const DftLines& lines, FftTables tables)
      : GroupTask(machine, tables, ceil_div(lines.count(), machine.kernels.lanes)),
        lines_(lines),
        tables_(std::move(tables)) {}

  void run(const Call& call) const override {
    const Fft fft = tables_.view();
    const int64_t lanes = kernels_.lanes;
    const bool lies_as_points = fft.is_packed || call.in[0].shape().back() == 2;
    const auto* in = call.in[0].data<float>();
    auto* out = call.out[0].data<float>();
    for_groups(call, [&](int64_t group, float* points) {
      const int64_t first = group * lanes, count = std::min(lanes, lines_.count() - first);
      if (lines_.is_plain() && lies_as_points) {
        kernels_.transpose(in + first * lines_.in_stride(), lines_.in_stride(), count,
                           2 * fft.points, points, lanes);
      } else {
        for (int64_t i = 0; i < count; ++i) gather(in, first + i, fft.is_packed, points + i);
      }
      float* bins = points + 2 * fft.points * lanes;
      kernels_.fourier(fft, points, bins);
      if (lines_.is_plain()) {
        kernels_.transpose(bins, lanes, lines_.out_stride(), count,
                           out + first * lines_.out_stride(), lines_.out_stride());
      } else {
        for (int64_t i = 0; i < count; ++i) scatter(bins + i, first + i, out);
      }
    });
  }

 private:
  void gather(const float* in, int64_t line, bool is_packed, float* lane) const {
    const int64_t lanes = kernels_.lanes;
    lines_.read(in, line, [&](int64_t i, Complex point) {
      lane[(is_packed ? i : 2 * i) * lanes] = static_cast<float>(point.real());
      if (!is_packed) lane[(2 * i + 1) * lanes] = static_cast<float>(point.imag());
    });
  }

  void scatter(const float* lane, int64_t line, float* out) const {
    const int64_t lanes = kernels_.lanes;
    lines_.write(out, line, [&](int64_t k) {
      return Complex(lane[2 * k * lanes], lane[(2 * k + 1) * lanes]);
    });
  }

  DftLines lines_;
  FftTables tables_;
};

// The length is known only when planning, so that is where it may fall back.
class DftWorkload final : public Workload {
 public:
  explicit DftWorkload(const Machine& machine) : machine_(machine) {}

  std::string kernel() const override { return "fft"; }

  std::unique_ptr<Task> plan(const Operation& operation) const override {
    const Dft& op = *operation.op.as<Dft>();
    const DftLines lines(
        op, operation.in[0].shape.extents(), operation.out[0].shape.extents(),
        operation.in.has(1) ? operation.in.descriptor(1).integers()->at(0).value() : 0);
    if (lines.count() * lines.length() < least_points || !radices_of(lines.length())) {
      return reference_workload()->plan(operation);
    }
    return std::make_unique<DftTask>(machine_, lines,
                                     FftTables(lines.length(), op.one_sided && !op.inverse));
  }

 private:
  const Machine& machine_;
};

}  // namespace

std::unique_ptr<Workload> fourier_workload(Machine& machine, const Operation& operation) {
  if (const auto* op = operation.op.as<Spectra>(); op != nullptr && radices_of(op->length())) {
    return std::make_unique<SpectraWorkload>(machine, *op);
  }
  if (!operation.op.is<Dft>() || operation.in[0].dtype != DType::f32) return nullptr;
  return std::make_unique<DftWorkload>(machine);
}

}  // namespace whimbrel::cpu
