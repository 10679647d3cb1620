#include "core/sampling/batch.h"

#include "core/base/error.h"
#include "core/sampling/ages.h"
#include "core/sampling/pair_negatives.h"

namespace tfcurva {
namespace {

constexpr int32_t kUnlisted = -1;

// For each of the store's types, its place in `listed`.
std::vector<int32_t> PlacesIn(const std::vector<int64_t>& listed, size_t num_types) {
  std::vector<int32_t> places(num_types, kUnlisted);
  for (size_t place = 0; place < listed.size(); ++place) places[listed[place]] = place;
  return places;
}

// For each entry, how many equal ones come before it.
std::vector<int32_t> RanksAmongEquals(std::vector<int32_t> codes, size_t num_codes) {
  std::vector<int32_t> seen(num_codes);
  for (int32_t& code : codes) code = seen[code]++;
  return codes;
}

std::vector<float> CountsOf(const Sample::Hop& hop) {
  std::vector<float> counts(hop.offsets.size() - 1);
  for (size_t target = 0; target < counts.size(); ++target)
    counts[target] = hop.offsets[target + 1] - hop.offsets[target];
  return counts;
}

// The times of a read's items are those in the read of their ages, so all hiding comes before any becomes an age.
void LookFromSeedTimes(const Graph& graph, std::span<const ReadSpec> reads, const Sample& sample,
                       std::span<Array> arrays) {
  for (size_t i = 0; i < reads.size(); ++i) {
    if (reads[i].late.empty()) continue;
    const auto ages = std::ranges::find_if(
        reads, [&](const ReadSpec& read) { return read.HoldsAges() && read.items == reads[i].items; });
    const char* const own_times = ages == reads.end() ? nullptr : arrays[ages - reads.begin()].data.get();
    HideLate(graph, reads[i], sample, reinterpret_cast<const Time*>(own_times), arrays[i].data.get());
  }
  for (size_t i = 0; i < reads.size(); ++i) BringToSeedTimes(graph, reads[i], sample, arrays[i].data.get());
}

}  // namespace

Array Array::Allocate(OutputSpec spec, const BufferPool& pool) {
  Array array{std::move(spec), nullptr};
  array.data = pool.Allocate(array.Bytes());
  return array;
}

uint64_t Array::Bytes() const {
  uint64_t bytes = SizeOf(spec.dtype);
  for (const int64_t length : spec.shape) bytes *= length;
  return bytes;
}

BatchMaker::BatchMaker(std::shared_ptr<Graph> graph, const std::string& spec)
    : graph_(std::move(graph)), spec_(BatchSpec::Parse(spec)), sampler_(*graph_, spec_) {
  graph_->SelectVertexTypes(spec_.vertex_types);  // These two throw on an unknown type.
  graph_->SelectEdgeTypes(spec_.relations);
  for (const ReadSpec& read : spec_.reads) readers_.emplace_back(*graph_, read, spec_.time.has_value());
}

Batch BatchMaker::Make(const Seeds& seeds, const BufferPool& pool) const {
  const Sample sample = [&] {
    const Stage sampling(graph_->stats().sampling_cpu_nanoseconds);
    return sampler_.RunOne(seeds);
  }();
  const Stage assembly(graph_->stats().assembly_cpu_nanoseconds);
  return Assemble(seeds, sample, pool, RowSupply(pool));
}

Batch BatchMaker::Assemble(const Seeds& seeds, const Sample& sample, const BufferPool& pool,
                           const RowSupply& supply) const {
  const std::vector<OutputSpec> outputs = spec_.Outputs(seeds.shape);
  Batch batch;
  for (const StructureSpec& structure : spec_.structures) {
    batch.push_back(MakeStructure(structure, outputs[batch.size()], seeds, sample, pool));
  }
  for (const FeatureReader& reader : readers_) {
    const Items items(*graph_, sample, reader.spec().items);
    OutputSpec output = outputs[batch.size()];
    const bool is_pooled = reader.spec().items.kind == ItemSet::Kind::kPooled;
    if (output.shape[0] < 0) output.shape[0] = is_pooled ? sample.vertices.size() : items.span().size();
    char* const out = batch.emplace_back(Array::Allocate(output, pool)).data.get();
    is_pooled ? reader.Pool(sample, out, supply) : reader.Read(items.span(), out, supply);
    reader.DiscountHidden(sample, out);
  }
  if (spec_.time) LookFromSeedTimes(*graph_, spec_.reads, sample, std::span(batch).last(readers_.size()));
  return batch;
}

Array BatchMaker::MakeStructure(const StructureSpec& wanted, OutputSpec output, const Seeds& seeds,
                                const Sample& sample, const BufferPool& pool) const {
  const auto copy = [&]<class T>(const std::vector<T>& values) {
    if (output.shape[0] < 0) output.shape[0] = values.size();
    const Array array = Array::Allocate(output, pool);
    std::ranges::copy(values, reinterpret_cast<T*>(array.data.get()));
    return array;
  };
  switch (wanted.array) {
    case Structure::kSeedIds:
      return copy(seeds.ids);
    case Structure::kSeedRows:
    case Structure::kTreeRows:
      return copy(sample.rows);
    case Structure::kTreeWeights:
      return copy(sample.tree_weights);
    case Structure::kTypes:
      return copy(TypesOf(sample));
    case Structure::kTypeRows:
      return copy(RanksAmongEquals(TypesOf(sample), spec_.vertex_types.size()));
    case Structure::kTimes:
      return copy(sample.times);
    case Structure::kPairRelations:
      return copy(std::vector<int32_t>(sample.pair_relations.begin(), sample.pair_relations.end()));
    case Structure::kLinkLabels: {
      const Array labels = Array::Allocate(output, pool);
      WriteLinkLabels(*graph_, *spec_.pairs, sample, reinterpret_cast<float*>(labels.data.get()));
      return labels;
    }
    case Structure::kOffsets:
      return copy(sample.hops[wanted.hop].offsets);
    case Structure::kCounts:
      return copy(CountsOf(sample.hops[wanted.hop]));
    case Structure::kNeighbors:
      return copy(sample.hops[wanted.hop].neighbors);
    case Structure::kWeights:
      return copy(sample.hops[wanted.hop].weights);
    case Structure::kShares:
      return copy(sample.hops[wanted.hop].shares);
    case Structure::kTotals:
      return copy(sample.hops[wanted.hop].totals);
    case Structure::kRelations:
      return copy(RelationsOf(sample.hops[wanted.hop]));
    case Structure::kRelationRows:
      break;
  }
  return copy(RanksAmongEquals(RelationsOf(sample.hops[wanted.hop]), spec_.relations.size()));
}

std::vector<int32_t> BatchMaker::TypesOf(const Sample& sample) const {
  const std::vector<VertexType>& types = graph_->vertex_types();
  const std::vector<int32_t> places = PlacesIn(spec_.vertex_types, types.size());
  std::vector<int32_t> codes;
  codes.reserve(sample.vertices.size());
  for (const Vertex vertex : sample.vertices) {
    const VertexType* type = &graph_->TypeOf(vertex);
    codes.push_back(places[type - types.data()]);
    if (codes.back() == kUnlisted) {
      Fail(Fault::kArgument, "A batch reached the vertex type ", type->name, " of ", graph_->path(),
           ", which its model does not know.");
    }
  }
  return codes;
}

std::vector<int32_t> BatchMaker::RelationsOf(const Sample::Hop& hop) const {
  const std::vector<int32_t> places = PlacesIn(spec_.relations, graph_->edge_types().size());
  std::vector<int32_t> codes;
  codes.reserve(hop.relations.size());
  for (const uint8_t relation : hop.relations) {
    codes.push_back(places[relation]);
    if (codes.back() == kUnlisted) Fail(Fault::kArgument, "A hop draws from a relation that its spec does not list.");
  }
  return codes;
}

}  // namespace tfcurva
