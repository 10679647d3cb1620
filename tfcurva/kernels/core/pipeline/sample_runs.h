// Parks a batch's sample in a run, since a whole window's samples would crowd out the pinned rows.
#pragma once
#include "core/pipeline/run_store.h"
#include "core/sampling/sampler.h"

namespace tfcurva {

// Writes through lane 0 of `writer`.
Run SaveSample(const Sample& sample, const Graph& graph, RunStore& store, RunWriter& writer);
Sample LoadSample(const Run& run, const Graph& graph, const RunStore& store);

}  // namespace tfcurva
