#include "core/curvature/forman.h"

#include <atomic>
#include <bit>
#include <numeric>

#include "core/base/cancellation.h"

namespace tfcurva {
namespace {

// Counts, for one vertex i at a time, the Q side of each of its edges. The P side comes from the other end's turn.
//
// One scan of everything two hops away finds the vertices that are adjacent to i or reached twice: no other lies
// on a short cycle. Each gets a slot, with the set of the neighbours of i that reach it. The set of a neighbour j is
// the edge's T, and c(w) is the size of w's set without T and j.
class SideCounter {
 public:
  SideCounter(const SimpleGraph& graph, std::vector<Cycles>& cycles)
      : graph_(graph), cycles_(cycles), seen_(graph.num_vertices()) {}

  void Count(uint32_t i) {
    const uint32_t degree = graph_.degree(i);
    if (degree < 2) return;
    BuildSets(Scan(i), degree);
    common_.assign(degree / 64 + 1, 0);
    for (uint32_t place = 0; place < degree; ++place) {
      Cycles side;
      side.triangles = sizes_[place];
      for (const Word& word : SetOf(place)) common_[word.index] = word.bits;
      for (uint64_t hit = starts_[place]; hit < starts_[place + 1]; ++hit) {
        AddSquares(side, hits_[hit], degree);
      }
      for (uint64_t late = late_starts_[place]; late < late_starts_[place + 1]; ++late) {
        AddSquares(side, late_slots_[late], degree);
      }
      for (const Word& word : SetOf(place)) common_[word.index] = 0;
      Publish(graph_.edges(i)[place], side);
    }
  }

 private:
  // Part of a set of places among the neighbours of i.
  struct Word {
    uint64_t bits;
    uint32_t index;
  };

  // Returns the number of slots. The first are the neighbours', and the next is that of i.
  uint32_t Scan(uint32_t i) {
    const auto neighbors = graph_.neighbors(i);
    const uint32_t degree = neighbors.size();
    if (uint64_t{base_} + degree + graph_.num_vertices() >= UINT32_MAX) {
      std::ranges::fill(seen_, 0);
      base_ = 1;
    }
    // An entry of `seen_` is below `base` if it is from an earlier turn, then the place of a first visitor, then a
    // slot.
    const uint32_t base = base_, slot_base = base + degree;
    uint32_t* const seen = seen_.data();
    for (uint32_t place = 0; place < degree; ++place) seen[neighbors[place]] = slot_base + place;
    seen[i] = slot_base + degree;
    hits_.clear();
    first_visitors_.assign(degree + 1, kNobody);
    starts_.assign(1, 0);
    for (uint32_t place = 0; place < degree; ++place) {
      if (place + 1 < degree) __builtin_prefetch(graph_.neighbors(neighbors[place + 1]).data());
      for (const uint32_t w : graph_.neighbors(neighbors[place])) {
        if (seen[w] < base) {
          seen[w] = base + place;
          continue;
        }
        if (seen[w] < slot_base) {
          first_visitors_.push_back(seen[w] - base);
          seen[w] = slot_base + first_visitors_.size() - 1;
        }
        if (w != i) hits_.push_back(seen[w] - slot_base);
      }
      starts_.push_back(hits_.size());
    }
    base_ = slot_base + first_visitors_.size();
    return first_visitors_.size();
  }

