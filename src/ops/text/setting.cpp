#include "ops/text/setting.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/text.h"

namespace whimbrel::text {

using Json = nlohmann::json;

Setting Setting::parse(std::string_view json) {
  try {
    const auto document = std::make_shared<const Json>(Json::parse(json));
    Setting root(document.get(), "tokenizer");
    root.document_ = document;
    return root;
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("expected JSON: {}", message.substr(message.find(' ') + 1, 200));
  }
}

Setting::operator bool() const { return value_ != nullptr && !value_->is_null(); }
bool Setting::is_text() const { return *this && value_->is_string(); }
bool Setting::is_list() const { return *this && value_->is_array(); }
bool Setting::is_object() const { return *this && value_->is_object(); }

void Setting::expect(bool holds, std::string_view what) const {
  if (holds) return;
  require(static_cast<bool>(*this), "\"{}\" is missing", key_);
  fail("expected {} in \"{}\", but found {}", what, key_,
       value_->is_primitive() ? value_->dump().substr(0, 60) : value_->type_name());
}

Setting Setting::operator[](const char* key) const {
  if (!*this) return {nullptr, key};
  expect(value_->is_object(), "an object");
  const auto found = value_->find(key);
  return {found == value_->end() ? nullptr : &*found, key};
}

Setting Setting::item(size_t index) const {
  expect(is_list() && index < value_->size(), "a longer list");
  return {&(*value_)[index], key_};
}

std::vector<Setting> Setting::items() const {
  if (!*this) return {};
  expect(is_list(), "a list");
  std::vector<Setting> items;
  items.reserve(value_->size());
  for (const Json& item : *value_) items.push_back({&item, key_});
  return items;
}

void Setting::for_each_member(
    const std::function<void(const std::string&, const Setting&)>& visit) const {
  if (!*this) return;
  expect(value_->is_object(), "an object");
  for (const auto& [name, member] : value_->get_ref<const Json::object_t&>()) {
    visit(name, {&member, key_});
  }
}

const std::string& Setting::text() const {
  expect(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

std::string Setting::text_or(std::string_view otherwise) const {
  return *this ? text() : std::string(otherwise);
}

size_t Setting::choice(std::initializer_list<std::string_view> names) const {
  if (!*this) return 0;
  const auto* found = std::ranges::find(names, text());
  if (found == names.end()) {
    fail(ErrorCode::unsupported, R"("{}" may be {}, but "{}" is not supported)", key_,
         join(names, ", "), text());
  }
  return found - names.begin();
}

bool Setting::flag_or(bool otherwise) const {
  if (!*this) return otherwise;
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

double Setting::number() const {
  expect(*this && value_->is_number(), "a number");
  return value_->get<double>();
}

int32_t Setting::count() const {
  expect(*this && value_->is_number_unsigned() && value_->get<uint64_t>() <= INT32_MAX,
         "a whole number below 2^31");
  return value_->get<int32_t>();
}

std::vector<Setting> Setting::flattened(const char* key) const {
  std::vector<Setting> flat;
  for (std::vector pending{*this}; !pending.empty();) {
    const Setting next = pending.back();
    pending.pop_back();
    if (!next) continue;
    if (next["type"].text() == "Sequence") {
      const std::vector<Setting> members = next[key].items();
      pending.insert(pending.end(), members.rbegin(), members.rend());
    } else {
      flat.push_back(next);
    }
  }
  // One of a few bytes may stand for a table of half a megabyte.
  constexpr size_t most = 256;
  if (flat.size() > most) fail(ErrorCode::limit, "\"{}\" may have {} steps", key_, most);
  return flat;
}

void Setting::refuse_type(std::string_view role) const {
  fail(ErrorCode::unsupported, "the {} \"{}\" is not supported", role, (*this)["type"].text());
}

std::string quoted_json(std::string_view text) { return Json(text).dump(); }

}  // namespace whimbrel::text
