// libFuzzer's entry points. The variable WHIMBREL_FUZZ names the target.

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include <sys/time.h>

#include "fuzz/targets.h"
#include "fuzz/tree.h"

namespace whimbrel::fuzz {
namespace {

struct Target {
  std::string_view name;
  void (*use)(std::string_view file);
  const Encoding* encoding = nullptr;
};

constexpr auto targets = std::to_array<Target>({
    {"onnx", use_model, &protobuf_encoding},
    {"tflite", use_model, &tflite_encoding},
    {"whim", use_model, &whim_encoding},
    {"npy", use_npy},
    {"chain", use_chain, &chain_encoding},
    {"tokenizer", use_tokenizer, &json_encoding},
    {"picture", use_picture},
    {"sound", use_sound},
});

const Target* target = nullptr;

// libFuzzer's own timeout goes by the clock, and so takes a busy machine for a slow input.
void abort_after_processor_time(time_t seconds) {
  std::signal(SIGPROF, [](int /*signal*/) { std::abort(); });
  const itimerval timer{.it_interval{}, .it_value{seconds, 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("WHIMBREL_FUZZ");
  target = std::ranges::find(targets, name != nullptr ? name : "", &Target::name);
  if (target == targets.end()) {
    std::fputs("WHIMBREL_FUZZ must name a target of tests/fuzz/main.cpp\n", stderr);
    std::exit(2);
  }
  set_low_limits();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  abort_after_processor_time(30);
  target->use({reinterpret_cast<const char*>(data), size});
  return 0;
}

// One mutation in eight ignores the structure, to try the parser itself.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  std::mt19937 random(seed);
  std::optional<Tree> tree;
  if (target->encoding != nullptr && random() % 8 != 0) {
    tree = target->encoding->decode({reinterpret_cast<const char*>(data), size});
  }
  if (!tree) return LLVMFuzzerMutate(data, size, room);
  mutate(*tree, random);
  const std::string file = target->encoding->encode(*tree);
  return file.size() > room ? size : std::ranges::copy(file, data).out - data;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace whimbrel::fuzz

// Only buffers come here. They ask for 63 bytes to spare, in which an overrun would go unseen.
void* operator new[](size_t size, const std::nothrow_t& /*tag*/) noexcept {  // NOLINT
  void* block = nullptr;
  return posix_memalign(&block, 64, size - 63) == 0 ? block : nullptr;
}

void* operator new[](size_t size) { return std::malloc(size); }
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete[](void* block, size_t /*size*/) noexcept { std::free(block); }
