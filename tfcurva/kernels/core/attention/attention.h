// Multi-head attention over a CSR, and its gradients. An edge has a number for each head, but never a row.
// Each output adds up its inputs in the order of the edges, so threads change no bit.
#pragma once
#include "core/scatter/segments.h"

namespace tfcurva {

// Target t has the edges from offsets[t] to offsets[t + 1]. Edges past the last offset belong to none.
struct EdgeLists {
  int64_t num_targets, num_edges, num_sources;
  const int32_t *offsets, *neighbors;

  // Throws unless every offset and neighbour is in range.
  void Check(const Workers& workers) const;
};

// A row of `width` for each source and head, or one for each source that all heads share.
struct HeadRows {
  int64_t heads, width;
  bool shared;
  const float* values;

  int64_t SourceWidth() const { return shared ? width : heads * width; }
  int64_t Start(int64_t source, int64_t head) const { return source * SourceWidth() + (shared ? 0 : head * width); }
};

// `scores` and `weights` are [edges, heads]. The weights are the softmax of each target's scores, head by head.
void EdgeSoftmax(const EdgeLists& edges, int64_t heads, const float* scores, float* weights, const Workers& workers);
void EdgeSoftmaxGradient(const EdgeLists& edges, int64_t heads, const float* weights, const float* upstream,
                         float* to_scores, const Workers& workers);

// out[h, t, :] = the sum of weights[e, h] * rows[neighbors[e], h, :] over the edges e of t.
void PoolHeads(const EdgeLists& edges, const HeadRows& rows, const float* weights, float* out, const Workers& workers);
void PoolHeadsGradientToWeights(const EdgeLists& edges, const HeadRows& rows, const float* upstream, float* to_weights,
                                const Workers& workers);
// `rows` gives only the shape.
void PoolHeadsGradientToRows(const EdgeLists& edges, const HeadRows& rows, const float* weights, const float* upstream,
                             float* to_rows, const Workers& workers);

// GATv2: scores[e, h] = dot(attention[h, :], leaky_relu(sources[neighbors[e], h, :] + targets[t, h, :])).
struct PairInputs {
  int64_t heads, width;
  float slope;
  const float *sources, *targets, *attention;
};

struct PairGradients {
  float *sources, *targets;
  float* attention_by_target;  // [targets, heads, width]. Its sum over the targets is the gradient.
};

void PairScores(const EdgeLists& edges, const PairInputs& inputs, float* scores, const Workers& workers);
void PairScoresGradient(const EdgeLists& edges, const PairInputs& inputs, const float* upstream, PairGradients out,
                        const Workers& workers);

}  // namespace tfcurva
