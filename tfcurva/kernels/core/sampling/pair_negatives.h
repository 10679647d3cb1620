// The negatives that the pairs of a batch share. Each is made for one pair, whose target's type and time it has.
#pragma once
#include "core/sampling/sample.h"

namespace tfcurva {

// Appends them to each sample's `seeds`, and to any `seed_times`.
void AddPairNegatives(const Graph& graph, const PairSpec& spec, const std::optional<TimeSpec>& time,
                      std::span<const Seeds* const> batches, std::span<Sample> samples);

// Writes `[pairs, 1 + negatives]`: 1 for a pair's own target, 0 for a negative, and NaN for one that is none for
// that pair, being of another type, its source, or the target of any pair with that source, relation and time.
// Where pairs have times, it is also NaN for a negative that does not serve the pair.
void WriteLinkLabels(const Graph& graph, const PairSpec& spec, const Sample& sample, float* out);

}  // namespace tfcurva
