// An undirected graph with no self-loops or repeated edges, in memory, whose edges are numbered and can change.
#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace tfcurva {

struct Pair {
  uint32_t low, high;

  static Pair Of(uint32_t a, uint32_t b) { return a < b ? Pair{a, b} : Pair{b, a}; }
  uint64_t Packed() const { return uint64_t{low} << 32 | high; }
};

class SimpleGraph {
 public:
  static constexpr uint32_t kNoEdge = UINT32_MAX;

  // `pairs` are packed, ascending and distinct. They become edges 0, 1, ...
  SimpleGraph(uint32_t num_vertices, std::span<const uint64_t> pairs);

  uint32_t num_vertices() const { return lists_.size(); }
  // One more than the highest number. Removed edges keep theirs.
  uint32_t num_numbers() const { return ends_.size(); }
  bool Has(uint32_t edge) const { return present_[edge]; }
  Pair ends(uint32_t edge) const { return ends_[edge]; }
  uint32_t degree(uint32_t vertex) const { return lists_[vertex].size() / 2; }
  // Ascending, and the edges that lead to them.
  std::span<const uint32_t> neighbors(uint32_t vertex) const { return {lists_[vertex].data(), degree(vertex)}; }
  std::span<const uint32_t> edges(uint32_t vertex) const { return std::span(lists_[vertex]).subspan(degree(vertex)); }
  uint32_t Find(uint32_t a, uint32_t b) const;

  // The pair must be absent, and the edge present.
  uint32_t Add(Pair pair);
  void Remove(uint32_t edge);
  // In one pass over the graph, where single removals would each move a hub's whole list.
  void RemoveAll(std::span<const uint32_t> edges);

 private:
  std::vector<std::vector<uint32_t>> lists_;  // Each holds the neighbours and then the edges.
  std::vector<Pair> ends_;
  std::vector<bool> present_;
};

}  // namespace tfcurva
