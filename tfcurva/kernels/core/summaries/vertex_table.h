// A value for each of the vertices that a walk meets, in the order in which it meets them.
#pragma once
#include <vector>

#include "core/graph/graph.h"

namespace tfcurva {

template <class Value>
class VertexTable {
 public:
  // The vertex's place, which is new if it had none.
  uint32_t Place(Vertex vertex) {
    if (2 * vertices_.size() >= slots_.size()) Grow();
    uint32_t& slot = SlotOf(vertex);
    if (slot == kFree) {
      slot = vertices_.size();
      vertices_.push_back(vertex);
      values_.emplace_back();
    }
    return slot;
  }

  Value& Of(Vertex vertex) { return values_[Place(vertex)]; }
  Value& operator[](uint32_t place) { return values_[place]; }
  Vertex vertex(uint32_t place) const { return vertices_[place]; }
  uint32_t size() const { return vertices_.size(); }

  // Takes time for its vertices, and not for the room that earlier ones needed.
  void Clear() {
    for (auto vertex = vertices_.rbegin(); vertex != vertices_.rend(); ++vertex) SlotOf(*vertex) = kFree;
    vertices_.clear();
    values_.clear();
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  uint32_t& SlotOf(Vertex vertex) {
    size_t at = vertex * kGoldenRatio >> (64 - bits_);
    while (slots_[at] != kFree && vertices_[slots_[at]] != vertex) at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void Grow() {
    slots_.assign(size_t{1} << ++bits_, kFree);
    for (uint32_t place = 0; place < size(); ++place) SlotOf(vertices_[place]) = place;
  }

  int bits_ = 13;
  std::vector<uint32_t> slots_;
  std::vector<Vertex> vertices_;
  std::vector<Value> values_;
};

}  // namespace tfcurva
