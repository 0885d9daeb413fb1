#include "core/check.h"
#include "core/file.h"
#include "ops/text/encoder.h"
#include "ops/text/layout.h"
#include "ops/text/token_list.h"
#include "ops/text/unicode.h"

namespace whimbrel::text {
namespace {

struct Pipeline {
  Encoder encode;
  Layout layout;
};

Pipeline read_pipeline(std::string_view definition) {
  require(!definition.empty(), "no tokenizer.json or vocab.txt was given");
  const Setting tokenizer = Setting::parse(definition);
  require(tokenizer["model"].is_object(),
          "expected a tokenizer.json, but this JSON has no \"model\"");
  tokenizer["version"].choice({"1.0", "2.0"});
  return {Encoder(tokenizer), Layout(tokenizer)};
}

const Pipeline& pipeline_of(const Tokenizer& op) {
  return op.prepared.get([&] { return std::hash<std::string>()(op.definition); },
                         [&] { return read_pipeline(op.definition); });
}

}  // namespace

Tokenizer Tokenizer::from_file(const std::string& path) {
  const MappedFile file(path);
  Tokenizer checked;
  within([&] { return path; },
         [&] {
           const std::string_view text = decode_file(file.bytes());
           const bool is_json = path.ends_with(".json") ||
                                (!path.ends_with(".txt") && trim_left(text).starts_with('{'));
           checked.definition = is_json ? text : bert_definition(read_token_list(text));
           pipeline_of(checked);
         });
  return {.definition = std::move(checked.definition), .prepared = checked.prepared};
}

std::vector<Type> Tokenizer::takes() const { return {pairs ? 2U : 1U, Type{DType::string}}; }

std::vector<Type> Tokenizer::infer(const Inputs& in) const {
  require(in.has(1) == pairs, "expected {}",
          pairs ? "two texts" : "one text, as `pairs` is not set");
  for (size_t i = 0; i < (pairs ? 2 : 1); ++i) {
    require(in[i].is_tensor() && in[i].dtype == DType::string && in[i].rank() == 0,
            "expected one text, string[], but found {}", in[i]);
  }
  return token_types({pipeline_of(*this).layout.length(*this)});
}

std::vector<Datum> Tokenizer::compute(std::span<const Datum> in) const {
  const Pipeline& pipeline = pipeline_of(*this);
  const auto ids_of = [&](size_t i) {
    return pipeline.encode(*in[i].tensor().data<std::string>());
  };
  const std::vector<Id> first = ids_of(0);
  const std::vector<Id> second = pairs ? ids_of(1) : std::vector<Id>();
  return pipeline.layout.arrange(*this, {first, second});
}

}  // namespace whimbrel::text
