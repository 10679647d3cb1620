// The text in which Python describes a graph or a batch to the core. It travels as an op attribute,
// so a pipeline serialises, and the core needs no JSON parser. Each record reads
//     kind name "value" name "value" ;
// and a name that repeats forms a list. Saved graphs hold this text: only ever add optional names.
#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tfcurva {

template <class Value>
using Choice = std::pair<std::string_view, Value>;

class Record {
 public:
  static std::vector<Record> Parse(const std::string& text);

  const std::string& kind() const { return kind_; }
  bool Has(const std::string& name) const;
  const std::string& Text(const std::string& name) const;
  int64_t Integer(const std::string& name) const;
  // Like Integer, but refuses a negative value.
  uint64_t Count(const std::string& name) const;
  double Number(const std::string& name) const;
  std::vector<int64_t> Integers(const std::string& name) const;
  std::vector<double> Numbers(const std::string& name) const;
  // The value that goes with the word under `name`.
  template <class Value, size_t kCount>
  Value Choose(const std::string& name, const Choice<Value> (&choices)[kCount]) const {
    std::vector<std::string_view> words;
    for (const Choice<Value>& choice : choices) words.push_back(choice.first);
    return choices[PlaceAmong(name, words)].second;
  }
  // Throws if the record has a name that is not among these.
  void AllowOnly(std::initializer_list<std::string_view> names) const;

 private:
  size_t PlaceAmong(const std::string& name, std::span<const std::string_view> words) const;
  double ToNumber(const std::string& name, const std::string& value) const;
  int64_t ToInteger(const std::string& name, const std::string& value) const;

  std::string kind_;
  std::vector<std::pair<std::string, std::string>> fields_;
};

}  // namespace tfcurva
