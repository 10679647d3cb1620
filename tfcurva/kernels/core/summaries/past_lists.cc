#include "core/summaries/past_lists.h"

#include "core/sampling/past.h"

namespace tfcurva {
namespace {

constexpr uint64_t kPieceRows = 32;

struct ListPiece {
  uint64_t place, count;
};

}  // namespace

PastLists::PastLists(const EdgeType& type, std::span<const Edges> lists, uint64_t most, uint64_t num_vertices) {
  std::vector<ListPiece> pieces;
  RowList starts;
  offsets_.reserve(lists.size() + 1);
  offsets_.push_back(0);
  for (const Edges& list : lists) {
    const uint64_t count = std::min(list.degree, most), skipped = list.degree - count;
    for (uint64_t taken = 0; taken < count; taken += kPieceRows) {
      starts.Add(list.first + taken + (type.times ? skipped : skipped * taken / count), pieces.size());
      pieces.push_back({offsets_.back() + taken, std::min(kPieceRows, count - taken)});
    }
    offsets_.push_back(offsets_.back() + count);
  }
  CheckBatchLimit(pieces.size(), "runs of edges");
  edges_ = std::make_unique_for_overwrite<PastEdge[]>(offsets_.back());

  const auto copy = [&]<class Stored>(const Column& column, Stored, auto enter) {
    const auto visit = [&](size_t, size_t i, const char* bytes) {
      const auto [place, count] = pieces[starts.slot(i)];
      for (uint64_t row = 0; row < count; ++row) enter(edges_[place + row], Load<Stored>(bytes + row * sizeof(Stored)));
    };
    column.Visit({&starts, 1}, visit, kPieceRows);
  };
  const auto enter_neighbor = [&](PastEdge& edge, Vertex neighbor) {
    if (neighbor >= num_vertices) type.neighbors->FailCorrupt("it names a vertex that does not exist");
    edge = {neighbor, kNoTime};
  };
  type.neighbors->dtype() == DType::kUInt32 ? copy(*type.neighbors, uint32_t{}, enter_neighbor)
                                            : copy(*type.neighbors, uint64_t{}, enter_neighbor);
  if (type.times) copy(*type.times, Time{}, [](PastEdge& edge, Time time) { edge.time = time; });
}

std::vector<Edges> CutBefore(const EdgeType& type, std::vector<Edges> lists, Time time, uint64_t margin) {
  if (!type.times) return lists;
  std::vector<Search<Time>> searches;
  searches.reserve(lists.size());
  for (const Edges& list : lists) searches.push_back(FirstFrom(list, time, margin));
  UpperBounds<Time>(*type.times, searches);
  for (size_t i = 0; i < lists.size(); ++i) lists[i].degree = searches[i].low - lists[i].first;
  return lists;
}

}  // namespace tfcurva
