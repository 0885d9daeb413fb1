#pragma once

// Protobuf's wire format. protozero trusts its caller to know each field's wire type; this checks.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include <protozero/pbf_reader.hpp>

#include "core/check.h"

namespace whimbrel::onnx {

[[noreturn]] inline void refuse_encoding(std::string_view cause) {
  fail("this is not an ONNX model, or it is truncated or damaged: {}", cause);
}

/// One field of a message.
class WireField {
 public:
  explicit WireField(protozero::pbf_reader& reader)
      : number_(reader.tag()), type_(reader.wire_type()) {
    if (type_ == WireType::varint) {
      integer_ = reader.get_int64();
    } else if (type_ == WireType::length_delimited) {
      const protozero::data_view view = reader.get_view();
      bytes_ = {view.data(), view.size()};
    } else {
      const char* start = reader.data().data();
      reader.skip();
      bytes_ = {start, reader.data().data()};
    }
  }

  uint32_t number() const { return number_; }

  int64_t integer() const {
    expect(type_ == WireType::varint);
    return integer_;
  }

  float real() const {
    expect(type_ == WireType::fixed32);
    return float_at(0);
  }

  /// A string, or an encoded message.
  std::string_view bytes() const {
    expect(type_ == WireType::length_delimited);
    return bytes_;
  }

  // A repeated field may hold one element, or many that are packed.

  /// The little-endian elements of a repeated field of floats or doubles.
  std::string_view elements(size_t width) const {
    expect(type_ == WireType::length_delimited ? bytes_.size() % width == 0
                                               : bytes_.size() == width);
    return bytes_;
  }

  void append_to(std::vector<float>& list) const {
    const size_t size = elements(sizeof(float)).size();
    for (size_t offset = 0; offset < size; offset += sizeof(float))
      list.push_back(float_at(offset));
  }

  void append_to(std::vector<int64_t>& list) const {
    if (type_ != WireType::length_delimited) return list.push_back(integer());
    const char* end = bytes_.data() + bytes_.size();
    for (const char* next = bytes_.data(); next != end;) {
      list.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
    }
  }

 private:
  using WireType = protozero::pbf_wire_type;

  void expect(bool holds) const {
    if (!holds) refuse_encoding(fmt::format("field {} has the wrong encoding", number_));
  }

  float float_at(size_t offset) const {
    float value = 0;
    std::memcpy(&value, &bytes_[offset], sizeof(value));
    return value;
  }

  uint32_t number_;
  WireType type_;
  int64_t integer_ = 0;
  std::string_view bytes_;
};

/// Calls `visit(field)` for each field of an encoded message.
template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) visit(WireField(reader));
  } catch (const protozero::end_of_buffer_exception&) {
    refuse_encoding("it ends in the middle of a field");
  } catch (const protozero::exception&) {
    refuse_encoding("it is not valid Protobuf");
  }
}

}  // namespace whimbrel::onnx
