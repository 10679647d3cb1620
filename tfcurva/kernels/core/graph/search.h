// Many binary searches in a sorted column at once. All take each step together, so a step is one
// batch of reads, and the last steps share one short run of rows.
#pragma once
#include "core/graph/column.h"

namespace tfcurva {

template <class T>
struct Search {
  uint64_t low, high;  // The rows to search. On return both are the first of them above `target`, or `high`.
  T target;
};

template <class T>
void UpperBounds(const Column& column, std::span<Search<T>> searches) {
  constexpr uint64_t kRun = 64;
  for (; !searches.empty(); searches = searches.subspan(std::min<size_t>(searches.size(), kMaxSlots))) {
    const auto step = [&](uint64_t run, auto narrow) {
      RowList probes;
      for (size_t slot = 0; slot < std::min<size_t>(searches.size(), kMaxSlots); ++slot) {
        const Search<T>& search = searches[slot];
        if (run == 1 && search.high - search.low > kRun) probes.Add((search.low + search.high) / 2, slot);
        if (run > 1 && search.high > search.low) probes.Add(search.low, slot);
      }
      column.Visit(
          {&probes, 1}, [&](size_t, size_t i, const char* bytes) { narrow(searches[probes.slot(i)], bytes); }, run);
      return probes.size() > 0;
    };
    const auto halve = [](Search<T>& search, const char* value) {
      const uint64_t middle = (search.low + search.high) / 2;
      if (Load<T>(value) <= search.target) {
        search.low = middle + 1;
      } else {
        search.high = middle;
      }
    };
    while (step(1, halve)) {
    }
    step(kRun, [&](Search<T>& search, const char* values) {
      const uint64_t first = search.low;
      while (search.low < search.high) halve(search, values + ((search.low + search.high) / 2 - first) * sizeof(T));
    });
  }
}

}  // namespace tfcurva
