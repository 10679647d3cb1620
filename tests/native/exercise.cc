#include "exercise.h"

#include <bit>
#include <fstream>
#include <iterator>

#include "core/base/error.h"
#include "core/dense/link_loss.h"
#include "core/dense/top_scores.h"
#include "core/pipeline/batch_stream.h"
#include "core/queries/query.h"
#include "core/summaries/shortlists.h"
#include "core/summaries/summarizer.h"

namespace tfcurva {
namespace {

// Those of tests/released/store-v1.
const std::vector<int64_t> kIds = {0, 3, 6, 30, 57, 1, 4, 28, 3, 9};
const std::string kReads = R"(
    read name "ids" dtype "int64" items "vertices" ; part holds "id" width "1" ;
    read name "dense" dtype "float32" items "vertices" ; part holds "values" field "feature" width "3" ;
    read name "sparse" dtype "int64" items "vertices" ; part holds "values" field "zone" width "1" ;
    read name "labels" dtype "float32" items "seeds" ; part holds "label" field "label" width "2" ;)";
const std::string kTrees = R"(
    hop rule "with_replacement" ; draw fanout "3" ; hop rule "with_replacement" ; draw fanout "2" relation "0" ;
    array name "edge_weight" holds "tree_weights" ;)";
const std::string kBlockArrays = R"(
    array name "batch_ids" holds "seed_ids" ; array name "seed_rows" holds "seed_rows" ;
    array name "offsets_0" holds "offsets" hop "0" ; array name "offsets_1" holds "offsets" hop "1" ;
    array name "neighbors_0" holds "neighbors" hop "0" ; array name "neighbors_1" holds "neighbors" hop "1" ;
    array name "weights_0" holds "weights" hop "0" ; array name "weights_1" holds "weights" hop "1" ;)";
const std::string kPlainSpecs[] = {
    R"(batch layout "blocks" keep_seed_shape "0" ;
       hop rule "uniform" ; draw fanout "3" ; hop rule "uniform" ; draw fanout "2" relation "0" ;)" +
        kBlockArrays,
    R"(batch layout "dense" keep_seed_shape "0" ;)" + kTrees,
    R"(batch layout "sparse" keep_seed_shape "0" ; array name "indices" holds "tree_rows" ;)" + kTrees,
    // The ids as pairs that are kept apart, with even hops.
    R"(batch layout "blocks" keep_seed_shape "0" ;
       hop rule "by_weight" even "1" ; draw fanout "1" ; hop rule "uniform" even "1" ; draw fanout "2" ;
       pairs negatives "0" hard_negatives "0" walks_from_targets "0" ends "2" sharing "1" apart "1" by_ids "1" ;
       hide relation "0" relation "1" ; array name "pair_relations" holds "pair_relations" ;
       read name "degrees" dtype "float32" items "vertices" type "0" ; part holds "degree" width "1" relation "0" ;)" +
        kBlockArrays,
};
// Both vertex types and both relations, with every kind of array and of read.
const std::string kTypedSpec = R"(
    batch layout "blocks" keep_seed_shape "0" vertex_type "0" vertex_type "1" relation "0" relation "1" ;
    hop rule "by_weight" ; draw fanout "-1" relation "0" ; draw fanout "1" relation "1" ;
    hop rule "by_weight" ; draw fanout "2" ; draw fanout "-1" relation "1" ;
    array name "types" holds "types" ; array name "type_rows" holds "type_rows" ;
    array name "offsets" holds "offsets" hop "0" ; array name "neighbors" holds "neighbors" hop "0" ;
    array name "shares" holds "shares" hop "0" ; array name "weights" holds "weights" hop "1" ;
    array name "relations" holds "relations" hop "1" ; array name "relation_rows" holds "relation_rows" hop "1" ;
    read name "users" dtype "float32" items "vertices" type "0" ;
    part holds "values" field "feature" width "3" column "2" column "-1" column "0" ; part holds "zeros" width "1" ;
    read name "degrees" dtype "float32" items "vertices" ;
    part holds "degree" width "1" relation "0" ; part holds "degree" width "1" relation "1" ;
    read name "items" dtype "int64" items "vertices" type "1" ; part holds "position" width "1" ;
    read name "near" dtype "float32" items "edges" type "0" hop "0" ; part holds "values" field "feature" width "1" ;
    read name "far" dtype "float32" items "edges" type "0" hop "1" ; part holds "values" field "feature" width "1" ;)";
const std::vector<int64_t> kIdsWithoutEdges(kIds.size(), 1);
const std::string kVertexQueries[] = {
    R"(full_neighbors ;)",
    R"(heaviest_neighbors k "3" ;)",
    R"(vertex_features ; feature name "feature" width "3" dtype "float64" ;)",
    R"(walks repetition "4" p "0.1" q "9" ; step ; step edge_type "0" ; step ;)",
};
// Two hops, of which the second hides each seed from itself.
const std::string kSummarySteps = R"(
    step depth "0" relation "0" of_labels "0" by_time "0" is_forecast "0" delay "0" hiding "nothing"
         most_edges "2" ;
    input of "edge" kind "number" vertex_type "0" field "feature" start "0" width "1" ;
    figure kind "count" input "0" place "0" window "0" is_total "0" ;
    figure kind "std" input "0" place "0" window "0" is_total "0" ;
    step depth "1" relation "1" of_labels "0" by_time "0" is_forecast "0" delay "0" hiding "targets"
         most_edges "0" ;
    input of "target" kind "vector" vertex_type "0" field "feature" start "0" width "3" ;
    figure kind "mean" input "0" place "2" window "0" is_total "0" ;)";

