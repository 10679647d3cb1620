#include "core/attention/attention.h"

#include <cmath>

#include "core/base/vectors.h"

namespace tfcurva {
namespace {

constexpr int64_t kVectorFloats = 8;
constexpr int64_t kEdgesAhead = 6;

// Sums `term(k)` for k below `count`, in lanes that a vector unit can keep apart.
template <class Term>
float SumInLanes(int64_t count, Term term) {
  float lanes[kVectorFloats] = {};
  int64_t k = 0;
  for (; k + kVectorFloats <= count; k += kVectorFloats) {
    for (int64_t lane = 0; lane < kVectorFloats; ++lane) lanes[lane] += term(k + lane);
  }
  for (; k < count; ++k) lanes[0] += term(k);
  return ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) + ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
}

void AddScaledRow(float* __restrict to, const float* __restrict from, float factor, int64_t width) {
  for (int64_t k = 0; k < width; ++k) to[k] += factor * from[k];
}

void PrefetchNeighbor(const EdgeLists& edges, int64_t edge, const float* rows, int64_t width) {
  const float* row = rows + edges.neighbors[std::min(edge + kEdgesAhead, edges.num_edges - 1)] * width;
  for (int64_t k = 0; k < width; k += kLineFloats) __builtin_prefetch(row + k);
}

// Calls `body(target, first_edge, end_edge)` for each target, on several threads.
template <class Body>
void ForEachTarget(const EdgeLists& edges, int64_t floats_per_edge, const Workers& workers, const Body& body) {
  const auto run = [&](int64_t first, int64_t last) {
    Vectorized([&] {
      for (int64_t target = first; target < last; ++target) {
        body(target, edges.offsets[target], edges.offsets[target + 1]);
      }
    });
  };
  SplitSegments(edges.offsets, edges.num_targets, floats_per_edge * sizeof(float), workers, run);
}

// Clears each source's row of `out`, and then calls `body(source, edge, target)` for its edges in ascending order.
template <class Body>
void ForEachEdgeBySource(const EdgeLists& edges, float* out, int64_t width, const Workers& workers, const Body& body) {
  constexpr int32_t kNoTarget = -1;
  std::vector<int32_t> targets(edges.num_edges, kNoTarget);
  for (int64_t target = 0; target < edges.num_targets; ++target) {
    std::fill(targets.begin() + edges.offsets[target], targets.begin() + edges.offsets[target + 1], target);
  }
  const Grouping grouping(SegmentForm::kIndex, edges.neighbors, edges.num_edges, edges.num_sources, workers);
  const auto run = [&](int64_t first, int64_t last) {
    Vectorized([&] {
      for (int64_t source = first; source < last; ++source) {
        std::fill_n(out + source * width, width, 0.0f);
        for (int64_t at = grouping.offsets()[source]; at < grouping.offsets()[source + 1]; ++at) {
          const int64_t edge = grouping.order() ? grouping.order()[at] : at;
          if (targets[edge] != kNoTarget) body(source, edge, targets[edge]);
        }
      }
    });
  };
  SplitSegments(grouping.offsets(), edges.num_sources, width * sizeof(float), workers, run);
}

void ClearEdgesOfNoTarget(const EdgeLists& edges, int64_t heads, float* per_edge) {
  std::fill_n(per_edge, edges.offsets[0] * heads, 0.0f);
  std::fill(per_edge + edges.offsets[edges.num_targets] * heads, per_edge + edges.num_edges * heads, 0.0f);
}

float LeakyRelu(float value, float slope) { return value > 0 ? value : slope * value; }

// Adds one edge's gradient to the row of one of its ends.
void AddPairGradient(const PairInputs& inputs, int64_t source, int64_t target, const float* upstream,
                     float* __restrict to) {
  const int64_t row = inputs.heads * inputs.width;
  const float *from_source = inputs.sources + source * row, *from_target = inputs.targets + target * row;
  for (int64_t head = 0; head < inputs.heads; ++head) {
    const float rising = upstream[head], leaking = upstream[head] * inputs.slope;
    for (int64_t k = head * inputs.width; k < (head + 1) * inputs.width; ++k) {
      to[k] += inputs.attention[k] * (from_source[k] + from_target[k] > 0 ? rising : leaking);
    }
  }
}

}  // namespace

void EdgeLists::Check(const Workers& workers) const {
  Segments{"offsets", SegmentForm::kPointer, offsets, {num_targets + 1}}.Check(num_edges, workers);
  if (neighbors) Segments{"neighbors", SegmentForm::kIndex, neighbors, {num_edges}}.Check(num_sources - 1, workers);
}

void EdgeSoftmax(const EdgeLists& edges, int64_t heads, const float* scores, float* weights, const Workers& workers) {
  ClearEdgesOfNoTarget(edges, heads, weights);
  constexpr int64_t kFloatsPerExponential = 16;  // Takes about as long as moving so many.
  ForEachTarget(edges, heads * kFloatsPerExponential, workers, [&](int64_t, int64_t first, int64_t end) {
    for (int64_t head = 0; head < heads; ++head) {
      const int64_t start = first * heads + head, stop = end * heads;
      float largest = -INFINITY, total = 0;
      for (int64_t at = start; at < stop; at += heads) largest = std::max(largest, scores[at]);
      for (int64_t at = start; at < stop; at += heads) {
        weights[at] = std::exp(scores[at] - largest);
        total += weights[at];
      }
      for (int64_t at = start; at < stop; at += heads) weights[at] /= total;
    }
  });
}

