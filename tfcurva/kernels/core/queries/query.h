// Single calls on a graph, named and set up by a description, so that one op serves them all. Thread safe.
#pragma once
#include "core/base/workers.h"
#include "core/sampling/batch.h"

namespace tfcurva {

struct Query {
  const Graph& graph;
  std::vector<Record> records;  // The first one's kind names the query.
  std::vector<std::span<const int64_t>> inputs;
  Key key;
  const Workers& workers;
};

// Every array of the result is flat.
Batch Answer(const Query& query);

}  // namespace tfcurva
