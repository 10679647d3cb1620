#include "core/pipeline/sample_spills.h"

namespace tfcurva {
namespace {

// Vertices are most of a sample, and usually fit in half their width.
bool IsNarrow(const Graph& graph) { return graph.num_vertices() <= UINT32_MAX; }

// Calls `visit` on each array but the vertices, in one order.
template <class SampleType, class Visitor>
void ForEachArray(SampleType& sample, Visitor visit) {
  visit(sample.seeds);
  visit(sample.rows);
  visit(sample.tree_weights);
  visit(sample.pairs);
  visit(sample.pair_relations);
  visit(sample.hidden);
  visit(sample.seed_times);
  visit(sample.times);
  for (auto& degrees : sample.degrees) visit(degrees);
  for (auto& hop : sample.hops) {
    visit(hop.offsets);
    visit(hop.neighbors);
    visit(hop.weights);
    visit(hop.shares);
    visit(hop.totals);
    visit(hop.relations);
    visit(hop.edges);
  }
}

}  // namespace

std::string SampleBytes(const Sample& sample, const Graph& graph) {
  std::string bytes;
  const auto save_count = [&](uint64_t count) { bytes.append(reinterpret_cast<const char*>(&count), sizeof count); };
  const auto save = [&]<class T>(const std::vector<T>& values) {
    save_count(values.size());
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  };
  save_count(sample.hops.size());
  save_count(sample.degrees.size());
  ForEachArray(sample, save);
  for (const std::vector<Vertex>* vertices : {&sample.vertices, &sample.pooled}) {
    IsNarrow(graph) ? save(std::vector<uint32_t>(vertices->begin(), vertices->end())) : save(*vertices);
  }
  return bytes;
}

Sample SampleFrom(const char* bytes, const Graph& graph) {
  const char* next = bytes + 2 * sizeof(uint64_t);
  const auto load = [&]<class T>(std::vector<T>& values) {
    values.resize(Load<uint64_t>(next));
    std::copy_n(next + sizeof(uint64_t), values.size() * sizeof(T), reinterpret_cast<char*>(values.data()));
    next += sizeof(uint64_t) + values.size() * sizeof(T);
  };
  Sample sample;
  sample.hops.resize(Load<uint64_t>(bytes));
  sample.degrees.resize(Load<uint64_t>(bytes + sizeof(uint64_t)));
  ForEachArray(sample, load);
  for (std::vector<Vertex>* vertices : {&sample.vertices, &sample.pooled}) {
    if (IsNarrow(graph)) {
      std::vector<uint32_t> narrow;
      load(narrow);
      vertices->assign(narrow.begin(), narrow.end());
    } else {
      load(*vertices);
    }
  }
  return sample;
}

}  // namespace tfcurva
