#include "whimbrel/field.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "graph/instructions.h"
#include "whimbrel/op.h"

namespace whimbrel {
namespace {

struct Show {
  std::string operator()(const auto& value) const { return fmt::format("{}", value); }
  std::string operator()(const Subgraph& /*graph*/) const { return "graph"; }
  std::string operator()(const std::shared_ptr<const Op>& op) const { return to_string(*op); }
  template <class T>
  std::string operator()(const std::vector<T>& values) const {
    return "[" + join(values, ",") + "]";
  }
};

}  // namespace

FieldList::FieldList(std::string_view names) : names_(names) {}
FieldList::FieldList(FieldList&&) noexcept = default;
FieldList::~FieldList() = default;

void FieldList::add(bool value) { push(value); }
void FieldList::add(int64_t value) { push(value); }
void FieldList::add(double value) { push(value); }
void FieldList::add(const std::string& value) { push(value); }
void FieldList::add(const std::vector<int64_t>& value) { push(value); }
void FieldList::add(const std::vector<double>& value) { push(value); }
void FieldList::add(const std::vector<std::string>& value) { push(value); }
void FieldList::add(const std::vector<Dim>& value) { push(value); }
void FieldList::add(DType value) { push(value); }
void FieldList::add(const Expression& value) { push(value); }
void FieldList::add(const Subgraph& value) { push(value); }
void FieldList::add(const Op& value) { push(std::make_shared<const Op>(value)); }

void FieldList::push(Field::Content content) {
  names_.remove_prefix(names_.find_first_not_of(", "));
  const std::string_view name = names_.substr(0, names_.find(','));
  names_.remove_prefix(name.size());
  fields_.push_back({name, std::move(content)});
}

std::string to_string(const Op& op) {
  return fmt::format("{}({})", op.name(), join(op.fields(), ", ", [](const Field& field) {
                       return fmt::format("{}={}", field.name, std::visit(Show{}, field.content));
                     }));
}

}  // namespace whimbrel
