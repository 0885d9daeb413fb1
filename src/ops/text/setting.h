#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace whimbrel::text {

/// A part of a tokenizer.json, which may be missing. Errors name its key. It is valid for as long
/// as the whole document.
class Setting {
 public:
  static Setting parse(std::string_view json);

  /// False if it is missing or null.
  explicit operator bool() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;

  Setting operator[](const char* key) const;
  Setting item(size_t index) const;
  /// None if it is missing, as with the members.
  std::vector<Setting> items() const;
  void for_each_member(const std::function<void(const std::string&, const Setting&)>& visit) const;

  const std::string& text() const;
  std::string text_or(std::string_view otherwise) const;
  /// The position of its text among `names`, or 0 if it is missing.
  size_t choice(std::initializer_list<std::string_view> names) const;
  bool flag_or(bool otherwise) const;
  double number() const;
  /// A whole number from 0 to 2^31 - 1.
  int32_t count() const;
  int32_t count_or(int32_t otherwise) const { return *this ? count() : otherwise; }

  /// The components, in order, with each one of type "Sequence" replaced by its list `key`.
  std::vector<Setting> flattened(const char* key) const;
  /// An error that its type is not supported.
  [[noreturn]] void refuse_type(std::string_view role) const;

 private:
  Setting(const nlohmann::json* value, std::string_view key) : value_(value), key_(key) {}
  void expect(bool holds, std::string_view what) const;

  const nlohmann::json* value_;
  std::string_view key_;
  std::shared_ptr<const nlohmann::json> document_;  // in the root alone
};

/// The text as a JSON string.
std::string quoted_json(std::string_view text);

}  // namespace whimbrel::text
