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

std::vector<std::string_view> detail::split_names(const char* letters) {
  std::vector<std::string_view> names;
  while (*letters != 0) letters += names.emplace_back(letters).size() + 1;
  return names;
}

FieldList::FieldList(std::string_view names) : names_(names) {
  if (!names.empty()) fields_.reserve(1 + std::ranges::count(names, ','));
}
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

void FieldList::add_choice(size_t index, std::span<const std::string_view> choices) {
  push(index < choices.size() ? std::string(choices[index]) : std::to_string(index));
  fields_.back().choices = choices;
}

void FieldList::push(Field::Content content) {
  names_.remove_prefix(names_.find_first_not_of(", "));
  const std::string_view name = names_.substr(0, names_.find(','));
  names_.remove_prefix(name.size());
  fields_.push_back({name, std::move(content)});
}

std::string to_string(const Field& field) {
  return fmt::format("{}={}", field.name, std::visit(Show{}, field.content));
}

std::string to_string(const Op& op) {
  return fmt::format("{}({})", op.name(), join(op.fields(), ", "));
}

Op Op::with(std::string_view field, Field::Content content) const {
  const FieldList list = fields();
  const auto found = std::ranges::find(list, field, &Field::name);
  if (found == list.end()) {
    fail("{} has no attribute \"{}\"; it has [{}]", name(), field,
         join(list, ", ", std::mem_fn(&Field::name)));
  }
  require(content.index() == found->content.index(), "{}: expected a value like {}", name(),
          *found);
  if (!found->choices.empty()) {
    const auto choice = std::ranges::find(found->choices, std::get<std::string>(content));
    require(choice != found->choices.end(), "{}: {} must be one of {}, but is \"{}\"", name(),
            field, join(found->choices, ", "), std::get<std::string>(content));
    content = int64_t{choice - found->choices.begin()};
  }
  return self_->with(found - list.begin(), content);
}

Op Op::map_subgraphs(const std::function<Subgraph(const Subgraph&)>& change) const {
  Op copy = *this;
  for (const Field& field : fields()) {
    const auto* graph = std::get_if<Subgraph>(&field.content);
    if (graph != nullptr) copy = copy.with(field.name, change(*graph));
  }
  return copy;
}

}  // namespace whimbrel
