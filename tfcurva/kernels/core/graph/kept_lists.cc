#include "core/graph/kept_lists.h"

namespace tfcurva {
namespace {

constexpr double kDegreeMargin = 1.25;

}  // namespace

uint64_t KeptLists::BytesFor(const EdgeType& type, double num_lists) {
  const double mean_degree = type.neighbors->rows() / std::max<double>(type.num_sources, 1);
  return num_lists * (sizeof(List) + mean_degree * kDegreeMargin * sizeof(uint32_t));
}

const KeptLists::List* KeptLists::OfType::Find(uint64_t edge) const {
  const auto after = std::ranges::upper_bound(lists, edge, {}, &List::first_edge);
  if (after == lists.begin()) return nullptr;
  const List& list = *(after - 1);
  return edge - list.first_edge < list.degree ? &list : nullptr;
}

void KeptLists::Keep(const EdgeType& type, std::vector<Edges> wanted) {
  if (type.neighbors->IsResident() || type.neighbors->dtype() != DType::kUInt32) return;
  OfType& kept = types_[&type];
  std::erase_if(wanted, [&](const Edges& edges) { return edges.degree == 0 || kept.Find(edges.first); });
  std::ranges::sort(wanted, {}, &Edges::first);

  std::vector<List> added;
  RowList rows;
  const uint64_t start = kept.neighbors.size();
  uint64_t room = room_;
  for (const auto& [first, degree] : wanted) {
    const uint64_t bytes = sizeof(List) + degree * sizeof(uint32_t), slots = rows.size() + degree;
    if (bytes > room || slots > kMaxSlots || start + slots > UINT32_MAX) continue;
    if (!added.empty() && added.back().first_edge == first) continue;
    room -= bytes;
    added.push_back({first, static_cast<uint32_t>(degree), static_cast<uint32_t>(start + rows.size())});
    for (uint64_t edge = first; edge < first + degree; ++edge) rows.Add(edge, rows.size());
  }
  std::vector<uint32_t> read(rows.size());
  type.neighbors->Visit({&rows, 1},
                        [&](size_t, size_t i, const char* bytes) { read[rows.slot(i)] = Load<uint32_t>(bytes); });

  // Only now, so that a failed read leaves nothing half kept.
  kept.neighbors.reserve(start + read.size());
  kept.neighbors.insert(kept.neighbors.end(), read.begin(), read.end());
  kept.lists.reserve(kept.lists.size() + added.size());
  const auto middle = kept.lists.insert(kept.lists.end(), added.begin(), added.end());
  std::ranges::inplace_merge(kept.lists, middle, {}, &List::first_edge);
  room_ = room;
}

void KeptLists::Follow(const EdgeType& type, std::span<RowList> picks, uint64_t bound) const {
  const auto found = types_.find(&type);
  if (found == types_.end()) return type.neighbors->Follow(picks, bound);
  const OfType& kept = found->second;
  std::vector<RowList> lacking(picks.size());
  Stage::workers().Run(picks.size(), [&](int64_t batch) {
    RowList served;
    const List* list = nullptr;
    for (size_t i = 0; i < picks[batch].size(); ++i) {
      const uint64_t edge = picks[batch].row(i);
      if (list == nullptr || edge - list->first_edge >= list->degree) list = kept.Find(edge);
      const uint64_t neighbor = list ? kept.neighbors[list->start + (edge - list->first_edge)] : bound;
      // The column also gets one that is out of range, so that it reports it.
      neighbor < bound ? served.Add(neighbor, picks[batch].slot(i)) : lacking[batch].Add(edge, picks[batch].slot(i));
    }
    picks[batch] = std::move(served);
  });
  type.neighbors->Follow(lacking, bound);
  for (size_t batch = 0; batch < picks.size(); ++batch) {
    for (const uint64_t entry : lacking[batch].entries()) picks[batch].AddEntry(entry);
  }
}

}  // namespace tfcurva