  void BuildSets(uint32_t slots, uint32_t degree) {
    sizes_.assign(slots, 0);
    for (const uint32_t slot : hits_) ++sizes_[slot];
    late_starts_.assign(degree + 2, 0);
    for (uint32_t slot = degree + 1; slot < slots; ++slot) {
      ++sizes_[slot];
      ++late_starts_[first_visitors_[slot] + 2];
    }
    std::partial_sum(late_starts_.begin(), late_starts_.end(), late_starts_.begin());
    late_slots_.resize(slots);
    set_starts_.resize(slots);
    uint64_t words = 0;
    for (uint32_t slot = 0; slot < slots; ++slot) {
      set_starts_[slot] = words;
      words += std::min(sizes_[slot], degree / 64 + 1);
    }
    set_ends_ = set_starts_;
    words_.resize(words);
    for (uint32_t slot = degree + 1; slot < slots; ++slot) {
      late_slots_[late_starts_[first_visitors_[slot] + 1]++] = slot;
      Insert(slot, first_visitors_[slot]);
    }
    for (uint32_t place = 0; place < degree; ++place) {
      for (uint64_t hit = starts_[place]; hit < starts_[place + 1]; ++hit) Insert(hits_[hit], place);
    }
  }

  // Places must come in ascending order.
  void Insert(uint32_t slot, uint32_t place) {
    uint64_t& end = set_ends_[slot];
    if (end == set_starts_[slot] || words_[end - 1].index != place / 64) words_[end++] = {0, place / 64};
    words_[end - 1].bits |= uint64_t{1} << place % 64;
  }

  std::span<const Word> SetOf(uint32_t slot) const {
    return {words_.data() + set_starts_[slot], words_.data() + set_ends_[slot]};
  }

  void AddSquares(Cycles& side, uint32_t slot, uint32_t degree) const {
    if (slot < degree) return;
    uint32_t squares = sizes_[slot] - 1;
    if (side.triangles > 0) {
      for (const Word& word : SetOf(slot)) squares -= std::popcount(word.bits & common_[word.index]);
    }
    side.square_vertices += squares > 0;
    side.most_squares = std::max(side.most_squares, squares);
  }

  // The edge's other end may be on another thread.
  void Publish(uint32_t edge, Cycles side) {
    Cycles& both = cycles_[edge];
    if (side.triangles > 0) std::atomic_ref(both.triangles).store(side.triangles, std::memory_order_relaxed);
    if (side.square_vertices == 0) return;
    std::atomic_ref(both.square_vertices) += side.square_vertices;
    const std::atomic_ref most(both.most_squares);
    for (uint32_t known = most; known < side.most_squares && !most.compare_exchange_weak(known, side.most_squares);) {
    }
  }

  static constexpr uint32_t kNobody = UINT32_MAX;

  const SimpleGraph& graph_;
  std::vector<Cycles>& cycles_;
  std::vector<uint32_t> seen_;
  uint32_t base_ = 1;
  // By place, the slots that a neighbour reached: those that it found, and those that only a later one made a slot.
  std::vector<uint32_t> hits_, late_slots_;
  std::vector<uint64_t> starts_, late_starts_;
  // By slot.
  std::vector<uint32_t> first_visitors_, sizes_;
  std::vector<uint64_t> set_starts_, set_ends_;
  std::vector<Word> words_;
  std::vector<uint64_t> common_;  // The current edge's T.
};

}  // namespace

std::vector<Cycles> CountAllCycles(const SimpleGraph& graph, const Workers& workers) {
  constexpr uint64_t kVerticesPerTurn = 64;
  std::vector<Cycles> cycles;
  cycles.reserve(graph.num_numbers() + graph.num_numbers() / 8);
  cycles.resize(graph.num_numbers());
  std::atomic<uint64_t> next = 0;
  workers.Run(workers.threads(), [&](int64_t) {
    SideCounter counter(graph, cycles);
    try {
      for (uint64_t first; (first = next.fetch_add(kVerticesPerTurn)) < graph.num_vertices();) {
        CheckCancelled();
        const uint64_t end = std::min<uint64_t>(first + kVerticesPerTurn, graph.num_vertices());
        Vectorized([&] {
          for (uint64_t vertex = first; vertex < end; ++vertex) counter.Count(vertex);
        });
      }
    } catch (...) {
      next = graph.num_vertices();  // Stops the other threads too.
      throw;
    }
  });
  return cycles;
}

}  // namespace tfcurva
