// Runs each case of the table on each back end. `--gtest_filter=Kernels/*` keeps to the operators
// whose code depends on the instruction set.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <set>

#include "backends/backend.h"
#include "core/text.h"
#include "ops/cases.h"
#include "ops/decompose.h"
#include "ops/guards.h"
#include "support/backends.h"
#include "support/tensors.h"
#include "whimbrel/model.h"
#include "whimbrel/operators.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/spatial.h"
#include "whimbrel/read.h"

namespace whimbrel::test {

Tensor Sampler::operator()(const Extents& shape, double low, double high, DType dtype) {
  return random_tensor(shape, ++seed_, low, high, dtype);
}

namespace {

enum class Symbolic : uint8_t { no_axis, first_axis, every_axis };

// A way to put a case into a model.
struct Variant {
  bool constants = false;  // for the inputs after the first
  Symbolic symbolic = Symbolic::no_axis;
  int threads = 1;
  std::string precision = "f32";
};

std::vector<Variant> variants() {
  std::vector<Variant> all;
  for (const bool constants : {false, true}) {
    for (const Symbolic symbolic :
         {Symbolic::no_axis, Symbolic::first_axis, Symbolic::every_axis}) {
      for (const int threads : {1, 3}) all.push_back({constants, symbolic, threads});
    }
  }
  return all;
}

std::string to_string(const Variant& variant) {
  constexpr std::array axes{"no", "first", "all"};
  return fmt::format("{}, {} axes symbolic, {} threads", variant.constants ? "constants" : "inputs",
                     axes.at(static_cast<size_t>(variant.symbolic)), variant.threads);
}

Type type_of(const Datum& datum) {
  if (!datum.is_sequence()) return Type::of(datum.tensor());
  Type type = Type::of(datum.sequence().at(0));
  for (const Tensor& item : datum.sequence()) type.shape = either(type.shape, item.shape());
  type.kind = Kind::sequence;
  return type;
}

std::string to_string(const Case& c) {
  return to_string(c.op) + " of " + join(c.inputs, ", ", [](const Datum& input) {
           return input.empty() ? "none" : to_string(type_of(input));
         });
}

Type declared_type(const Datum& datum, size_t input, Symbolic symbolic) {
  Type type = type_of(datum);
  for (size_t axis = 0; axis < type.rank() && type.is_tensor(); ++axis) {
    if (symbolic == Symbolic::every_axis ||
        (symbolic == Symbolic::first_axis && input == 0 && axis == 0)) {
      type.shape[axis] = Dim::symbol(fmt::format("x{}_{}", input, axis));
    }
  }
  return type;
}

using Guard = Tensor (*)(const Tensor&);

Datum guarded(const Datum& datum, Guard guard) {
  const bool holds_numbers = datum.is_tensor() && datum.tensor().dtype() != DType::string;
  return holds_numbers ? guard(datum.tensor()) : datum;
}

Graph graph_of(const Case& c, const Variant& variant) {
  Graph graph;
  std::vector<Value> values(c.inputs.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const Datum& input = c.inputs[i];
    if (input.empty()) continue;
    values[i] = i > 0 && variant.constants
                    ? graph.add_constant(before_unreadable_page(input.tensor()))
                    : graph.add_input(std::to_string(i), declared_type(input, i, variant.symbolic));
  }
  for (const Value output : Builder(graph).add_node(c.op, values).outputs()) {
    graph.add_output(fmt::format("y{}", graph.outputs().size()), output);
  }
  return graph;
}

using Names = std::vector<std::string>;

Model model_of(const Case& c, const Names& backends, const Variant& variant) {
  return compile(
      graph_of(c, variant),
      {.backends = backends, .threads = variant.threads, .precision = variant.precision});
}

// The tensors of all outputs, in order.
std::vector<Tensor> run(const Model& model, const Case& c, Guard guard) {
  std::vector<NamedInput> inputs;
  for (const Port& port : model.inputs()) {
    inputs.push_back({port.name, guarded(c.inputs[std::stoul(port.name)], guard)});
  }
  const Outputs outputs = model.run(inputs);
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Datum& output = outputs.datum(i);
    const Sequence items = output.is_sequence() ? output.sequence() : Sequence{output.tensor()};
    tensors.insert(tensors.end(), items.begin(), items.end());
    const Type& promised = model.outputs()[i].type;
    for (const Tensor& item : items) {
      EXPECT_TRUE(may_equal(promised.shape, item.shape())) << to_string(promised);
    }
  }
  return tensors;
}

std::vector<Tensor> expected_of(const Case& c) {
  if (!c.op.has_reference_kernel()) return run(model_of(c, {"reference"}, {}), c, among_nans);
  std::vector<Tensor> inputs;
  inputs.reserve(c.inputs.size());
  for (const Datum& input : c.inputs) inputs.push_back(input.empty() ? Tensor() : input.tensor());
  return evaluate(c.op, inputs);
}

Tensor element(const Tensor& tensor, int64_t position) {
  return {
      tensor.dtype(), {}, tensor.buffer(), tensor.offset() + position * size_of(tensor.dtype())};
}

testing::AssertionResult agrees(const Tensor& actual, const Tensor& expected, bool by_element) {
  const bool alike = actual.dtype() == expected.dtype() && actual.shape() == expected.shape();
  if (alike &&
      std::memcmp(actual.bytes().data(), expected.bytes().data(), actual.byte_size()) == 0) {
    return testing::AssertionSuccess();
  }
  for (int64_t i = 0; alike && by_element && i < expected.size(); ++i) {
    if (is_close(element(actual, i), element(expected, i))) continue;
    return testing::AssertionFailure()
           << actual.number_at(i) << " instead of " << expected.number_at(i) << " at " << i;
  }
  return is_close(actual, expected);
}

// What went wrong, or nothing.
std::string fault_of(const Case& c, const std::vector<Tensor>& expected, const Names& backends,
                     const Variant& variant) {
  try {
    const Model model = model_of(c, backends, variant);
    for (const Guard guard : {before_unreadable_page, among_nans}) {
      const std::vector<Tensor> actual = run(model, c, guard);
      if (actual.size() != expected.size()) return "a wrong number of outputs";
      for (size_t i = 0; i < expected.size(); ++i) {
        // Attention rounds its weights too, which a case cannot do beforehand.
        const bool rounds = variant.precision == "f16" ||
                            (variant.precision == "bf16" && c.op.name() == "Attention");
        const testing::AssertionResult result = rounds
                                                    ? is_close(actual[i], expected[i], 3e-3)
                                                    : agrees(actual[i], expected[i], c.by_element);
        if (!result) return result.message();
      }
    }
  } catch (const Error& error) {
    return error.what();
  }
  return take_overrun_count() == 0 ? "" : "a write outside a buffer";
}

Cases cases_of(const Topic& topic) {
  Cases cases;
  Sampler random;
  topic.add_cases(cases, random);
  return cases;
}

std::vector<Topic> all_topics() {
  std::vector<Topic> all;
  for (const std::vector<Topic>& topics : {kernel_topics(), integer_topics(), layer_topics(),
                                           tensor_topics(), transform_topics(), general_topics()}) {
    all.insert(all.end(), topics.begin(), topics.end());
  }
  return all;
}

class Table : public testing::TestWithParam<Topic> {};

TEST_P(Table, MatchesReference) {
  std::vector<std::string> backends = cpu_backends();
  backends.emplace_back("reference");
  for (const Case& c : cases_of(GetParam())) {
    SCOPED_TRACE(to_string(c));
    std::vector<Tensor> expected;
    ASSERT_EQ(error_of([&] { expected = expected_of(c); }), "no error");
    for (const std::string& backend : backends) {
      for (const Variant& variant : variants()) {
        if (variant.constants && c.inputs.size() == 1) continue;
        const std::string fault = fault_of(c, expected, {backend}, variant);
        if (fault.empty()) continue;
        ADD_FAILURE() << backend << ", " << to_string(variant) << ": " << fault;
        break;
      }
    }
  }
}

TEST_P(Table, IsValidWhileTheRankOfItsDataIsUnknown) {
  for (const Case& c : cases_of(GetParam())) {
    if (c.inputs.size() < 2 || c.op.traits().any_rank) continue;
    Graph graph = graph_of(c, {true, Symbolic::no_axis});
    const Node ranked = graph.nodes().at(0);
    std::vector<Value> inputs(ranked.inputs().begin(), ranked.inputs().end());
    inputs[0] = graph.add_input("unranked", {inputs[0].dtype(), Shape::unranked()});
    const Node node = Builder(graph).add_node(c.op, inputs);
    EXPECT_EQ(error_of([&] { require_valid_for_some_ranks(node); }), "no error") << to_string(c);
  }
}

bool is_among(const Op& op, const Names& names) { return std::ranges::count(names, op.name()) > 0; }

// Rounding the factors is the user's choice. What is left is the back end's own error.
Case with_rounded_factors(Case c, DType dtype) {
  for (Datum& factor : std::span(c.inputs).first(2)) {
    const DType own = factor.tensor().dtype();
    if (own != DType::f32 && own != DType::f16) continue;
    factor = evaluate(Cast{own}, evaluate(Cast{dtype}, {factor.tensor()}))[0];
  }
  return c;
}

TEST(Bf16, ProductsOfRoundedFactorsMatchReference) {
  if (!make_backend("cpu")->has_precision("bf16")) GTEST_SKIP() << "this CPU has no bf16";
  for (const Topic& topic : kernel_topics()) {
    for (const Case& given : cases_of(topic)) {
      if (!is_among(given.op, {"Attention", "Conv", "MatMul", "WithEpilogue"})) continue;
      const Case c = with_rounded_factors(given, DType::bf16);
      const std::vector<Tensor> expected = expected_of(c);
      for (const Variant& variant : {Variant{true, Symbolic::no_axis, 3, "bf16"},
                                     Variant{false, Symbolic::every_axis, 1, "bf16"}})
        EXPECT_EQ(fault_of(c, expected, {"cpu"}, variant), "")
            << to_string(c) << ", " << to_string(variant);
    }
  }
}

TEST_P(Table, SurvivesSaving) {
  const std::string path = fmt::format("{}whimbrel-{}.whim", testing::TempDir(), getpid());
  const Cases cases = cases_of(GetParam());
  std::set<std::string> seen;
  for (const Case& c : cases) {
    // Writing to the disk is slow, so a few cases stand for each operator.
    if (!seen.insert(fmt::format("{} {}", c.op.name(), (&c - cases.data()) % 3)).second) continue;
    SCOPED_TRACE(to_string(c));
    const bool constants = std::ranges::none_of(c.inputs, &Datum::is_sequence);
    const Graph graph = graph_of(c, {constants, Symbolic::first_axis});
    const Model model = compile(graph);
    model.save(path);
    if (const char* seeds = std::getenv("WHIMBREL_SEEDS")) {  // for scripts/fuzz.sh
      model.save(fmt::format("{}/{}-{}", seeds, GetParam().name, seen.size()), false);
    }
    const Options options{.operators = {c.op}};  // some cases are of operators that passes make
    EXPECT_EQ(to_string(read(path, {}, options.operators).nodes().at(0).op()), to_string(c.op));
    const std::vector<Tensor> expected = run(model, c, before_unreadable_page);
    const std::vector<Tensor> actual = run(load(path, options), c, before_unreadable_page);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(agrees(actual.at(i), expected[i], true));
  }
  std::filesystem::remove(path);
}

std::string name_of(const testing::TestParamInfo<Topic>& info) { return info.param.name; }

INSTANTIATE_TEST_SUITE_P(Kernels, Table, testing::ValuesIn(kernel_topics()), name_of);
INSTANTIATE_TEST_SUITE_P(Integers, Table, testing::ValuesIn(integer_topics()), name_of);
INSTANTIATE_TEST_SUITE_P(Layers, Table, testing::ValuesIn(layer_topics()), name_of);
INSTANTIATE_TEST_SUITE_P(Tensors, Table, testing::ValuesIn(tensor_topics()), name_of);
INSTANTIATE_TEST_SUITE_P(Transforms, Table, testing::ValuesIn(transform_topics()), name_of);
INSTANTIATE_TEST_SUITE_P(General, Table, testing::ValuesIn(general_topics()), name_of);

#ifdef WHIMBREL_OPENCL
// As docs/gpu.md lists them.
bool runs_on_opencl_alone(const Op& op) {
  if (const auto* it = op.as<Interpolate>()) return it->coordinates != Coordinates::region;
  return op.is_elementwise() || op.traits().view || op.traits().moved_inputs.bits != 0 ||
         is_among(
             op,
             {"ArgExtreme",   "Attention",       "BatchNorm",   "Conv",          "ConvTranspose",
              "Dequantize",   "DynamicQuantize", "FromYuv",     "GaussianBlur",  "Reframe",
              "Rotate",       "WarpPerspective", "IntegerConv", "IntegerMatMul", "LayerNorm",
              "Lookup",       "MatMul",          "Pad",         "Pool",          "Quantize",
              "QuantizedAdd", "Range",           "Reduce",      "Requantize",    "Softmax",
              "WithEpilogue", "CropAndResize"});
}

void check_on_opencl(const Case& c, const Variant& variant) {
  const Names backends = runs_on_opencl_alone(c.op) ? Names{"opencl"} : Names{"opencl", "cpu"};
  EXPECT_EQ(fault_of(c, expected_of(c), backends, variant), "")
      << to_string(c) << ", " << to_string(variant) << ", " << variant.precision;
}

class OpenClTable : public testing::TestWithParam<Topic> {};

// Most cases need a program of their own, which takes PoCL a second. So only a sample runs, unless
// WHIMBREL_EVERY_CASE is set.
TEST_P(OpenClTable, MatchesReference) {
  const Cases cases = cases_of(GetParam());
  const bool is_sample = std::getenv("WHIMBREL_EVERY_CASE") == nullptr;
  const size_t step = is_sample ? std::max<size_t>(cases.size() / 8, 61) : 1;
  for (size_t i = is_sample ? std::min(cases.size(), step) / 2 : 0; i < cases.size(); i += step) {
    const Case& c = cases[i];
    check_on_opencl(c, {true, Symbolic::first_axis});
    if (is_sample) continue;
    check_on_opencl(c, {});
    check_on_opencl(c, {false, Symbolic::every_axis});
    if (is_among(c.op, {"Attention", "Conv", "ConvTranspose", "MatMul", "WithEpilogue"})) {
      check_on_opencl(with_rounded_factors(c, DType::f16), {.constants = true, .precision = "f16"});
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, OpenClTable, testing::ValuesIn(all_topics()), [](const auto& info) {
  return name_of(info) + std::to_string(info.index);
});
#endif

TEST(TableOfCases, CoversEveryOperator) {
  std::set<std::string_view> covered;
  for (const Topic& topic : all_topics()) {
    for (const Case& c : cases_of(topic)) covered.insert(c.op.name());
  }
  for (const Op& op : operators()) EXPECT_TRUE(covered.contains(op.name())) << op.name();
}

TEST(Guards, NoticeAWritePastATensor) {
  Tensor(DType::u8, {5}).data<uint8_t>()[5] = 0;
  EXPECT_EQ(take_overrun_count(), 1U);
}

}  // namespace
}  // namespace whimbrel::test
