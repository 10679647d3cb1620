// The text in which Python describes a graph or a request to the core. It travels as an op attribute,
// so a pipeline serialises, and the core needs no JSON parser. Each record reads
//     kind name "value" name "value" ;
// and a name that repeats forms a list. Saved graphs hold this text: only ever add optional names.
#pragma once
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace tfcurva {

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

 private:
  int64_t ToInteger(const std::string& name, const std::string& value) const;

  std::string kind_;
  std::vector<std::pair<std::string, std::string>> fields_;
};

}  // namespace tfcurva
