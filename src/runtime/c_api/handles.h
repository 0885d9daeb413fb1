#pragma once

// What lies behind the handles of the C API, and how its functions turn exceptions into statuses.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/check.h"
#include "whimbrel/c_api.h"
#include "whimbrel/executor.h"
#include "whimbrel/specialize.h"

// The C header exports these names with its functions, so they may hold only exported types.

struct whimbrel_tensor {
  whimbrel::Tensor tensor;
};

struct whimbrel_outputs {
  std::vector<std::string> names;
  std::vector<whimbrel_tensor> tensors;
};

struct whimbrel_options {
  whimbrel::Options engine;
  whimbrel::Specialization choices;
  std::string signature;
  std::vector<whimbrel::Op> pre;
  std::vector<whimbrel::Op> post;
};

namespace whimbrel::c_api {

/// Keeps the message of the exception that is being handled, and gives its status.
whimbrel_status record_failure() noexcept;

template <class Body>
whimbrel_status attempt(const Body& body) noexcept {
  try {
    body();
    return WHIMBREL_OK;
  } catch (...) {
    return record_failure();
  }
}

/// An error if the parameter `name` is null.
template <class T>
T* given(T* pointer, const char* name) {
  require(pointer != nullptr, "\"{}\" must not be NULL", name);
  return pointer;
}

/// An empty list may be null.
template <class T>
std::span<T> given(T* items, size_t count, const char* name) {
  return {count == 0 ? items : given(items, name), count};
}

/// Puts what `make` gives behind a new handle.
template <class Handle, class Make>
whimbrel_status create(Handle** handle, const Make& make) {
  return attempt([&] {
    *given(handle, "the place for the result") = nullptr;
    *handle = new Handle{make()};
  });
}

const whimbrel_options& or_defaults(const whimbrel_options* options);

/// Inputs of one name become a sequence.
Row row_of(const whimbrel_input* inputs, size_t count);
whimbrel_outputs outputs_of(const Row& row);

}  // namespace whimbrel::c_api
