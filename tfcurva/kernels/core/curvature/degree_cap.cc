#include "core/curvature/degree_cap.h"

#include <algorithm>

#include "core/base/random.h"

namespace tfcurva {

std::vector<uint32_t> EdgesOverCap(const SimpleGraph& graph, uint32_t max_degree, uint32_t first_added, uint64_t seed) {
  struct Turn {
    uint32_t rank, hash, edge;
    auto operator<=>(const Turn&) const = default;
  };
  std::vector<uint32_t> kept(graph.num_vertices()), dropped;
  std::vector<Turn> turns;
  for (uint32_t edge = 0; edge < graph.num_numbers(); ++edge) {
    if (!graph.Has(edge)) continue;
    const Pair pair = graph.ends(edge);
    const auto [smaller, larger] = std::minmax({graph.degree(pair.low), graph.degree(pair.high)});
    if (larger > max_degree) {
      const uint32_t rank = smaller | uint32_t{edge < first_added} << 31;
      turns.push_back({rank, static_cast<uint32_t>(Derive(seed, pair.Packed())), edge});
    } else {
      ++kept[pair.low];
      ++kept[pair.high];
    }
  }
  std::ranges::sort(turns);
  for (const Turn& turn : turns) {
    const auto [low, high] = graph.ends(turn.edge);
    if (std::max(kept[low], kept[high]) >= max_degree) {
      dropped.push_back(turn.edge);
    } else {
      ++kept[low];
      ++kept[high];
    }
  }
  return dropped;
}

}  // namespace tfcurva
