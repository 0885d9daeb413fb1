// Codes that are packed into words, and GGUF's blocks of 32 weights. Both are digits of numbers.

#include <array>
#include <bit>

#include "formats/onnx/layers.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

constexpr auto in = Expression::input;

// So many digits, from the least significant on, make a number. They lie along the last axis, as
// i64.
struct Digits {
  int64_t radix;
  int64_t count;

  Value places(Translation& t) const {
    std::vector<int64_t> powers{1};
    while (std::ssize(powers) < count) powers.push_back(powers.back() * radix);
    return t.list(powers);
  }

  // Zeros complete the last number.
  Value join(Translation& t, Value x) const {
    require(known_rank(x) > 0, "a scalar has no axis to pack along");
    const Value length = extent_of(t, x, -1);
    const Value group = t.list({count});
    const Value numbers = t.add(Formula{(in(0) + in(1) - 1) / in(1)}, {length, group});
    const Value missing = t.add(Formula{in(0) * in(1) - in(2)}, {numbers, group, length});
    const Value others = t.list(std::vector<int64_t>(2 * known_rank(x) - 1));
    const Value whole = t.add(Pad{}, {t.cast(x, DType::i64), t.add(Concat{}, {others, missing})});
    const Value digits = viewed_as(t, whole, {t.add(ShapeOf{0, -1}, {x}), numbers, group});
    return t.add(Reduce{Reduction::sum, {-1}, false}, {t.add(Mul{}, {digits, places(t)})});
  }

  Value split(Translation& t, Value x) const {
    const Expression above = in(0) / in(1);
    const auto base = static_cast<double>(radix);
    const Value digits = t.add(Formula{above - above / base * base},
                               {t.add(Unsqueeze{{-1}}, {t.cast(x, DType::i64)}), places(t)});
    const Value length = t.add(Mul{}, {extent_of(t, x, -1), t.list({count})});
    return viewed_as(t, digits, {t.add(ShapeOf{0, -1}, {x}), length});
  }
};

// Codes are the digits of a group's index, whose bits follow those of the group before.
struct Packing {
  explicit Packing(Translation& t) : axis(t.integer("axis", -1)) {
    if (const int64_t bits = t.integer("bits", 0); bits != 0) {
      require(bits >= 1 && bits <= 8, "\"bits\" is {}, but must be 1 to 8", bits);
      codes = {int64_t{1} << bits, 1};
    } else {
      codes = {t.integer("radix"), t.integer("group_size")};
    }
    require(codes.radix >= 2 && codes.radix <= 256 && codes.count >= 1,
            "there are no groups of {} codes below {}", codes.count, codes.radix);
    int64_t indices = 1;
    for (int64_t i = 0; i < codes.count; ++i) {
      require(indices <= INT64_MAX / codes.radix, "a group's index would have over 63 bits");
      indices *= codes.radix;
    }
    index = {2, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(indices - 1)))};
  }

  int64_t axis;
  Digits codes{};
  Digits index{};
};

Digits bits_of_word(DType dtype) {
  require(dtype == DType::u8 || dtype == DType::u32, "words cannot be {}", dtype);
  return {2, static_cast<int64_t>(8 * size_of(dtype))};
}

Results pack(Translation& t) {
  const Packing packing(t);
  const DType word = dtype_attribute(t, "output_type", DType::u8);
  const Value indices = packing.codes.join(t, swap_axes(t, t.input(0), packing.axis, -1));
  const Value words = bits_of_word(word).join(t, packing.index.split(t, indices));
  return swap_axes(t, t.cast(words, word), packing.axis, -1);
}

Results unpack(Translation& t) {
  const Packing packing(t);
  const Value words = swap_axes(t, t.input(0), packing.axis, -1);
  const Value indices = packing.index.join(t, bits_of_word(words.dtype()).split(t, words));
  const Value codes = t.cast(packing.codes.split(t, indices), DType::u8);
  const Value kept = t.add(Slice{{-1}}, {codes, t.list({0}), reshape(t, t.input(1), {1})});
  return swap_axes(t, kept, packing.axis, -1);
}

// Reads the fields of all blocks, one after another, as f32 with a row for each block.
class Blocks {
 public:
  static constexpr int64_t weights = 32;

  Blocks(Translation& t, int64_t bytes) : t_(t), rows_(reshape(t, t.input(0), {-1, bytes})) {}

