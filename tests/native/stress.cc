// Runs the core from several threads, and then the fuzz target on seeded inputs: stress FUZZ_INPUTS
#include <filesystem>
#include <future>
#include <numeric>

#include "core/attention/attention.h"
#include "core/base/error.h"
#include "core/base/random.h"
#include "core/curvature/flow.h"
#include "core/dense/dense_relu.h"
#include "core/dense/input_gradient.h"
#include "core/dense/weight_gradient.h"
#include "core/pipeline/batch_stream.h"
#include "core/scatter/reduce.h"
#include "exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace tfcurva {
namespace {

void Require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "Failed: %s\n", what);
  abort();
}

Workers Threads(int count) {
  return Workers(count, [](std::function<void()> work) { std::thread(std::move(work)).detach(); });
}

void ReadTogether(const std::string& store) {
  std::vector<std::future<uint64_t>> hashes;
  for (const uint64_t memory : {100'000, 8'000'000}) {
    for (const char* reader : {"auto", "pread"}) {
      for (const char* plan : {"direct", "sweep"}) {  // The two share a graph.
        hashes.push_back(std::async(std::launch::async, [=] {
          int errors = 0;
          const uint64_t hash =
              Exercise(Describe(ReadFile(store + "/description"), store, memory, reader), plan, store, errors);
          Require(errors == 0, "an intact store gives no error (SHOW_ERRORS=1 prints them)");
          return hash;
        }));
      }
    }
  }
  const uint64_t first = hashes[0].get();
  for (size_t i = 1; i < hashes.size(); ++i) Require(hashes[i].get() == first, "budgets, readers and plans agree");
}

// A later graph takes its files from one that is open, and goes on when that one has closed.
void OutliveStore(const std::string& store) {
  const std::string copy = store + "/deleted", pattern = ReadFile(store + "/description");
  std::filesystem::copy(store, copy);
  const std::string later_description = Describe(pattern, copy, 200'000, "auto");
  std::shared_ptr<Graph> graph = Graph::Open(Describe(pattern, copy, 100'000, "auto"));
  int errors = 0;
  const uint64_t before = Exercise(later_description, "sweep", store, errors);
  std::filesystem::remove_all(copy);
  graph = Graph::Open(later_description);
  Require(Exercise(later_description, "sweep", store, errors) == before && errors == 0, "a graph outlives its store");
}

// Three epochs with a pooled hop, each followed by a short pipeline whose windows ride with the next epoch's.
std::string PooledEpochs(const std::string& store, const char* plan) {
  const std::string graph = Describe(ReadFile(store + "/description"), store, 1'500'000, "auto");
  const std::string spec = R"(batch layout "blocks" keep_seed_shape "0" ;
      hop rule "uniform" ; draw fanout "3" ; hop rule "uniform" pooled "1" ; draw fanout "4" ;
      read name "own" dtype "float32" items "vertices" ; part holds "values" field "feature" width "70" ;
      read name "means" dtype "float32" items "pooled" ; part holds "values" field "feature" width "70" ;)";
  const auto planner_of = [&](uint64_t batches, bool rides) {
    return std::make_shared<Planner>(
        graph, spec,
        Concat("pipeline plan \"", plan, "\" scratch \"", store, "\" epoch_batches \"", batches, "\" rides \"", rides,
               R"(" prefetch "0" replays "1" last_epoch "-1" ;)"));
  };
  const std::pair<uint64_t, std::shared_ptr<Planner>> pipelines[] = {{24, planner_of(24, false)},
                                                                     {3, planner_of(3, true)}};
  std::string bytes;
  for (uint64_t epoch = 0; epoch < 3; ++epoch) {
    for (const auto& [batches, planner] : pipelines) {
      BatchStream stream(planner);
      for (uint64_t batch = 0; batch < batches; ++batch) {
        std::vector<int64_t> ids(8);
        std::iota(ids.begin(), ids.end(), 8 * batch);
        stream.Push({ids, {8}, Key::At(batches, epoch, batch)});
      }
      for (stream.Close(); !stream.Empty();) {
        for (const Array& array : stream.Pop([] { return false; })) bytes.append(array.data.get(), array.Bytes());
      }
    }
  }
  return bytes;
}

constexpr char kPairsWithNegatives[] = R"(batch layout "blocks" keep_seed_shape "0" ;
    hop rule "uniform" ; draw fanout "3" ; hop rule "uniform" ; draw fanout "2" ;
    pairs negatives "5" hard_negatives "3" walks_from_targets "0" ends "2" sharing "0" ;
    hide relation "0" ; step ; step ;
    array name "labels" holds "link_labels" ; array name "neighbors" holds "neighbors" hop "1" ;
    read name "degrees" dtype "float32" items "vertices" ; part holds "degree" width "1" relation "0" ;)";
constexpr char kPairsApart[] = R"(batch layout "blocks" keep_seed_shape "0" ;
    hop rule "uniform" even "1" ; draw fanout "3" ; hop rule "uniform" pooled "1" even "1" ; draw fanout "2" ;
    pairs negatives "0" hard_negatives "0" walks_from_targets "0" ends "2" sharing "1" apart "1" ; hide relation "0" ;
    read name "means" dtype "float32" items "pooled" ; part holds "values" field "feature" width "70" ;
    read name "degrees" dtype "float32" items "vertices" ; part holds "degree" width "1" relation "0" ;)";

std::string PairEpoch(const std::string& store, const char* spec, const char* plan) {
  const std::string graph = Describe(ReadFile(store + "/description"), store, 1'500'000, "auto");
  const std::string options = Concat("pipeline plan \"", plan, "\" scratch \"", store,
                                     R"(" epoch_batches "24" prefetch "0" replays "1" last_epoch "0" ;)");
  BatchStream stream(std::make_shared<Planner>(graph, spec, options));
  for (uint64_t batch = 0; batch < 24; ++batch) {
    std::vector<int64_t> pairs(16);
    std::iota(pairs.begin(), pairs.end(), 16 * batch);
    stream.Push({pairs, {16}, Key::At(1, 0, batch)});
  }
  std::string bytes;
  for (stream.Close(); !stream.Empty();) {
    for (const Array& array : stream.Pop([] { return false; })) bytes.append(array.data.get(), array.Bytes());
  }
  return bytes;
}

// A hidden layer's result and both of its gradients, in sizes that fill no tile.
std::vector<std::vector<float>> DenseLayer(int threads) {
  constexpr int64_t kRows = 2051, kInputs = 67, kUnits = 21;
  RandomStream random(3);
  std::vector<float> x(kRows * kInputs), kernel(kInputs * kUnits), result(kRows * kUnits);
  for (std::vector<float>* values : {&x, &kernel}) std::ranges::generate(*values, [&] { return random.Unit() - 0.5; });
  const JoinedRows rows{kRows, {{x.data(), kInputs}}};
  DenseRelu({rows, kUnits, kernel.data(), {0.5, {1, 2}}, result.data()}, Threads(threads));
  const std::vector<int32_t> indices{0, kRows - 1, 7, 7}, offsets{0, 1, 1, 4};
  GradientRows gradient(kRows, kUnits, x.data(), result.data());
  gradient.ComesThrough({indices, offsets, {}});
  std::vector<float> to_kernel(kernel.size()), to_x(x.size());
  WeightGradient(rows, gradient, 2, to_kernel.data(), Threads(threads));
  InputGradient(kernel.data(), kInputs, gradient, 2, to_x.data(), Threads(threads));
  return {result, to_kernel, to_x};
}

std::vector<float> Reduced(Reduction reduction, SegmentForm form, int64_t width, int threads) {
  constexpr int64_t kPositions = 40'000, kSegments = 501;
  RandomStream random(0);
  std::vector<float> src(kPositions * width), out(kSegments * width);
  std::vector<int32_t> index(kPositions), arg(out.size()), counts(kSegments);
  for (float& value : src) value = random.Unit();
  for (int32_t& segment : index) segment = random.Next() % kSegments;
  if (form == SegmentForm::kSorted) std::ranges::sort(index);
  Reduce({reduction,
          DType::kFloat32,
          kPositions,
          kSegments,
          width,
          src.data(),
          {},
          nullptr,
          form,
          index.data(),
          out.data(),
          arg.data(),
          counts.data()},
         Threads(threads));
  return out;
}

// Every result and gradient of the attention kernels, on uneven lists that end in padding.
std::vector<std::vector<float>> Attended(bool shares_rows, int threads) {
  constexpr int64_t kTargets = 1500, kSources = 2000, kHeads = 3, kWidth = 11, kLongestList = 20, kPadding = 5;
  RandomStream random(2);
  const auto floats = [&](int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = random.Unit() - 0.5;
    return values;
  };
  std::vector<int32_t> offsets{0};
  while (offsets.size() <= kTargets) offsets.push_back(offsets.back() + random.Below(kLongestList));
  std::vector<int32_t> neighbors(offsets.back() + kPadding);
  for (int32_t& neighbor : neighbors) neighbor = random.Below(kSources);
  const Workers workers = Threads(threads);
  const EdgeLists edges{kTargets, std::ssize(neighbors), kSources, offsets.data(), neighbors.data()};
  edges.Check(workers);

  const int64_t per_edge = edges.num_edges * kHeads, per_target = kTargets * kHeads * kWidth;
  const auto sources = floats(kSources * kHeads * kWidth), targets = floats(per_target);
  const auto attention = floats(kHeads * kWidth), values = floats(kSources * kWidth * (shares_rows ? 1 : kHeads));
  const PairInputs pair{kHeads, kWidth, 0.2, sources.data(), targets.data(), attention.data()};
  const HeadRows rows{kHeads, kWidth, shares_rows, values.data()};
  std::vector<float> scores(per_edge), weights(per_edge), pooled(per_target);
  PairScores(edges, pair, scores.data(), workers);
  EdgeSoftmax(edges, kHeads, scores.data(), weights.data(), workers);
  PoolHeads(edges, rows, weights.data(), pooled.data(), workers);

  std::vector<float> to_rows(values.size()), to_weights(per_edge), to_scores(per_edge);
  std::vector<float> to_sources(sources.size()), to_targets(per_target), to_attention(per_target);
  PoolHeadsGradientToRows(edges, rows, weights.data(), pooled.data(), to_rows.data(), workers);
  PoolHeadsGradientToWeights(edges, rows, pooled.data(), to_weights.data(), workers);
  EdgeSoftmaxGradient(edges, kHeads, weights.data(), to_weights.data(), to_scores.data(), workers);
  PairScoresGradient(edges, pair, to_scores.data(), {to_sources.data(), to_targets.data(), to_attention.data()},
                     workers);
  return {scores, weights, pooled, to_rows, to_weights, to_scores, to_sources, to_targets, to_attention};
}

std::vector<double> Rewired(int threads) {
  constexpr uint32_t kVertices = 400;
  RandomStream random(1);
  std::vector<uint64_t> pairs;
  for (uint32_t v = 1; v < kVertices; ++v) {
    for (int edge = 0; edge < 3; ++edge) pairs.push_back(Pair::Of(v, random.Next() % v).Packed());
  }
  std::ranges::sort(pairs);
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  Flow flow(SimpleGraph(kVertices, pairs), Threads(threads));
  flow.Run({60, 10, 20, 0.1, 2});
  std::vector<double> values;
  for (uint32_t edge = 0; edge < flow.graph().num_numbers(); ++edge) {
    if (flow.graph().Has(edge)) values.push_back(flow.CurvatureOf(edge));
  }
  return values;
}

}  // namespace
}  // namespace tfcurva

