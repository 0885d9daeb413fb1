#pragma once

// Transforms from text to a network's token ids. A text is a string scalar in UTF-8, tokens are
// string[n], and ids are i64[n]. Patterns are those of PCRE2, with Unicode's classes.

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace text {

/// What an operator builds from its fields, once. A copy shares it unless its fields then change.
class Prepared {
 public:
  Prepared() = default;
  Prepared(const Prepared& other) { *this = other; }
  Prepared& operator=(const Prepared& other);

  /// `fingerprint` hashes the fields that `build` reads.
  template <class Fingerprint, class Build>
  const auto& get(const Fingerprint& fingerprint, const Build& build) const {
    using T = decltype(build());
    if (!is_current_.load(std::memory_order_acquire)) {
      refresh(fingerprint(), [&] { return std::make_shared<const T>(build()); });
    }
    return *static_cast<const T*>(value_.get());
  }

 private:
  void refresh(size_t fingerprint, const std::function<std::shared_ptr<const void>()>& build) const;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const void> value_;
  mutable size_t fingerprint_ = 0;
  mutable std::atomic<bool> is_current_ = false;
};

/// The names under which models take tokens. The mask is 0 for padding, and 1 otherwise.
inline constexpr std::string_view token_names = "input_ids, attention_mask, token_type_ids";

/// From the bytes of a UTF-8 file to its text, without the byte-order mark.
struct Decode {
  WHIMBREL_OPERATOR(Decode)

  static constexpr Traits traits{};
  static std::vector<Type> takes();
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// From a text to the ids that Hugging Face's `tokenizers` gives, special tokens included.
struct Tokenizer {
  /// Reads a tokenizer.json, or BERT's vocab.txt, which counts as uncased if it has no capitals.
  static Tokenizer from_file(const std::string& path);

  /// The contents of a tokenizer.json.
  std::string definition{};
  /// Truncates to this many ids. 0 does as the definition says, and -1 never truncates.
  int64_t max_length = 0;
  /// Pads to this many ids. 0 does as the definition says, and -1 never pads.
  int64_t pad_to = 0;
  /// Takes a second text, and joins the two as the model expects.
  bool pairs = false;
  bool special_tokens = true;
  WHIMBREL_OPERATOR(Tokenizer, definition, max_length, pad_to, pairs, special_tokens)
  Prepared prepared{};

  static constexpr Traits traits{
      .max_inputs = 2, .input_names = "text, pair", .output_names = token_names};
  static size_t output_count() { return 3; }
  std::vector<Type> takes() const;
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

enum class Form : uint8_t { nfc, nfd, nfkc, nfkd };

/// Unicode normalisation of a text or of each token, as with the next two.
struct Normalize {
  Form form = Form::nfkc;
  /// Also drops the non-spacing marks that letters decompose into.
  bool strip_accents = false;
  WHIMBREL_OPERATOR(Normalize, form, strip_accents)

  static constexpr Traits traits{};
  static std::vector<Type> takes();
  static Type infer(const Inputs& in);
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// Unicode's full case folding, as Python's `str.casefold`.
struct FoldCase {
  WHIMBREL_OPERATOR(FoldCase)

  static constexpr Traits traits{};
  static std::vector<Type> takes();
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// Puts `replacement`, as it is, in the place of each match.
struct Replace {
  std::string pattern{};
  std::string replacement{};
  WHIMBREL_OPERATOR(Replace, pattern, replacement)
  Prepared prepared{};

  static constexpr Traits traits{};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

enum class Keep : uint8_t { gaps, matches, both };

/// Cuts a text, or each token, at the matches of a pattern. No token is empty.
struct SplitRegex {
  std::string pattern{};
  Keep keep = Keep::gaps;
  WHIMBREL_OPERATOR(SplitRegex, pattern, keep)
  Prepared prepared{};

  static constexpr Traits traits{};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// The words between runs of Unicode's white space.
struct SplitWhitespace {
  WHIMBREL_OPERATOR(SplitWhitespace)

  static constexpr Traits traits{};
  static std::vector<Type> takes();
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// One token for each code point.
struct SplitCharacters {
  WHIMBREL_OPERATOR(SplitCharacters)

  static constexpr Traits traits{};
  static std::vector<Type> takes();
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// The position of each token in a vocabulary; the last, if it is listed twice.
struct Lookup {
  /// Reads one token from each line.
  static Lookup from_file(const std::string& path);

  std::vector<std::string> vocabulary{};
  /// The token that stands for all that are not listed. Without one, they are an error.
  std::string unknown{};
  WHIMBREL_OPERATOR(Lookup, vocabulary, unknown)
  Prepared prepared{};

  static constexpr Traits traits{.input_names = "tokens", .output_names = "input_ids"};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// Where ids are cut off or added.
enum class Side : uint8_t { right, left };

/// Keeps at most `length` ids. It knows no special tokens, which Tokenizer's `max_length` keeps.
/// Like the next two, it makes a mask of ones and types of zero if it is given none.
struct Truncate {
  int64_t length = 512;
  Side side = Side::right;
  WHIMBREL_OPERATOR(Truncate, length, side)

  static constexpr Traits traits{
      .max_inputs = 3, .input_names = token_names, .output_names = token_names};
  static size_t output_count() { return 3; }
  static std::vector<Type> takes();
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// Fills up to `length` with `id`. More ids than that are an error.
struct Pad {
  int64_t length = 512;
  int64_t id = 0;
  Side side = Side::right;
  WHIMBREL_OPERATOR(Pad, length, id, side)

  static constexpr Traits traits{
      .max_inputs = 3, .input_names = token_names, .output_names = token_names};
  static size_t output_count() { return 3; }
  static std::vector<Type> takes();
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// From a batch of ids to i64[count,longest], with the length rounded up to a multiple.
struct PadBatch {
  int64_t id = 0;
  int64_t multiple = 1;
  Side side = Side::right;
  WHIMBREL_OPERATOR(PadBatch, id, multiple, side)

  static constexpr Traits traits{
      .max_inputs = 3, .input_names = token_names, .output_names = token_names};
  static size_t output_count() { return 3; }
  static std::vector<Type> takes();
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

}  // namespace text
}  // namespace WHIMBREL_PUBLIC whimbrel
