// Makes what a read holds relative to the time of each item's seed.
#pragma once
#include "core/sampling/sample.h"

namespace tfcurva {

// Times become ages, and a timeline's degrees are those of that moment. A date's days since 1970 become its age in
// days. One that is missing, or that is not before the seed's time, becomes all zeros.
void BringToSeedTimes(const Graph& graph, const ReadSpec& read, const Sample& sample, char* out);

}  // namespace tfcurva
