#include "core/queries/query.h"

#include <numeric>

#include "core/base/error.h"
#include "core/graph/edges.h"
#include "core/graph/vertex_ids.h"
#include "core/queries/neighborhoods.h"
#include "core/queries/walks.h"
#include "core/sampling/item_draws.h"
#include "core/sampling/seed_source.h"

namespace tfcurva {
namespace {

Array NewArray(DType dtype, uint64_t size) {
  return Array::Allocate({"", dtype, {static_cast<int64_t>(size)}}, BufferPool());
}

template <class T>
Array ToArray(const std::vector<T>& values) {
  const Array array = NewArray(std::is_integral_v<T> ? DType::kInt64 : DType::kFloat32, values.size());
  std::ranges::copy(values, reinterpret_cast<T*>(array.data.get()));
  return array;
}

std::span<const int64_t> Input(const Query& query, size_t number) {
  if (number >= query.inputs.size()) Fail(Fault::kArgument, "The query lacks input ", number, ".");
  return query.inputs[number];
}

// The size of each of `rows` rows of draws.
uint64_t CountInput(const Query& query, uint64_t rows) {
  const auto count = Input(query, 0);
  if (count.size() != 1 || count[0] < 0) Fail(Fault::kArgument, "`count` must be one number, and not negative.");
  CheckBatchLimit(count[0], "draws");
  CheckBatchLimit(count[0] * rows, "draws");
  return count[0];
}

std::vector<const EdgeType*> EdgeTypes(const Query& query, size_t record = 0) {
  return query.graph.SelectEdgeTypes(query.records[record].Integers("edge_type"));
}

// Each record after the first is a row of draws.
Batch SampleVertices(const Query& query) {
  const uint64_t count = CountInput(query, query.records.size() - 1);
  std::vector<Vertex> vertices;
  for (size_t row = 1; row < query.records.size(); ++row) {
    const auto types = query.graph.SelectVertexTypes(query.records[row].Integers("vertex_type"));
    std::ranges::copy(DrawVertices(types, count, Derive(query.key.State(), row)), std::back_inserter(vertices));
  }
  return {ToArray(IdsOf(query.graph, vertices))};
}

class EdgeList {
 public:
  void Append(const Graph& graph, std::span<const EdgeType* const> types, std::span<const Picks> picks, size_t count) {
    const size_t start = types_.size();
    for (auto* values : {&sources_, &targets_, &types_}) values->resize(start + count);
    for (size_t i = 0; i < types.size(); ++i) {
      const auto sources = SourcesOf(graph, *types[i], picks[i].rows);
      const auto targets = TargetsOf(graph, *types[i], picks[i].rows);
      for (size_t j = 0; j < sources.size(); ++j) {
        const size_t slot = start + picks[i].slots[j];
        sources_[slot] = sources[j];
        targets_[slot] = targets[j];
        types_[slot] = types[i] - graph.edge_types().data();
      }
    }
  }

  Batch Arrays(const Graph& graph) const {
    return {ToArray(IdsOf(graph, sources_)), ToArray(IdsOf(graph, targets_)), ToArray(types_)};
  }

