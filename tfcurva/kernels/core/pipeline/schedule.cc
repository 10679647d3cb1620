#include "core/pipeline/schedule.h"

#include <cmath>

#include "core/base/error.h"
#include "core/io/write_queue.h"

namespace tfcurva {
namespace {

constexpr uint64_t kFloorBatches = 3;
constexpr unsigned kLeastAutomaticDepth = 2, kMostAutomaticDepth = 8;
// The queue may always take this much of the budget, or more if the user asked for a depth.
constexpr double kQueueShare = 1.0 / 8, kRequestedQueueShare = 1.0 / 2;
// The most of the room beside the queue that windows may take. Pinned rows get the rest.
constexpr double kWindowShare = 0.6;
// A longer window saves less and less of a pass, but delays the first batch and takes more scratch.
constexpr double kMostStoresPerWindow = 2.5;
constexpr uint64_t kLeastWindowCap = 16, kMostWindowBatches = 4096;
// Of that room, the most for a window that is built together with another, and for the lists of the seeds.
constexpr double kRiderShare = 0.2, kKeptListsShare = 0.06;
// The most of the room beside the queue that the model's rows may take from a store that does not fit.
constexpr double kModelShare = 0.6;
constexpr uint64_t kLeastBatchesPerThread = 8;
constexpr double kSeedBytes = 32;  // For a seed of a window, in its several copies.
// A window that draws this many times what was planned is given up, and planned again.
constexpr double kMostDrawsOverPlan = 1.25;
// Of the rows whose pins the workspace takes, batches want about this share. They are the coldest that were pinned.
constexpr double kWantedShareOfUnpinned = 1.0 / 3;
// The sweep must be clearly the cheaper, since it writes and starts late.
constexpr double kSweepAdvantage = 1.5;

// As many windows of equal length as an epoch needs.
uint64_t EvenWindow(double most, int64_t epoch_batches) {
  const uint64_t length = std::clamp<double>(most, 1, kMostWindowBatches);
  if (epoch_batches <= 0) return length;
  const uint64_t windows = (epoch_batches + length - 1) / length;
  return (epoch_batches + windows - 1) / windows;
}

// Windows whose spills exist at once: this one and the next, or all of an epoch that is to be replayed.
double LiveWindows(const PipelineOptions& options, uint64_t window_batches) {
  if (options.replays == 1 || options.epoch_batches <= 0) return 2;
  return std::ceil(static_cast<double>(options.epoch_batches) / window_batches) + 1;
}

// A store in memory is pooled where it lies.
double HoldingBytes(const Cache& cache, const Footprint& one) {
  const double queue = (kMostAutomaticDepth + 1) * (one.batch + one.sampling);
  return cache.wanted_bytes() + queue <= cache.budget_bytes() ? 0 : one.holding;
}

// Besides the queue, one batch is in the consumer's hands. A deeper queue is worth only room that nothing else wants.
Schedule PlanDirect(const Cache& cache, const PipelineOptions& options, const Footprint& one) {
  const double budget = cache.budget_bytes();
  const unsigned half_of_cores = NumCores() / 2;
  const uint64_t deepest =
      options.prefetch ? options.prefetch : std::clamp(half_of_cores, kLeastAutomaticDepth, kMostAutomaticDepth);
  const double share = options.prefetch ? kRequestedQueueShare : kQueueShare;
  const double spare = std::max(budget - cache.wanted_bytes(), budget * share);
  Schedule direct;
  const double under_way = one.batch + HoldingBytes(cache, one);
  direct.depth = std::clamp<double>((spare - one.batch) / under_way, 1, deepest);
  direct.batch_bytes = one.batch;
  direct.queue_bytes = one.batch + direct.depth * (under_way + one.sampling);
  if (const double room = budget - direct.queue_bytes; room > 0 && cache.wanted_bytes() > room) {
    direct.queue_bytes += std::min(options.model_bytes_per_vertex * one.num_vertices, room * kModelShare);
  }
  return direct;
}

Schedule WithWindows(Schedule sweep, double room, double store, const PipelineOptions& options, const Footprint& one) {
  sweep.chunk_bytes = ChunkBytesFor(one.lists);
  const double per_batch = std::max(one.sampling, one.lists + one.chunks) + kSeedBytes * one.num_seeds;
  const double longest = std::max<double>(kMostStoresPerWindow * store / (one.structure + one.stored), kLeastWindowCap);
  sweep.window_batches = EvenWindow(std::min(room * kWindowShare / per_batch, longest), options.epoch_batches);
  sweep.window_draws = sweep.window_batches * (one.num_draws + one.num_seeds) * kMostDrawsOverPlan;
  const uint64_t chunks_in_flight = std::min<uint64_t>(sweep.window_batches, WriteQueue::kDepth);
  sweep.sweep_threads = std::clamp<uint64_t>(sweep.window_batches / kLeastBatchesPerThread, 1, NumCores());
  const uint64_t batches_held = sweep.window_batches + sweep.sweep_threads - 1;  // A helper has a batch's copies.
  sweep.workspace_bytes = batches_held * per_batch + chunks_in_flight * one.chunks;
  sweep.rides = options.rides && sweep.workspace_bytes <= room * kRiderShare;
  return sweep;
}

// 0 unless the seeds come again, and all of their lists fit.
uint64_t KeptListBytes(const Sampler& sampler, double room, const PipelineOptions& options, const Footprint& one) {
  if (sampler.hops().empty() || options.source.empty() || options.epoch_batches <= 0 || options.last_epoch == 0)
    return 0;
  uint64_t bytes = 0;
  for (const DrawRule& rule : sampler.hops().front().draws) {
    for (const EdgeType* type : rule.edge_types)
      bytes += KeptLists::BytesFor(*type, options.epoch_batches * one.num_seeds);
  }
  return bytes <= room * kKeptListsShare ? bytes : 0;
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
          record.Has("source") ? record.Text("source") : "",
          record.Has("rides") && record.Integer("rides"),
          record.Has("model_bytes_per_vertex") ? record.Count("model_bytes_per_vertex") : 0};
}

std::string MemoryShortfall(const Graph& graph, const Footprint& one) {
  // One of the batches is being made, and may hold more than its own size meanwhile.
  const double floor = (kFloorBatches - 1) * one.batch + std::max(one.batch, HoldingBytes(graph.cache(), one));
  if (graph.cache().budget_bytes() >= floor) return "";
  return Concat("`memory` is ", FormatBytes(graph.memory_bytes()), ", but ", kFloorBatches,
                " batches and the read buffers need ", FormatBytes(Graph::MemoryFor(floor)),
                ". Raise `memory`, or lower the batch size or the fanouts.");
}

Schedule ChooseSchedule(const BatchMaker& maker, const PipelineOptions& options, const Footprint& one) {
  const Graph& graph = maker.graph();
  const double budget = graph.cache().budget_bytes(), store = graph.cache().wanted_bytes();
  const Schedule direct = PlanDirect(graph.cache(), options, one);
  const double room = std::max(budget - direct.queue_bytes, 0.0);
  if (options.plan == "direct" || (options.plan == "auto" && store <= room)) return direct;
  Schedule sweep = WithWindows(direct, room, store, options, one);
  sweep.kept_list_bytes = KeptListBytes(maker.sampler(), room, options, one);

  // The workspace comes out of the pinned rows, so a few more are missed than the probe's.
  const double unpinned_share = std::min(1.0, (sweep.queue_bytes + sweep.workspace_bytes) / budget);
  const double pinned = std::max(one.stored - one.missed, 0.0);
  const double missed = one.missed + pinned * unpinned_share * kWantedShareOfUnpinned;
  const double live_batches = LiveWindows(options, sweep.window_batches) * sweep.window_batches;
  const double resident_bytes = live_batches * (one.structure + one.stored);
  double spill_cost = 0;
  if (resident_bytes + sweep.workspace_bytes <= room * kWindowShare) {
    sweep.resident_spill_bytes = resident_bytes;
  } else {
    sweep.scratch_bytes = live_batches * (one.structure + missed);
    spill_cost = (one.structure + missed) * (1 + 1.0 / options.replays);  // Read each time, and written once.
  }

  if (options.plan == "sweep") return sweep;
  const double direct_cost = std::min(one.num_direct_requests * graph.RequestBytes() + one.missed, store);
  const double sweep_cost = std::min(store / sweep.window_batches, direct_cost) / options.replays + spill_cost;
  return sweep_cost * kSweepAdvantage < direct_cost ? sweep : direct;
}

}  // namespace tfcurva
