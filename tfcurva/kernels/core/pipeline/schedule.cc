#include "core/pipeline/schedule.h"

#include <cmath>
#include <thread>

#include "core/base/error.h"
#include "core/io/write_queue.h"

namespace tfcurva {
namespace {

constexpr double kMargin = 1.08;  // For batches larger than the probe.
constexpr uint64_t kFloorBatches = 3;
// The most of the room beside the queue that windows may take. Pinned rows get the rest.
constexpr double kWindowShare = 0.6;
// A longer window saves less and less of a pass, but delays the first batch and takes more scratch.
constexpr double kMostStoresPerWindow = 2.5;
constexpr uint64_t kLeastWindowCap = 16, kMostWindowBatches = 4096;
constexpr uint64_t kLargestChunk = 256 * kKiB;
// A random read costs about as much as this much of a sequential one.
constexpr double kRequestBytes = 8 * kKiB;
// The sweep must be clearly the cheaper, since it writes and starts late.
constexpr double kSweepAdvantage = 1.5;

// What one batch takes, in bytes unless named otherwise.
struct Footprint {
  double batch = 0;
  double sampling = 0;  // Held for it while its window is sampled.
  double lists = 0;     // Held for it while rows are dealt.
  double structure = 0;
  double missed = 0;  // Rows that are not pinned.
  double direct_requests = 0;
};

Footprint Measure(const BatchMaker& maker, const Sample& sample) {
  const Request& request = maker.request();
  const bool blocks = request.layout == Layout::kBlocks;
  double frontier = sample.seeds.size(), draws = frontier, total_draws = 0, requests = 0;
  Footprint footprint;
  for (size_t hop = 0; hop < request.hops.size(); ++hop) {
    const auto types = maker.graph().SelectEdgeTypes(request.hops[hop].edge_types);
    frontier = blocks ? sample.hops[hop].offsets.size() : draws;
    draws = blocks ? sample.hops[hop].neighbors.size() : frontier * request.hops[hop].fanout;
    total_draws += draws + (blocks ? frontier : 0);
    const bool searches = !blocks && std::ranges::any_of(types, [](const EdgeType* type) { return type->weights; });
    // The entries, the searches by weight, and the frontier with its offsets. Candidates go as entries come.
    const double per_draw = (types.size() > 1 ? 16 : 8) + (request.edge_weights ? 4 : 0) + (searches ? 80 : 0);
    footprint.sampling = std::max({footprint.sampling, draws * per_draw + frontier * 16, frontier * 56 * types.size()});
    for (const EdgeType* type : types)
      requests += frontier * (!type->offsets->IsResident() + !type->neighbors->IsResident());
  }
  footprint.structure = total_draws * (request.edge_weights ? 8 : 4);
  if (!blocks) footprint.sampling += (total_draws + draws) * 8 + footprint.structure;
  footprint.batch = footprint.structure;

  for (const auto& [output, reader] : maker.readers()) {
    const std::vector<Vertex>& vertices = output == "labels" ? sample.seeds : sample.vertices;
    footprint.batch += vertices.size() * reader.row_bytes();
    for (const FeatureSource& source : reader.sources()) {
      RowList rows = source.Rows(vertices);
      rows.Sort();
      const uint64_t missed = rows.DistinctFrom(rows.CountBelow(source.feature.values->pinned_rows())).size();
      footprint.lists += rows.entries().size_bytes();
      footprint.missed += missed * source.StoredBytes();
      requests += missed + (source.feature.row_of_vertex && !source.feature.row_of_vertex->IsResident()) * rows.size();
    }
  }
  footprint.direct_requests = requests;
  footprint.structure += sample.vertices.size() * 4 + footprint.lists;
  for (double* bytes :
       {&footprint.batch, &footprint.sampling, &footprint.lists, &footprint.structure, &footprint.missed}) {
    *bytes = *bytes * kMargin + 1;
  }
  return footprint;
}

// As many windows of equal length as an epoch needs.
uint64_t EvenWindow(double most, int64_t epoch_batches) {
  const uint64_t length = std::clamp<double>(most, 1, kMostWindowBatches);
  if (epoch_batches <= 0) return length;
  const uint64_t windows = (epoch_batches + length - 1) / length;
  return (epoch_batches + windows - 1) / windows;
}

// Windows whose runs exist at once: this one and the next, or all of an epoch that is to be replayed.
double LiveWindows(const PipelineOptions& options, uint64_t window_batches) {
  if (options.replays == 1 || options.epoch_batches <= 0) return 2;
  return std::ceil(static_cast<double>(options.epoch_batches) / window_batches) + 1;
}

}  // namespace

PipelineOptions PipelineOptions::Parse(const std::string& text) {
  const Record record = Record::Parse(text).at(0);
  return {record.Text("plan"),
          record.Count("prefetch"),
          record.Integer("epoch_batches"),
          std::max<uint64_t>(record.Count("replays"), 1),
          record.Integer("last_epoch"),
          record.Text("scratch"),
          record.Has("source") ? record.Text("source") : ""};
}

Schedule ChooseSchedule(const BatchMaker& maker, const PipelineOptions& options, const Seeds& probe) {
  Cache& cache = maker.graph().cache();
  Sample sample;
  maker.sampler().Run({&probe, 1}, [&](size_t, Sample drawn) { sample = std::move(drawn); });
  const Footprint one = Measure(maker, sample);
  const double budget = cache.budget_bytes();
  if (budget < kFloorBatches * one.batch) {
    Fail(Fault::kBudget, "`memory` is ", FormatBytes(maker.graph().memory_bytes()), ", but ", kFloorBatches,
         " batches and the read buffers need ", FormatBytes(Graph::MemoryFor(kFloorBatches * one.batch)),
         ". Raise `memory`, or lower the batch size or the fanouts.");
  }

  // Besides the queue, one batch is in the consumer's hands. A deeper queue is worth only room that nothing else wants.
  const uint64_t deepest =
      options.prefetch ? options.prefetch : std::clamp(std::thread::hardware_concurrency() / 2, 2u, 8u);
  const double spare = std::max(budget - cache.wanted_bytes(), budget / (options.prefetch ? 2 : 8));
  Schedule direct{.num_seeds = probe.ids.size(),
                  .depth = static_cast<uint64_t>(std::clamp<double>(spare / one.batch - 1, 1, deepest))};
  direct.queue_bytes = (direct.depth + 1) * one.batch + one.sampling * direct.depth;
  const double room = std::max(budget - direct.queue_bytes, 0.0), store = cache.wanted_bytes();
  if (options.plan == "direct" || (options.plan == "auto" && store <= room)) return direct;

  Schedule sweep = direct;
  sweep.chunk_bytes = RoundDown(std::clamp<double>(one.lists / 3, kPageBytes, kLargestChunk), kPageBytes);
  const double per_batch = std::max(one.sampling, one.lists + sweep.chunk_bytes) + 32 * sample.seeds.size();
  const double longest = std::max<double>(kMostStoresPerWindow * store / one.batch, kLeastWindowCap);
  sweep.window_batches = EvenWindow(std::min(room * kWindowShare / per_batch, longest), options.epoch_batches);
  sweep.workspace_bytes = sweep.window_batches * per_batch +
                          std::min<uint64_t>(sweep.window_batches, WriteQueue::kDepth) * sweep.chunk_bytes;

  // The workspace comes out of the pinned rows, so a few more are missed than the probe's.
  const double pinned_share = std::max(0.0, 1 - (sweep.queue_bytes + sweep.workspace_bytes) / budget);
  const double missed = one.missed + (one.batch - std::min(one.batch, one.missed)) * (1 - pinned_share) / 3;
  const double live_runs = LiveWindows(options, sweep.window_batches) * sweep.window_batches;
  const bool resident = live_runs * (one.structure + one.batch) + sweep.workspace_bytes <= room * kWindowShare;
  (resident ? sweep.resident_run_bytes : sweep.scratch_bytes) =
      live_runs * (one.structure + (resident ? one.batch : missed));

  const double direct_cost = std::min(one.direct_requests * kRequestBytes + one.missed, store);
  const double spill_cost = resident ? 0 : (one.structure + missed) * (1 + 1.0 / options.replays);
  const double sweep_cost = std::min(store / sweep.window_batches, direct_cost) / options.replays + spill_cost;
  return options.plan == "sweep" || sweep_cost * kSweepAdvantage < direct_cost ? sweep : direct;
}

}  // namespace tfcurva