 private:
  std::vector<uint64_t> sources_, targets_, types_;
};

Batch SampleEdges(const Query& query) {
  const uint64_t count = CountInput(query, query.records.size() - 1);
  EdgeList edges;
  for (size_t row = 1; row < query.records.size(); ++row) {
    const auto types = EdgeTypes(query, row);
    edges.Append(query.graph, types, DrawEdges(types, count, Derive(query.key.State(), row)), count);
  }
  return edges.Arrays(query.graph);
}

Batch SeedBatch(const Query& query) { return {ToArray(SeedSource(query.graph, query.records[0]).Ids(query.key))}; }

Batch EdgeBatch(const Query& query) {
  const auto types = EdgeTypes(query);
  const SourceOrder order(query.records[0]);
  std::vector<Picks> picks(types.size());
  size_t count = order.batch_size;
  if (order.by_weight) {
    picks = DrawEdges(types, count, SourceOrder::RandomState(query.key));
  } else {
    uint64_t total = 0;
    for (const EdgeType* type : types) total += type->neighbors->rows();
    count = 0;
    for (uint64_t position : order.Positions(total, query.key)) {
      size_t type = 0;
      while (position >= types[type]->neighbors->rows()) position -= types[type++]->neighbors->rows();
      picks[type].slots.push_back(count++);
      picks[type].rows.push_back(position);
    }
  }
  EdgeList edges;
  edges.Append(query.graph, types, picks, count);
  return edges.Arrays(query.graph);
}

Batch FullNeighbors(const Query& query) {
  const auto all = ReadNeighborhoods(query.graph, EdgeTypes(query), FindVertices(query.graph, Input(query, 0)));
  return {ToArray(IdsOf(query.graph, all.neighbors)), ToArray(all.weights), ToArray(all.offsets)};
}

Batch HeaviestNeighbors(const Query& query) {
  const auto own_ids = Input(query, 0);
  const uint64_t k = query.records[0].Count("k");
  CheckBatchLimit(k, "neighbours");
  CheckBatchLimit(k * own_ids.size(), "neighbours");
  std::vector<int64_t> ids;
  for (const int64_t id : own_ids) ids.insert(ids.end(), k, id);
  std::vector<float> weights(ids.size());
  const auto take = [&](size_t first, const Neighborhoods& all) {
    const std::vector<int64_t> neighbor_ids = IdsOf(query.graph, all.neighbors);
    std::vector<std::pair<float, int64_t>> ranked;
    for (size_t i = 1; i < all.offsets.size(); ++i) {
      ranked.clear();
      for (uint64_t e = all.offsets[i - 1]; e < all.offsets[i]; ++e)
        ranked.emplace_back(-all.weights[e], neighbor_ids[e]);
      const size_t kept = std::min<size_t>(k, ranked.size());
      std::ranges::partial_sort(ranked, ranked.begin() + kept);
      for (size_t rank = 0, slot = (first + i) * k - 1; rank < kept; ++rank, --slot) {
        weights[slot] = -ranked[rank].first;
        ids[slot] = ranked[rank].second;
      }
    }
  };
  ForEachNeighborhoods(query.graph, EdgeTypes(query), FindVertices(query.graph, own_ids), take);
  return {ToArray(ids), ToArray(weights)};
}

// Each record after the first names a feature.
Batch VertexFeatures(const Query& query) {
  const std::vector<Vertex> vertices = FindVertices(query.graph, Input(query, 0));
  Batch batch;
  for (const Record& record : std::span(query.records).subspan(1)) {
    const ReadSpec read = FieldRead(record.Text("name"), record.Count("width"), DTypeNamed(record.Text("dtype")));
    const FeatureReader reader(query.graph, read);
    batch.push_back(NewArray(read.dtype, vertices.size() * read.Width()));
    reader.Read(vertices, batch.back().data.get());
  }
  return batch;
}

Batch VertexTypes(const Query& query) {
  const auto& types = query.graph.vertex_types();
  std::vector<int64_t> numbers;
  for (const Vertex vertex : FindVertices(query.graph, Input(query, 0))) {
    const auto holder = std::ranges::find_if(types, [&](const VertexType& type) { return type.Holds(vertex); });
    numbers.push_back(holder - types.begin());
  }
  return {ToArray(numbers)};
}

// The rows of the edges that the inputs name as sources, targets and types, by type.
std::vector<RowList> FindNamedEdges(const Query& query) {
  const auto source_ids = Input(query, 0), target_ids = Input(query, 1), numbers = Input(query, 2);
  if (source_ids.size() != numbers.size() || target_ids.size() != numbers.size()) {
    Fail(Fault::kArgument, "Edges need as many sources, destinations and types, but there are ", source_ids.size(),
         ", ", target_ids.size(), " and ", numbers.size(), ".");
  }
  const auto sources = FindVertices(query.graph, source_ids), targets = FindVertices(query.graph, target_ids);
  struct Wanted {
    std::vector<uint64_t> slots, sources, targets;
  };
  std::vector<Wanted> wanted(query.graph.edge_types().size());
  for (size_t slot = 0; slot < numbers.size(); ++slot) {
    if (static_cast<uint64_t>(numbers[slot]) >= wanted.size()) query.graph.SelectEdgeTypes(numbers.subspan(slot, 1));
    Wanted& of_type = wanted[numbers[slot]];
    of_type.slots.push_back(slot);
    of_type.sources.push_back(sources[slot]);
    of_type.targets.push_back(targets[slot]);
  }
  std::vector<RowList> lists(wanted.size());
  for (size_t type = 0; type < wanted.size(); ++type) {
    const auto rows = FindEdges(query.graph.edge_types()[type], wanted[type].sources, wanted[type].targets);
    for (size_t i = 0; i < rows.size(); ++i) {
      const uint64_t slot = wanted[type].slots[i];
      if (rows[i] == kNoEdge) {
        Fail(Fault::kArgument, "Unknown edge at position ", slot, ": ", query.graph.path(), " has none of type ", type,
             " from ", source_ids[slot], " to ", target_ids[slot], ".");
      }
      lists[type].Add(rows[i], slot);
    }
  }
  return lists;
}

Batch EdgeFeatures(const Query& query) {
  std::vector<RowList> lists = FindNamedEdges(query);
  Batch batch;
  for (const Record& record : std::span(query.records).subspan(1)) {
    const DType dtype = DTypeNamed(record.Text("dtype"));
    const uint64_t width = record.Count("width");
    CheckBatchLimit(width, "values in a row");
    const Array& array = batch.emplace_back(NewArray(dtype, Input(query, 0).size() * width));
    std::fill_n(array.data.get(), array.Bytes(), 0);
    for (size_t type = 0; type < lists.size(); ++type) {
      const auto& features = query.graph.edge_types()[type].features;
      const auto feature = features.find(record.Text("name"));
      if (feature == features.end()) continue;
      const Column& values = *feature->second;
      const Converter convert = ConverterFor(values.dtype(), dtype);
      values.Visit({&lists[type], 1}, [&](size_t, size_t i, const char* stored) {
        convert(stored, array.data.get() + lists[type].slot(i) * width * SizeOf(dtype),
                std::min(width, values.width()));
      });
    }
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return batch;
}

// Each record after the first is a step.
Batch RandomWalks(const Query& query) {
  const Record& settings = query.records[0];
  WalkRule rule{{}, settings.Number("p"), settings.Number("q")};
  if (!(rule.p > 0 && rule.q > 0)) Fail(Fault::kArgument, "`p` and `q` must be positive.");
  for (size_t step = 1; step < query.records.size(); ++step) rule.metapath.push_back(EdgeTypes(query, step));
  const std::vector<Vertex> vertices = FindVertices(query.graph, Input(query, 0));
  const uint64_t repetition = settings.Count("repetition");
  CheckBatchLimit(repetition, "walks");
  CheckBatchLimit(repetition * vertices.size(), "walks");
  CheckBatchLimit(repetition * vertices.size() * query.records.size(), "vertices");
  std::vector<Vertex> starts;
  for (uint64_t i = 0; i < repetition; ++i) starts.insert(starts.end(), vertices.begin(), vertices.end());
  const Array walks = NewArray(DType::kInt64, starts.size() * query.records.size());
  Walk(query.graph, rule, starts, query.key.State(), query.workers, reinterpret_cast<int64_t*>(walks.data.get()));
  return {walks};
}

constexpr std::pair<std::string_view, Batch (*)(const Query&)> kQueries[] = {
    {"sample_vertices", SampleVertices}, {"sample_edges", SampleEdges},     {"vertex_batch", SeedBatch},
    {"edge_batch", EdgeBatch},           {"full_neighbors", FullNeighbors}, {"heaviest_neighbors", HeaviestNeighbors},
    {"vertex_features", VertexFeatures}, {"edge_features", EdgeFeatures},   {"walks", RandomWalks},
    {"vertex_types", VertexTypes},       {"pair_batch", SeedBatch}};

}  // namespace

Batch Answer(const Query& query) {
  for (const auto& [kind, answer] : kQueries) {
    if (!query.records.empty() && query.records[0].kind() == kind) return answer(query);
  }
  Fail(Fault::kArgument, "Unknown query. A newer tfcurva may have saved this graph.");
}

}  // namespace tfcurva
