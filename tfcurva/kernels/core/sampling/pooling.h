// Averages stored rows over each target's edges, so that the rows of a batch's last hop never become a tensor.
// Each mean adds its rows in the order of the edges, so no plan, budget or packing changes a bit of it.
#pragma once
#include "core/sampling/features.h"

namespace tfcurva {

// `rows` has the stored row of each of the hop's edges. Writes the source's places in a row of `out` for each target.
void PoolRows(const FeatureSource& source, const Sample::Hop& hop, std::span<const char* const> rows, char* out);

}  // namespace tfcurva
