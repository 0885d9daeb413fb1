#pragma once

// A verified TFLite file. The verifier vouches for offsets only, so each position that the file
// gives into one of its own lists goes through `at`.

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tflite/model_generated.h>

#include "core/check.h"
#include "formats/stored.h"

namespace whimbrel::tflite {

template <class T>
using List = flatbuffers::Vector<T>;

// A list or a text that the file leaves out is empty.

template <class T>
int64_t count_of(const List<T>* list) {
  return list != nullptr ? list->size() : 0;
}

inline std::string text_of(const flatbuffers::String* text) {
  return text != nullptr ? text->str() : std::string();
}

/// Lists of 8-byte numbers need not be aligned.
template <class To = int64_t, class T>
std::vector<To> numbers_of(const List<T>* list) {
  std::vector<To> numbers(count_of(list));
  const uint8_t* next = list != nullptr ? list->Data() : nullptr;
  for (To& number : numbers) {
    T stored;
    std::memcpy(&stored, std::exchange(next, next + sizeof(T)), sizeof(T));
    number = stored;
  }
  return numbers;
}

template <class T>
std::vector<const T*> tables_of(const List<flatbuffers::Offset<T>>* list) {
  std::vector<const T*> tables(count_of(list));
  for (size_t i = 0; i < tables.size(); ++i) tables[i] = list->Get(i);
  return tables;
}

template <class T>
const T& at(const List<flatbuffers::Offset<T>>* list, int64_t position, std::string_view what) {
  require(position >= 0 && position < count_of(list), "there is no {} {}: the file has {}", what,
          position, count_of(list));
  return *list->Get(position);
}

/// Bytes that the verifier has accepted as a FlatBuffer, in a copy if they were not aligned.
class Verified {
 public:
  /// `what` names the contents in the error.
  Verified(Bytes bytes, bool (*verify)(flatbuffers::Verifier&), std::string_view what);

  template <class Root>
  const Root& root() const {
    return *flatbuffers::GetRoot<Root>(copy_.empty() ? bytes_.data() : copy_.data());
  }

 private:
  Bytes bytes_;
  std::vector<std::byte> copy_;
};

class File {
 public:
  /// `mapping` is the file that holds the bytes, if any does.
  File(Bytes bytes, const MappedFile* mapping);

  Bytes bytes() const { return bytes_; }
  const schema::Model& model() const { return verified_.root<schema::Model>(); }
  const schema::Subgraph& subgraph(int64_t position) const {
    return at(model().subgraphs(), position, "subgraph");
  }
  Bytes buffer(int64_t position) const;
  Bytes custom_options(const schema::Operator& op) const;

  /// "CONV_2D", or a custom operator's own name.
  std::string name_of(const schema::Operator& op) const;
  schema::Builtin code_of(const schema::Operator& op) const;

  /// No tensor unless it is a constant. Sparse ones are filled in, and packed numbers take a byte.
  Tensor contents_of(const schema::Tensor& tensor);
  Tensor zeros(DType dtype, const Extents& shape);

  /// Counts memory towards the limit on what a small file can make us allocate.
  void spend(size_t bytes);
  /// Counts the names and lists that reading a subgraph copies. Any number of tables may share one.
  void spend_on(const schema::Subgraph& graph);
  /// Counts an operator as translated. Subgraphs may call each other any number of times.
  void count_operator();

 private:
  Bytes inside_or_after(const List<uint8_t>* inside, uint64_t offset, uint64_t size) const;
  Tensor copy(DType dtype, const Extents& shape, Bytes stored);

  Bytes bytes_;
  const MappedFile* mapping_;
  Verified verified_;
  size_t bytes_spent_ = 0;
  int64_t operators_ = 0;
  int64_t operators_translated_ = 0;
  std::map<const std::byte*, Tensor> copies_;  // tensors may share a buffer
};

}  // namespace whimbrel::tflite
