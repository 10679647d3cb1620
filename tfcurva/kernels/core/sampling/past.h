// What came before a time. A timeline's lists ascend by time, so each cut is one binary search. All batches share the
// passes.
#pragma once
#include "core/graph/search.h"
#include "core/sampling/sample.h"
#include "core/sampling/visible_edges.h"

namespace tfcurva {

// Finds the first edge whose time is not below `time - margin`.
Search<Time> FirstFrom(Edges list, Time time, uint64_t margin = 0);

// Leaves, of the candidates from one of the rule's timelines, those that each vertex can see at its time.
void CutAtTimes(std::span<const Frontier> frontiers, const DrawRule& rule, size_t type_index,
                std::vector<Candidates>& candidates);

// For each frontier, how many edges came before the time of each vertex that may be a source of the timeline.
std::vector<std::vector<float>> DegreesAtTimes(const EdgeType& timeline, std::span<const Frontier> frontiers,
                                               bool is_forecast);

// kNoTime for a vertex that has none.
std::vector<Time> TimesOfVertices(const Graph& graph, std::span<const Vertex> vertices);

// Fills each sample's `seed_times`, for seeds that bring none.
void SetSeedTimes(const Graph& graph, const TimeSpec& spec, std::span<Sample> samples);

}  // namespace tfcurva