int main(int, char** arguments) {
  using namespace tfcurva;
  ReadTogether(getenv("FUZZ_STORE"));
  const std::string rounded = Concat(getenv("FUZZ_STORE"), "/rounded");
  Require(PooledEpochs(rounded, "sweep") == PooledEpochs(rounded, "direct"), "plans agree on a pooled hop");
  for (const char* spec : {kPairsWithNegatives, kPairsApart}) {
    Require(PairEpoch(rounded, spec, "sweep") == PairEpoch(rounded, spec, "direct"), "plans agree on pairs");
  }
  OutliveStore(getenv("FUZZ_STORE"));
  Require(DenseLayer(1) == DenseLayer(3), "threads change no dense layer");
  for (const Reduction reduction : {Reduction::kMean, Reduction::kMax}) {
    for (const SegmentForm form : {SegmentForm::kIndex, SegmentForm::kSorted}) {
      for (const int64_t width : {1, 11}) {
        Require(Reduced(reduction, form, width, 1) == Reduced(reduction, form, width, 3),
                "threads change no reduction");
      }
    }
  }
  for (const bool shares_rows : {false, true}) {
    Require(Attended(shares_rows, 1) == Attended(shares_rows, 3), "threads change no attention");
  }
  Require(Rewired(1) == Rewired(3), "threads change no rewiring");
  for (int input = 0; input < atoi(arguments[1]); ++input) {
    RandomStream random(input);
    std::vector<uint8_t> data(1 + 4 * (1 + input % 6));
    for (uint8_t& byte : data) byte = random.Next();
    LLVMFuzzerTestOneInput(data.data(), data.size());
  }
}
