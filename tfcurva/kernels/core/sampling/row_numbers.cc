#include "core/sampling/row_numbers.h"

#include "core/base/random.h"

namespace tfcurva {
namespace {

constexpr size_t kRowsAhead = 16;  // How far ahead a row's place in the table is prefetched.

}  // namespace

std::vector<int32_t> NumberRows(std::span<const Vertex> met, std::vector<Vertex>& distinct) {
  constexpr uint64_t kEmpty = UINT64_MAX;
  const size_t most = distinct.size() + met.size();
  CheckBatchLimit(most, "vertices");
  const int bits = std::bit_width(2 * most + 1);
  std::vector<uint64_t> table(size_t{1} << bits, kEmpty);  // Each entry packs a vertex and its row.
  const auto home = [&](Vertex vertex) { return vertex * kGoldenGamma >> (64 - bits); };
  const auto entry_of = [&](Vertex vertex) -> uint64_t& {
    size_t at = home(vertex);
    while (table[at] != kEmpty && table[at] >> kSlotBits != vertex) at = (at + 1) & (table.size() - 1);
    return table[at];
  };
  for (size_t row = 0; row < distinct.size(); ++row) entry_of(distinct[row]) = distinct[row] << kSlotBits | row;

  std::vector<int32_t> rows(met.size());
  distinct.reserve(most);
  for (size_t i = 0; i < met.size(); ++i) {
    __builtin_prefetch(&table[home(met[std::min(i + kRowsAhead, met.size() - 1)])]);
    uint64_t& entry = entry_of(met[i]);
    if (entry == kEmpty) {
      entry = met[i] << kSlotBits | distinct.size();
      distinct.push_back(met[i]);
    }
    rows[i] = entry & (kMaxSlots - 1);
  }
  return rows;
}

std::vector<int32_t> NumberRows(std::span<const Vertex> met, std::span<const int64_t> met_from,
                                std::vector<Vertex>& distinct, std::vector<int64_t>& origins) {
  constexpr int32_t kNoRow = -1;
  const size_t most = distinct.size() + met.size();
  CheckBatchLimit(most, "vertices");
  const int bits = std::bit_width(2 * most + 1);
  std::vector<int32_t> table(size_t{1} << bits, kNoRow);
  const auto home = [&](Vertex vertex, int64_t origin) { return (vertex + Mix(origin)) * kGoldenGamma >> (64 - bits); };
  const auto row_of = [&](Vertex vertex, int64_t origin) -> int32_t& {
    size_t at = home(vertex, origin);
    while (table[at] != kNoRow && (distinct[table[at]] != vertex || origins[table[at]] != origin)) {
      at = (at + 1) & (table.size() - 1);
    }
    return table[at];
  };
  for (size_t row = 0; row < distinct.size(); ++row) row_of(distinct[row], origins[row]) = row;

  std::vector<int32_t> rows(met.size());
  distinct.reserve(most);
  origins.reserve(most);
  for (size_t i = 0; i < met.size(); ++i) {
    const size_t soon = std::min(i + kRowsAhead, met.size() - 1);
    __builtin_prefetch(&table[home(met[soon], met_from[soon])]);
    int32_t& row = row_of(met[i], met_from[i]);
    if (row == kNoRow) {
      row = distinct.size();
      distinct.push_back(met[i]);
      origins.push_back(met_from[i]);
    }
    rows[i] = row;
  }
  return rows;
}

}  // namespace tfcurva
