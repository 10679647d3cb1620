#include "core/sampling/seed_source.h"

#include "core/base/error.h"
#include "core/sampling/features.h"
#include "core/sampling/item_draws.h"

namespace tfcurva {

SeedSource::SeedSource(const Graph& graph, const Record& description)
    : graph_(graph), order_(description), types_(graph.SelectVertexTypes(description.Integers("vertex_type"))) {
  if (description.kind() == "pair_batch") {
    count_ = description.Count("count");
    pools_.push_back({description.Integer("first"), nullptr, 0, count_});
    return;
  }
  for (const VertexType* type : types_) {
    Pool pool{type->first_id, type->ids, count_, type->count};
    if (description.Has("split")) {
      const auto split = type->splits.find(description.Text("split"));
      if (split == type->splits.end()) continue;
      pool.ids = split->second;
      pool.count = split->second->rows();
    }
    count_ += pool.count;
    pools_.push_back(pool);
  }
  if (order_.repeat && count_ == 0)
    Fail(Fault::kArgument, graph.path(), " has no vertex of the chosen types and split.");
}

std::vector<int64_t> SeedSource::Ids(Key key) const {
  if (order_.by_weight) return IdsOf(graph_, DrawVertices(types_, order_.batch_size, SourceOrder::RandomState(key)));
  const std::vector<uint64_t> positions = order_.Positions(count_, key);
  std::vector<int64_t> ids(positions.size());
  for (const Pool& pool : pools_) {
    RowList rows;
    for (size_t slot = 0; slot < positions.size(); ++slot) {
      const uint64_t row = positions[slot] - pool.start;
      if (row >= pool.count) continue;
      if (pool.ids) {
        rows.Add(row, slot);
      } else {
        ids[slot] = pool.first_id + row;
      }
    }
    if (pool.ids) {
      pool.ids->Visit({&rows, 1}, [&](size_t, size_t i, const char* id) { ids[rows.slot(i)] = Load<int64_t>(id); });
    }
  }
  return ids;
}

}  // namespace tfcurva
