// Parks a batch's sample in a spill, since a whole window's samples would crowd out the pinned rows.
#pragma once
#include "core/pipeline/spill_store.h"
#include "core/sampling/sample.h"

namespace tfcurva {

// Writes through lane 0 of `writer`.
Spill SaveSample(const Sample& sample, const Graph& graph, SpillStore& store, SpillWriter& writer);
Sample LoadSample(const Spill& spill, const Graph& graph, const SpillStore& store);

}  // namespace tfcurva