uint64_t Hash(uint64_t hash, const Batch& batch) {
  for (const Array& array : batch)
    hash = Derive(hash, std::hash<std::string_view>()({array.data.get(), array.Bytes()}));
  return hash;
}

uint64_t Hash(uint64_t hash, std::span<const float> values) {
  for (const float value : values) hash = Derive(hash, std::bit_cast<uint32_t>(value));
  return hash;
}

// No size here fills a whole group of rows or a whole panel.
uint64_t HashOfLinkKernels(const Workers& workers) {
  constexpr int64_t kRows = 7, kCount = 11, kWidth = 5, kBest = 3;
  const std::vector<float> own(kRows, 1), queries(kRows * kWidth, 0.5f), targets(kCount * kWidth, 0.25f);
  std::vector<float> log_sums(kRows), shares(NumLinkShares(kRows, kCount)), expected(queries), sums(targets);
  LinkLogSums({own.data(), queries.data(), targets.data(), nullptr, kRows, kCount, kWidth}, workers, log_sums.data(),
              shares.data(), expected.data());
  SumByLinkShares(shares.data(), queries.data(), kRows, kCount, kWidth, workers, sums.data());
  const std::vector<int64_t> no_lists(kRows + 1), positions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  std::vector<float> scores(kRows * kBest);
  std::vector<int64_t> best(scores.size());
  TopScores top({no_lists, {}}, kBest);
  top.AddProducts(queries.data(), targets.data(), kWidth, positions, workers);
  top.Write(scores.data(), best.data());
  return Hash(Hash(0, sums), scores);
}

}  // namespace

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string Describe(const std::string& pattern, const std::string& path, uint64_t memory, const std::string& reader) {
  // Any text of the manifest serves as its checksum, by which graphs share their files. The fuzzer's copies have none.
  const char* identity = ReadFile(path + "/manifest.json").empty() ? "" : R"(manifest_checksum "xxh3")";
  return Concat("graph path \"", path, "\" memory \"", memory, "\" reader \"", reader, "\" q_depth \"4\" ", identity,
                " ;\n", pattern);
}

uint64_t Exercise(const std::string& description, const std::string& plan, const std::string& scratch, int& errors) {
  uint64_t hash = 0;
  const auto attempt = [&](const auto& call) {
    try {
      call();
    } catch (const Error& error) {
      if (getenv("SHOW_ERRORS")) fprintf(stderr, "%s\n", error.what());
      ++errors;
    }
  };
  std::shared_ptr<Graph> graph;
  attempt([&] { graph = Graph::Open(description); });
  if (!graph) return hash;

  const Workers workers(2, [](std::function<void()> work) { std::thread(std::move(work)).detach(); });
  const auto ask = [&](const std::string& text, std::span<const int64_t> input) {
    attempt([&] { hash = Hash(hash, Answer({*graph, Record::Parse(text), {input}, {1, 2}, workers})); });
  };
  for (const std::string& query : kVertexQueries) ask(query, kIds);
  for (const char* query : {"sample_vertices ; row ;", "sample_edges ; row ;"}) ask(query, std::vector<int64_t>{20});
  for (const bool by_fold : {false, true}) {
    attempt([&] {
      std::vector<Question> questions;
      for (Vertex vertex = 0; vertex < std::min<Vertex>(graph->num_vertices(), 20); ++vertex) {
        questions.push_back({vertex, 0, vertex, 0});
      }
      const Summarizer summarizer(graph, nullptr, kSummarySteps);
      const Answers answers = summarizer.Run(questions, {by_fold, summarizer.LeastBytes(), {}});
      hash = Hash(hash, answers.rows);
    });
  }
  attempt([&] {
    const std::vector<int64_t> sources = {0, 1, 2}, no_lists(sources.size() + 1);
    const std::vector<Time> times(sources.size());
    const auto is_candidate = std::make_unique<bool[]>(graph->num_vertices());
    std::fill_n(is_candidate.get(), graph->num_vertices(), true);
    const Ragged none(no_lists, {});
    const ShortlistCall call{sources, times, none, none, none, {is_candidate.get(), graph->num_vertices()}, 4, {}, {}};
    hash = Hash(Derive(hash, HashOfLinkKernels(workers)), Shortlister(graph, true, 0).Run(call).figures);
  });

  const std::string options = Concat("pipeline plan \"", plan, "\" scratch \"", scratch,
                                     R"(" prefetch "0" epoch_batches "12" replays "1" last_epoch "-1" ;)");
  const auto stream_batches = [&](const std::string& spec, const std::vector<int64_t>& first_ids) {
    attempt([&] {
      BatchStream stream(std::make_shared<Planner>(description, spec, options));
      for (uint64_t pushed = 0, popped = 0; popped < 10; ++popped) {  // The last two are abandoned.
        while (pushed < 12 && stream.HasRoom()) {
          stream.Push({pushed == 0 ? first_ids : kIds, {static_cast<int64_t>(kIds.size())}, Key::At(7, 0, pushed)});
          if (++pushed == 12) stream.Close();
        }
        hash = Hash(hash, stream.Pop([] { return false; }));
      }
    });
  };
  for (const std::string& spec : kPlainSpecs) stream_batches(spec + kReads, kIds);
  stream_batches(kTypedSpec, kIdsWithoutEdges);  // A plan for that first batch has to be made again.
  return hash;
}

}  // namespace tfcurva
