#include "fuzz/targets.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <random>

#include <unistd.h>

#include "core/dispatch.h"
#include "whimbrel/chain.h"
#include "whimbrel/executor.h"
#include "whimbrel/limits.h"
#include "whimbrel/npy.h"
#include "whimbrel/read.h"
#include "whimbrel/signatures.h"

namespace whimbrel::fuzz {
namespace {

using Random = std::minstd_rand;

constexpr std::string_view sentence =
    "A gull's [CLS] <s> cry:  \u00e9e\u0301 \u9e1f \U0001F426\n42!";

// False after an Error.
bool attempt(const auto& body) {
  try {
    body();
    return true;
  } catch (const Error&) {
    return false;
  }
}

Options options_for(const std::string& backend) {
  return {.backends = {backend}, .threads = 1, .memory_limit = 256 << 10};
}

Tensor file_of(std::string_view contents) {
  Tensor file(DType::u8, {std::ssize(contents)});
  std::ranges::copy(contents, file.data<uint8_t>());
  return file;
}

Tensor text_of(std::string_view text) {
  Tensor scalar(DType::string, {});
  *scalar.data<std::string>() = text;
  return scalar;
}

// Mostly small numbers, which make valid indices and shapes. One tensor in eight has any bits.
Tensor sample_of(const Type& type, int64_t free_extent, Random& random) {
  Extents shape;
  for (const Dim& dim : type.shape) shape.push_back(dim.is_constant() ? dim.value() : free_extent);
  if (byte_size(type.dtype, shape) > 256 << 10) fail("too large to try");
  Tensor tensor(type.dtype, shape);
  if (type.dtype == DType::string) {
    std::fill_n(tensor.data<std::string>(), tensor.size(), sentence);
  } else if (type.dtype != DType::boolean && random() % 8 == 0) {
    for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(random() >> 8);
  } else {
    const float step = is_float(type.dtype) ? 0.7F : 1;
    visit_number(type.dtype, [&]<class T>(T) {
      std::generate_n(tensor.data<T>(), tensor.size(),
                      [&] { return static_cast<T>(static_cast<float>(random() % 3) * step); });
    });
  }
  return tensor;
}

void run(const Model& model, Random random) {
  Context context = model.context();
  for (const int64_t free_extent : {1, 1 + static_cast<int>(random() % 9), 0}) {
    attempt([&] {
      std::vector<NamedInput> inputs;
      for (const auto& [name, type, quantization] : model.inputs()) {
        const Tensor sample = sample_of(type, free_extent, random);
        inputs.push_back({name, type.kind == Kind::sequence ? Datum(Sequence(2, sample)) : sample});
      }
      context.run(inputs);
    });
    if (std::ranges::all_of(model.inputs(), [](auto& port) { return port.type.shape.is_static(); }))
      break;
  }
}

// For what reads only from a path.
class TemporaryFile {
 public:
  TemporaryFile(std::string_view contents, std::string_view suffix)
      : path(std::filesystem::temp_directory_path() /
             fmt::format("whimbrel-fuzz-{}{}", getpid(), suffix)) {
    std::ofstream(path) << contents;
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::filesystem::remove(path); }

  std::filesystem::path path;
};

Executor executor_of(std::string_view chain) { return {parse_chain(chain), options_for("cpu")}; }

// One row of each kind that a chain may start with.
std::vector<Row> make_rows() {
  Random random;
  const auto sample = [&](DType dtype, const Extents& shape) {
    return sample_of({dtype, shape}, 1, random);
  };
  const Tensor picture = sample(DType::u8, {19, 26, 3});
  using namespace std::string_literals;
  const std::string wav =
      "RIFF\x44\3\0\0WAVEfmt \20\0\0\0\1\0\1\0\x80\x3e\0\0\0\x7d\0\0\2\0\20\0"
      "data\x20\3\0\0"s +
      std::string(800, 'w');
  return {{executor_of("encode_jpeg")(picture)},
          {picture},
          {file_of(wav)},
          {sample(DType::f32, {2, 600}), {"sample_rate", Tensor::scalar(int64_t{16000})}},
          {text_of(sentence)},
          {sample(DType::f32, {1, 6, 12})}};
}

void transform_rows(const std::vector<Op>& chain, const std::string& backend) {
  static const std::vector<Row> rows = make_rows();
  const Executor executor(chain, options_for(backend));
  for (const Row& row : rows) attempt([&] { executor.row(row); });
}

void decode(std::span<const Executor> executors, std::string_view file) {
  for (const Executor& executor : executors) attempt([&] { executor.row({file_of(file)}); });
}

}  // namespace

void set_low_limits() {
  set_limit("memory_bytes", 12 << 20);
  set_limit("folded_bytes", 4 << 10);
  set_limit("nodes", 2000);
  set_limit("pixels", 1 << 17);
  set_limit("samples", 1 << 17);
  set_limit("milliseconds", 200);
}

void use_model(std::string_view file) {
  const auto contents = std::as_bytes(std::span(file));
  const Random random(std::hash<std::string_view>()(file));
  std::vector<Signature> signatures(1);
  attempt([&] { signatures = read_signatures(contents); });
  attempt([&] {
    const Graph graph = read(contents, signatures[Random(random)() % signatures.size()].key);
    for (const std::string backend : {"cpu", "reference"}) {
      attempt([&] { run(compile(graph, options_for(backend)), random); });
    }
    if (const auto own = graph.metadata().find(std::string(preprocess_key));
        own != graph.metadata().end()) {
      use_chain(own->second);
    }
  });
}

void use_npy(std::string_view file) {
  attempt([&] { read_npy(TemporaryFile(file, ".npy").path).clone(); });
}

void use_chain(std::string_view text) {
  attempt([&] {
    transform_rows(parse_chain(text, Files::refused), text.size() % 4 == 0 ? "reference" : "cpu");
  });
}

void use_tokenizer(std::string_view file) {
  const TemporaryFile saved(file, file.starts_with('{') ? ".json" : ".txt");
  attempt([&] {
    const std::vector<Op> chain = parse_chain(saved.path.string());
    if (!chain.empty() && chain[0].name() != "text.Tokenizer") return transform_rows(chain, "cpu");
    const Executor executor(chain, options_for("cpu"));
    // The end of the file holds the tokens that it knows.
    for (const std::string_view text : {sentence, {}, file.substr(file.size() * 7 / 8)}) {
      attempt([&] { executor.row({text_of(text)}); });
    }
  });
}

void use_picture(std::string_view file) {
  static const std::array executors{executor_of("vision.decode"),
                                    executor_of("vision.decode scaled | resize 9,7"),
                                    executor_of("vision.decode | center_crop 5")};
  decode(executors, file);
}

void use_sound(std::string_view file) {
  static const std::array executors{executor_of("audio.decode | mix_down | resample 8000")};
  decode(executors, file);
}

}  // namespace whimbrel::fuzz
