// Adds the values of edges, and of their far ends, to totals. Each field is read in one pass, straight into the totals,
// so an edge takes the same memory however wide its values are. Thread safe.
#pragma once

#include "core/summaries/totals.h"

namespace tfcurva {

// Some edges of one relation, each with the row of totals that it belongs to.
struct EdgePiece {
  std::vector<uint64_t> rows;  // Empty for edges that the store lacks.
  std::vector<uint32_t> totals;
  std::vector<Vertex> targets;  // Only where they are needed.
};

class EdgeValues {
 public:
  // Throws if an input is not in its graph. `labels` may be null.
  EdgeValues(const Graph& graph, const Graph* labels, const EdgeType& relation, const StepSpec& step,
             const TotalsLayout& layout);

  bool ReadsNothing() const { return step_.inputs.empty() && !needs_times_; }
  bool needs_targets() const { return needs_targets_; }
  // Whether the far ends' rows are in memory. If not, a larger piece saves passes over them.
  bool HasTargetsInMemory() const;
  uint64_t BytesPerEdge() const;

  void Add(const EdgePiece& piece, SegmentTotals& totals) const;

 private:
  // The inputs that lie in one field.
  struct Field {
    const VertexType* owner;  // Null for the relation.
    Feature values, flags;
    std::vector<size_t> inputs;
    uint64_t start, end;
  };

  void AddInput(size_t number, const VertexType* owner);
  std::vector<uint64_t> RowsOf(const Field& field, Feature feature, const EdgePiece& piece) const;
  // For each edge, whether each of the field's inputs is missing.
  std::vector<uint8_t> ReadFlags(const Field& field, const EdgePiece& piece) const;
  void AddField(const Field& field, const EdgePiece& piece, SegmentTotals& totals) const;

  const EdgeType& relation_;
  const StepSpec& step_;
  const TotalsLayout& layout_;
  std::vector<Field> fields_;
  bool needs_targets_ = false, needs_weights_ = false, needs_times_ = false;
};

}  // namespace tfcurva