void EdgeSoftmaxGradient(const EdgeLists& edges, int64_t heads, const float* weights, const float* upstream,
                         float* to_scores, const Workers& workers) {
  ClearEdgesOfNoTarget(edges, heads, to_scores);
  ForEachTarget(edges, heads, workers, [&](int64_t, int64_t first, int64_t end) {
    for (int64_t head = 0; head < heads; ++head) {
      const int64_t start = first * heads + head, stop = end * heads;
      float mean = 0;
      for (int64_t at = start; at < stop; at += heads) mean += weights[at] * upstream[at];
      for (int64_t at = start; at < stop; at += heads) to_scores[at] = weights[at] * (upstream[at] - mean);
    }
  });
}

void PoolHeads(const EdgeLists& edges, const HeadRows& rows, const float* weights, float* out, const Workers& workers) {
  ForEachTarget(edges, rows.heads * rows.width, workers, [&](int64_t target, int64_t first, int64_t end) {
    const auto pooled = [&](int64_t head) { return out + (head * edges.num_targets + target) * rows.width; };
    for (int64_t head = 0; head < rows.heads; ++head) std::fill_n(pooled(head), rows.width, 0.0f);
    for (int64_t edge = first; edge < end; ++edge) {
      PrefetchNeighbor(edges, edge, rows.values, rows.SourceWidth());
      for (int64_t head = 0; head < rows.heads; ++head) {
        const float* row = rows.values + rows.Start(edges.neighbors[edge], head);
        AddScaledRow(pooled(head), row, weights[edge * rows.heads + head], rows.width);
      }
    }
  });
}

void PoolHeadsGradientToWeights(const EdgeLists& edges, const HeadRows& rows, const float* upstream, float* to_weights,
                                const Workers& workers) {
  ClearEdgesOfNoTarget(edges, rows.heads, to_weights);
  ForEachTarget(edges, rows.heads * rows.width, workers, [&](int64_t target, int64_t first, int64_t end) {
    for (int64_t edge = first; edge < end; ++edge) {
      PrefetchNeighbor(edges, edge, rows.values, rows.SourceWidth());
      for (int64_t head = 0; head < rows.heads; ++head) {
        const float* row = rows.values + rows.Start(edges.neighbors[edge], head);
        const float* incoming = upstream + (head * edges.num_targets + target) * rows.width;
        to_weights[edge * rows.heads + head] = SumInLanes(rows.width, [&](int64_t k) { return row[k] * incoming[k]; });
      }
    }
  });
}

void PoolHeadsGradientToRows(const EdgeLists& edges, const HeadRows& rows, const float* weights, const float* upstream,
                             float* to_rows, const Workers& workers) {
  ForEachEdgeBySource(edges, to_rows, rows.SourceWidth(), workers, [&](int64_t source, int64_t edge, int64_t target) {
    for (int64_t head = 0; head < rows.heads; ++head) {
      const float* incoming = upstream + (head * edges.num_targets + target) * rows.width;
      AddScaledRow(to_rows + rows.Start(source, head), incoming, weights[edge * rows.heads + head], rows.width);
    }
  });
}

void PairScores(const EdgeLists& edges, const PairInputs& inputs, float* scores, const Workers& workers) {
  ClearEdgesOfNoTarget(edges, inputs.heads, scores);
  const int64_t row = inputs.heads * inputs.width;
  ForEachTarget(edges, row, workers, [&](int64_t target, int64_t first, int64_t end) {
    for (int64_t edge = first; edge < end; ++edge) {
      PrefetchNeighbor(edges, edge, inputs.sources, row);
      for (int64_t head = 0; head < inputs.heads; ++head) {
        const float* from_source = inputs.sources + edges.neighbors[edge] * row + head * inputs.width;
        const float* from_target = inputs.targets + target * row + head * inputs.width;
        const float* attention = inputs.attention + head * inputs.width;
        scores[edge * inputs.heads + head] = SumInLanes(inputs.width, [&](int64_t k) {
          return attention[k] * LeakyRelu(from_source[k] + from_target[k], inputs.slope);
        });
      }
    }
  });
}

void PairScoresGradient(const EdgeLists& edges, const PairInputs& inputs, const float* upstream, PairGradients out,
                        const Workers& workers) {
  const int64_t row = inputs.heads * inputs.width;
  ForEachTarget(edges, row, workers, [&](int64_t target, int64_t first, int64_t end) {
    float* __restrict to_attention = out.attention_by_target + target * row;
    std::fill_n(to_attention, row, 0.0f);
    std::fill_n(out.targets + target * row, row, 0.0f);
    for (int64_t edge = first; edge < end; ++edge) {
      const int64_t source = edges.neighbors[edge];
      const float* incoming = upstream + edge * inputs.heads;
      AddPairGradient(inputs, source, target, incoming, out.targets + target * row);
      const float *from_source = inputs.sources + source * row, *from_target = inputs.targets + target * row;
      for (int64_t head = 0; head < inputs.heads; ++head) {
        for (int64_t k = head * inputs.width; k < (head + 1) * inputs.width; ++k) {
          to_attention[k] += incoming[head] * LeakyRelu(from_source[k] + from_target[k], inputs.slope);
        }
      }
    }
  });
  ForEachEdgeBySource(edges, out.sources, row, workers, [&](int64_t source, int64_t edge, int64_t target) {
    AddPairGradient(inputs, source, target, upstream + edge * inputs.heads, out.sources + source * row);
  });
}

}  // namespace tfcurva