  Value half() {
    const Value bits = t_.cast(Digits{256, 2}.join(t_, take(2)), DType::u16);
    return real(t_.add(BitCast{DType::f16}, {bits}));
  }
  Value byte() { return real(take(1)); }
  Value bits() { return real(Digits{2, 8}.split(t_, take(weights / 8))); }
  Value signed_bytes() { return real(t_.add(BitCast{DType::i8}, {take(weights)})); }
  // The low halves of the bytes come first.
  Value nibbles() {
    const Value bytes = take(weights / 2);
    return real(t_.add(
        Concat{1}, {t_.add(Formula{in(0) & 15}, {bytes}), t_.add(Formula{in(0) / 16}, {bytes})}));
  }
  Value looked_up(const std::vector<float>& table) {
    return t_.add(Gather{},
                  {t_.builder().constant(Tensor::of(table)), t_.cast(nibbles(), DType::i32)});
  }

 private:
  Value take(int64_t count) {
    next_ += count;
    return slice(t_, rows_, 1, next_ - count, next_);
  }
  Value real(Value x) { return t_.cast(x, DType::f32); }

  Translation& t_;
  Value rows_;
  int64_t next_ = 0;
};

// A list in braces is evaluated from left to right, which is the order of the fields.
Value decode_blocks(Translation& t, std::string_view format) {
  const auto decode = [&](int64_t bytes, const Expression& weight, const auto& fields) {
    Blocks blocks(t, bytes);
    return t.add(Formula{weight}, fields(blocks));
  };
  using Fields = std::vector<Value>;
  if (format == "gguf:q4_0") {
    return decode(18, in(0) * (in(1) - 8), [](Blocks& b) { return Fields{b.half(), b.nibbles()}; });
  }
  if (format == "gguf:q4_1") {
    return decode(20, in(0) * in(2) + in(1),
                  [](Blocks& b) { return Fields{b.half(), b.half(), b.nibbles()}; });
  }
  if (format == "gguf:q5_0") {
    return decode(22, in(0) * (16 * in(1) + in(2) - 16),
                  [](Blocks& b) { return Fields{b.half(), b.bits(), b.nibbles()}; });
  }
  if (format == "gguf:q5_1") {
    return decode(24, in(0) * (16 * in(2) + in(3)) + in(1),
                  [](Blocks& b) { return Fields{b.half(), b.half(), b.bits(), b.nibbles()}; });
  }
  if (format == "gguf:q8_0") {
    return decode(34, in(0) * in(1), [](Blocks& b) { return Fields{b.half(), b.signed_bytes()}; });
  }
  if (format == "gguf:q8_1") {
    return decode(36, in(0) * in(2),
                  [](Blocks& b) { return Fields{b.half(), b.half(), b.signed_bytes()}; });
  }
  if (format == "gguf:iq4_nl") {
    return decode(18, in(0) * in(1), [](Blocks& b) {
      return Fields{b.half(), b.looked_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38,
                                           53, 69, 89, 113})};
    });
  }
  if (format == "gguf:mxfp4") {
    const Expression exact = pow(2, cast(in(0), DType::f64) - 128) * cast(in(1), DType::f64);
    return decode(17, cast(exact, DType::f32), [](Blocks& b) {
      return Fields{b.byte(),
                    b.looked_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12})};
    });
  }
  refuse(fmt::format("the format \"{}\"", format));
}

Results dequantize_packed(Translation& t) {
  const std::vector<int64_t> shape = t.required("shape", AttributeProto::Type::integers).integers;
  require(t.input(0).dtype() == DType::u8, "expected bytes, but found {}", t.input(0).type());
  const Value weights = decode_blocks(t, t.text("format"));
  require(!shape.empty() && shape.back() % Blocks::weights == 0,
          "the last extent of \"shape\" must be a multiple of {}", Blocks::weights);
  return t.cast(viewed_as(t, weights, {t.list(shape)}),
                dtype_attribute(t, "output_dtype", DType::f32));
}

constexpr auto translators = std::to_array<Translator>({
    {"DequantizePacked", dequantize_packed},
    {"Pack", pack},
    {"Unpack", unpack},
});

}  // namespace

std::span<const Translator> packing_translators() { return translators; }

}  // namespace whimbrel::onnx
