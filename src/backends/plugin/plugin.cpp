// A back end that forwards to a plug-in's table of C functions.

#include "backends/plugin/plugin.h"

#include <array>
#include <memory_resource>

#include "backends/plugin/description.h"
#include "backends/plugin/group.h"
#include "backends/refusal.h"
#include "core/text.h"
#include "passes/rewrites.h"

namespace whimbrel::plugin {
namespace {

// One opening of the plug-in. Its buffers share it, since they may outlive the model.
class Device {
 public:
  explicit Device(const whimbrel_backend& table) : table(table) {
    if (table.open == nullptr) return;
    if (const auto cause =
            failure_of([&](char* message) { return table.open(&handle_, message); })) {
      fail(ErrorCode::unsupported, "the back end {} cannot start: {}", table.name, *cause);
    }
  }
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() {
    if (table.close != nullptr) table.close(handle_);
  }

  template <class Function, class... Arguments>
  std::optional<std::string> attempt(Function function, Arguments... arguments) const {
    return failure_of([&](char* message) { return function(handle_, arguments..., message); });
  }

  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) const {
    if (const auto cause = attempt(function, arguments...)) fail("{}: {}", table.name, *cause);
  }

  void release(void (*function)(void*, void*), void* object) const {
    if (function != nullptr) function(handle_, object);
  }

  const whimbrel_backend& table;

 private:
  template <class Call>
  static std::optional<std::string> failure_of(const Call& call) {
    std::array<char, WHIMBREL_MESSAGE_BYTES + 1> message{};
    if (call(message.data()) == 0) return std::nullopt;
    return message[0] != '\0' ? message.data() : "it gives no reason";
  }

  void* handle_ = nullptr;
};

using SharedDevice = std::shared_ptr<const Device>;

class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(SharedDevice owner, size_t bytes)
      : Buffer(nullptr, bytes), device(std::move(owner)) {
    if (const auto cause =
            device->attempt(device->table.allocate, std::max<size_t>(bytes, 1), &memory)) {
      fail(ErrorCode::limit, "{}: could not get {} bytes: {}", device->table.name, bytes, *cause);
    }
  }
  ~DeviceBuffer() override { device->release(device->table.release_memory, memory); }

  void read(size_t offset, std::span<std::byte> to) const override {
    if (!to.empty())
      device->call(device->table.read, whimbrel_place{memory, offset}, to.data(), to.size());
  }
  void write(size_t offset, std::span<const std::byte> from) override {
    if (!from.empty())
      device->call(device->table.write, from.data(), whimbrel_place{memory, offset}, from.size());
  }

  const SharedDevice device;
  void* memory = nullptr;
};

whimbrel_place place_of(const Tensor& tensor) {
  const Buffer& buffer = *tensor.buffer();
  return {
      buffer.host() != nullptr ? buffer.host() : static_cast<const DeviceBuffer&>(buffer).memory,
      tensor.offset()};
}

class GroupTask final : public Task {
 public:
  GroupTask(const Device& device, void* program, const Graph& graph) : device_(device) {
    device.call(device.table.plan, program, Description(graph).get(), &plan_, &scratch_bytes);
  }
  ~GroupTask() override { device_.release(device_.table.release_plan, plan_); }

  void run(const Call& call) const override {
    std::array<std::byte, 1024> room;  // so that the usual group needs no allocation
    std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
    std::pmr::vector<whimbrel_place> places(&memory);
    places.reserve(call.in.size() + call.out.size());
    for (const Tensor& tensor : call.in) places.push_back(place_of(tensor));
    for (const Tensor& tensor : call.out) places.push_back(place_of(tensor));
    device_.call(device_.table.run, plan_, places.data(), places.data() + call.in.size(),
                 place_of(call.scratch));
  }

 private:
  const Device& device_;
  void* plan_ = nullptr;
};

class GroupWorkload final : public Workload {
 public:
  GroupWorkload(const Device& device, Group group) : device_(device), group_(std::move(group)) {
    if (device.table.compile == nullptr) return;
    device.call(device.table.compile, Description(*group_.graph).get(), &program_);
  }
  ~GroupWorkload() override { device_.release(device_.table.release_program, program_); }

  std::string kernel() const override { return join(group_.ops, "+"); }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    return std::make_unique<GroupTask>(device_, program_, group_.for_inputs(operation.in));
  }

 private:
  const Device& device_;
  Group group_;
  void* program_ = nullptr;
};

class PluginBackend final : public Backend {
 public:
  explicit PluginBackend(const whimbrel_backend& table)
      : device_(std::make_shared<Device>(table)) {}

  std::string name() const override { return device_->table.name; }

  std::optional<std::string> refusal(const Operation& operation) const override {
    if (operation.op.is<Group>()) return std::nullopt;
    if (std::optional<std::string> reason = obstacle(operation)) return reason;
    return device_->attempt(device_->table.supports, Description(operation).get());
  }

  std::vector<NamedPass> passes() const override {
    // A view that the plug-in does not take stays the runtime's, between two groups.
    const auto is_chosen = [this](Node node) {
      return node.backend() == name() && !node.op().is<Group>() && !refusal_of(*this, node);
    };
    return {{"fold_constants", fold_constants},
            {"group_for_plugins", [=](Graph& graph) { make_groups(graph, is_chosen); }}};
  }

  std::unique_ptr<Workload> compile(const Operation& operation) override {
    const auto* group = operation.op.as<Group>();
    require(group != nullptr, "a plug-in needs the pass group_for_plugins");
    return std::make_unique<GroupWorkload>(*device_, *group);
  }

  bool has_device() const override { return device_->table.allocate != nullptr; }
  std::shared_ptr<Buffer> allocate(size_t bytes) const override {
    return has_device() ? std::make_shared<DeviceBuffer>(device_, bytes) : Buffer::allocate(bytes);
  }
  bool owns(const Buffer& buffer) const override {
    const auto* own = dynamic_cast<const DeviceBuffer*>(&buffer);
    return own != nullptr && own->device == device_;
  }

 private:
  SharedDevice device_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(const whimbrel_backend& table) {
  return std::make_shared<PluginBackend>(table);
}

}  // namespace whimbrel::plugin
