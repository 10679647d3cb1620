// A batch's sample as bytes to park in a spill, since a whole window's samples would crowd out the pinned rows.
#pragma once
#include "core/sampling/sample.h"

namespace tfcurva {

std::string SampleBytes(const Sample& sample, const Graph& graph);
Sample SampleFrom(const char* bytes, const Graph& graph);

}  // namespace tfcurva
