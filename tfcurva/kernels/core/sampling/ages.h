// Makes what a read holds relative to the time of each item's seed.
#pragma once
#include "core/sampling/sample.h"

namespace tfcurva {

// Blanks the read's late places where they were not known yet. `own_times` has each item's, or is null if none has one.
void HideLate(const Graph& graph, const ReadSpec& read, const Sample& sample, const Time* own_times, char* out);

// Times become ages, and a timeline's degrees are those of that moment. A date's days since 1970 become its age in
// days. One that is missing, or that is not before the seed's time, becomes all zeros.
void BringToSeedTimes(const Graph& graph, const ReadSpec& read, const Sample& sample, char* out);

}  // namespace tfcurva
