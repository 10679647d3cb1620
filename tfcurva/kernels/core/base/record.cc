#include "core/base/record.h"

#include <algorithm>
#include <charconv>
#include <iomanip>

#include "core/base/error.h"

namespace tfcurva {

std::vector<Record> Record::Parse(const std::string& text) {
  std::vector<Record> records;
  std::istringstream stream(text);
  for (Record record; stream >> record.kind_; record = {}) {
    std::string name, value;
    while (stream >> name && name != ";" && stream >> std::quoted(value)) record.fields_.emplace_back(name, value);
    if (name != ";") Fail(Fault::kArgument, "The description of a '", record.kind_, "' is cut short.");
    records.push_back(record);
  }
  return records;
}

bool Record::Has(const std::string& name) const {
  return std::ranges::any_of(fields_, [&](const auto& field) { return field.first == name; });
}

const std::string& Record::Text(const std::string& name) const {
  for (const auto& field : fields_) {
    if (field.first == name) return field.second;
  }
  Fail(Fault::kArgument, "The description of a '", kind_, "' lacks `", name, "`.");
}

int64_t Record::Integer(const std::string& name) const { return ToInteger(name, Text(name)); }

uint64_t Record::Count(const std::string& name) const {
  const int64_t value = Integer(name);
  if (value < 0) Fail(Fault::kArgument, "`", name, "` must not be negative, but is ", value, ".");
  return value;
}

double Record::Number(const std::string& name) const { return ToNumber(name, Text(name)); }

std::vector<double> Record::Numbers(const std::string& name) const {
  std::vector<double> values;
  for (const auto& field : fields_) {
    if (field.first == name) values.push_back(ToNumber(name, field.second));
  }
  return values;
}

double Record::ToNumber(const std::string& name, const std::string& value) const {
  double number = 0;
  if (std::from_chars(value.data(), value.data() + value.size(), number).ec != std::errc()) {
    Fail(Fault::kArgument, "`", name, "` must be a number, but is '", value, "'.");
  }
  return number;
}

std::vector<int64_t> Record::Integers(const std::string& name) const {
  std::vector<int64_t> values;
  for (const auto& field : fields_) {
    if (field.first == name) values.push_back(ToInteger(name, field.second));
  }
  return values;
}

void Record::AllowOnly(std::initializer_list<std::string_view> names) const {
  for (const auto& field : fields_) {
    if (std::ranges::count(names, field.first) > 0) continue;
    Fail(Fault::kArgument, "A '", kind_, "' has no `", field.first, "`. A newer tfcurva may have saved this graph.");
  }
}

size_t Record::PlaceAmong(const std::string& name, std::span<const std::string_view> words) const {
  const auto found = std::ranges::find(words, Text(name));
  if (found != words.end()) return found - words.begin();
  std::string known;
  for (const std::string_view word : words) known += Concat(known.empty() ? "" : ", ", word);
  Fail(Fault::kArgument, "`", name, "` must be one of ", known, ", but is '", Text(name), "'.");
}

int64_t Record::ToInteger(const std::string& name, const std::string& value) const {
  int64_t number = 0;
  const char* end = value.data() + value.size();
  const auto result = std::from_chars(value.data(), end, number);
  if (result.ec != std::errc() || result.ptr != end) {
    Fail(Fault::kArgument, "`", name, "` must be a 64-bit integer, but is '", value, "'.");
  }
  return number;
}

}  // namespace tfcurva
