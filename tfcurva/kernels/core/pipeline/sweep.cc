#include "core/pipeline/sweep.h"

#include <chrono>

#include "core/base/cancellation.h"
#include "core/pipeline/sample_spills.h"

namespace tfcurva {
namespace {

constexpr uint64_t kBytesBetweenTrims = 128 * kMiB;

// Calls `body` on each group of items that have the same key.
template <class Item, class KeyOf, class Body>
void ForEachGroup(const std::vector<Item>& items, KeyOf key_of, Body body) {
  std::map<decltype(key_of(items[0])), std::vector<Item>> groups;
  for (const Item& item : items) groups[key_of(item)].push_back(item);
  for (const auto& [key, group] : groups) body(group);
}

}  // namespace

// Serves one batch from its spills, and from the pins.
class SpilledBatches::Supply : public RowSupply {
 public:
  Supply(const SpilledBatches& window, size_t index, const BufferPool& pool)
      : RowSupply(pool), window_(window), index_(index) {}

  RowCounts Place(const FeatureSource& source, std::span<const uint64_t> items, char* out) const override {
    const Share* share = ShareOf(source);
    if (share == nullptr) return RowSupply::Place(source, items, out);
    auto [pinned, dealt] = Entries(*share);
    const uint64_t row_bytes = source.StoredBytes();
    size_t next = 0;
    window_.store_.Read(share->rows, row_bytes, pool_, [&, &dealt = dealt](const char* bytes, uint64_t count) {
      for (uint64_t at = 0; at < count; at += row_bytes) {
        for (const uint64_t row = dealt.row(next); next < dealt.size() && dealt.row(next) == row; ++next) {
          source.Place(bytes + at, out, dealt.slot(next));
        }
      }
    });
    return {pinned.size() + dealt.size(), source.Copy(pinned, out)};  // From the disk, if pins were given up since.
  }

  RowCounts Hold(const FeatureSource& source, std::span<const uint64_t> items, HeldRows& held) const override {
    const Share* share = ShareOf(source);
    if (share == nullptr) return RowSupply::Hold(source, items, held);
    auto [pinned, dealt] = Entries(*share);
    const char* row = held.buffers.emplace_back(window_.store_.ReadWhole(share->rows, pool_)).get();
    const uint64_t row_bytes = source.StoredBytes();
    for (size_t i = 0; i < dealt.size(); ++i) {
      if (i > 0 && dealt.row(i) != dealt.row(i - 1)) row += row_bytes;
      held.by_slot[dealt.slot(i)] = row;
    }
    return {pinned.size() + dealt.size(), source.feature.values->Hold(pinned, row_bytes, pool_, held)};
  }

 private:
  const Share* ShareOf(const FeatureSource& source) const {
    const auto swept = std::ranges::find(window_.swept_, &source, &SweptSource::source);
    return swept == window_.swept_.end() ? nullptr : &swept->shares[index_];
  }

  // Those that were pinned, and those that were dealt.
  std::pair<RowList, RowList> Entries(const Share& share) const {
    const std::shared_ptr<char> bytes = window_.store_.ReadWhole(share.entries, pool_);
    const std::span all(reinterpret_cast<const uint64_t*>(bytes.get()), share.entries.bytes / sizeof(uint64_t));
    return {RowList(all.first(share.num_pinned)), RowList(all.subspan(share.num_pinned))};
  }

  const SpilledBatches& window_;
  const size_t index_;
};

SpilledBatches::SpilledBatches(std::shared_ptr<const BatchMaker> maker, std::vector<Seeds> batches,
                               std::shared_ptr<File> scratch, const Schedule& schedule)
    : maker_(std::move(maker)),
      batches_(std::move(batches)),
      schedule_(schedule),
      store_(maker_->graph().scratch_ring(), maker_->graph().stats(), std::move(scratch)) {}

void SpilledBatches::Sweep(std::span<SpilledBatches* const> windows, KeptLists& kept_lists) {
  Stats& stats = windows[0]->maker_->graph().stats();
  const unsigned threads = windows[0]->schedule_.sweep_threads;
  const auto start = std::chrono::steady_clock::now();
  {
    const Stage sampling(stats.sampling_cpu_nanoseconds, threads);
    SampleAll(windows, kept_lists);
  }
  const Stage dealing(stats.dealing_cpu_nanoseconds, threads);
  std::vector<SweptSource*> sources;
  for (SpilledBatches* window : windows) {
    for (SweptSource& swept : window->swept_) sources.push_back(&swept);
  }
  const auto row_column = [](const SweptSource* swept) {
    const Feature& feature = swept->source->feature;
    return std::pair(feature.row_of_vertex, feature.values->rows());
  };
  const auto column = [](const SweptSource* swept) {
    return std::pair(swept->source->feature.values, swept->source->RowsPerItem());
  };
  ForEachGroup(sources, row_column, FindRows);
  for (SweptSource* swept : sources) SaveEntries(*swept);
  ReturnFreeHeap();  // The lists have shrunk, and the chunks take their room.
  ForEachGroup(sources, column, Deal);
  ++stats.windows;
  stats.window_nanoseconds += (std::chrono::steady_clock::now() - start) / std::chrono::nanoseconds(1);
}

void SpilledBatches::Reset() {
  store_.Clear();
  samples_.assign(batches_.size(), {});
  swept_.clear();
  keeps_pooled_ = false;
  for (const FeatureReader& reader : maker_->readers()) {
    const ItemSet& items = reader.spec().items;
    for (const FeatureSource& source : reader.sources()) {
      if (source.IsInMemory()) {
        keeps_pooled_ |= items.kind == ItemSet::Kind::kPooled;
      } else {
        swept_.push_back({this, &source, &items, std::vector<RowList>(batches_.size()), {}});
      }
    }
  }
}

void SpilledBatches::SampleAll(std::span<SpilledBatches* const> windows, KeptLists& kept_lists) {
  struct Place {
    size_t window, index;
  };
  std::vector<Place> places;
  std::vector<const Seeds*> batches;
  std::deque<SpillWriter> writers;
  uint64_t most_draws = 0;
  for (SpilledBatches* window : windows) {
    window->Reset();
    for (size_t index = 0; index < window->batches_.size(); ++index) {
      places.push_back({writers.size(), index});
      batches.push_back(&window->batches_[index]);
    }
    writers.emplace_back(window->store_, 1, window->schedule_.chunk_bytes);
    most_draws += window->schedule_.window_draws;
  }
  // The lists seldom fit the holes that the draws leave, so the heap would come to hold both.
  const Schedule& schedule = windows[0]->schedule_;
  const uint64_t batches_per_trim = kBytesBetweenTrims * schedule.window_batches / (schedule.workspace_bytes + 1) + 1;
  const auto put_away = [&](size_t i, Sample sample) {
    CheckCancelled();
    windows[places[i].window]->PutAway(places[i].index, std::move(sample), writers[places[i].window]);
    if ((i + 1) % batches_per_trim == 0) ReturnFreeHeap();
  };
  windows[0]->maker_->sampler().Run(batches, put_away, batches.size() > 1 ? most_draws : UINT64_MAX, &kept_lists);
  for (SpillWriter& writer : writers) writer.Finish();
}

void SpilledBatches::PutAway(size_t index, Sample sample, SpillWriter& writer) {
  const Graph& graph = maker_->graph();
  for (SweptSource& swept : swept_)
    swept.lists[index] = swept.source->Served(Items(graph, sample, *swept.items).span());
  if (!keeps_pooled_) sample.pooled.clear();
  const std::string bytes = SampleBytes(sample, graph);
  std::lock_guard lock(saving_);
  samples_[index] = store_.Allocate(bytes.size());
  writer.Begin(0, samples_[index]);
  writer.Append(0, bytes.data(), bytes.size());
}

void SpilledBatches::FindRows(std::span<SweptSource* const> sources) {
  const Feature& feature = sources[0]->source->feature;
  if (feature.row_of_vertex == nullptr) return;
  std::vector<RowList> lists;
  for (SweptSource* swept : sources) std::ranges::move(swept->lists, std::back_inserter(lists));
  feature.row_of_vertex->Follow(lists, feature.values->rows());
  auto next = lists.begin();
  for (SweptSource* swept : sources) {
    for (RowList& list : swept->lists) list = std::move(*next++);
  }
}

// Leaves in each list the distinct rows that are not pinned.
void SpilledBatches::SaveEntries(SweptSource& swept) {
  SpilledBatches& window = *swept.window;
  const uint64_t pinned_rows = swept.source->feature.values->pinned_rows();
  SpillWriter writer(window.store_, 1, window.schedule_.chunk_bytes);
  swept.shares.resize(swept.lists.size());
  Stage::workers().Run(swept.lists.size(), [&](int64_t batch) {
    CheckCancelled();
    RowList list = std::move(swept.lists[batch]);
    list.Sort();
    Share& share = swept.shares[batch];
    share.num_pinned = list.CountBelow(pinned_rows);
    swept.lists[batch] = list.DistinctFrom(share.num_pinned);
    std::lock_guard lock(window.saving_);
    share.entries = window.store_.Allocate(list.entries().size_bytes());
    share.rows = window.store_.Allocate(swept.lists[batch].size() * swept.source->StoredBytes());
    writer.Begin(0, share.entries);
    writer.Append(0, list.entries().data(), share.entries.bytes);
  });
  writer.Finish();
}

void SpilledBatches::Deal(std::span<SweptSource* const> sources) {
  struct Lane {
    SpillWriter* writer;
    size_t index;
    uint64_t row_bytes;
  };
  std::deque<SpillWriter> writers;
  std::vector<RowList> lists;
  std::vector<Lane> lanes;
  for (SweptSource* swept : sources) {
    const uint64_t entry_bytes = swept->shares.front().entries.bytes;
    SpillWriter& writer = writers.emplace_back(swept->window->store_, swept->lists.size(), ChunkBytesFor(entry_bytes));
    for (size_t batch = 0; batch < swept->lists.size(); ++batch) {
      writer.Begin(batch, swept->shares[batch].rows);
      lanes.push_back({&writer, batch, swept->source->StoredBytes()});
      lists.push_back(std::move(swept->lists[batch]));
    }
  }
  const auto deal = [&](size_t list, size_t, const char* row) {
    lanes[list].writer->Append(lanes[list].index, row, lanes[list].row_bytes);
  };
  sources[0]->source->feature.values->Visit(lists, deal, sources[0]->source->RowsPerItem());
  for (SpillWriter& writer : writers) writer.Finish();
}

Batch SpilledBatches::Make(size_t index, const BufferPool& pool) const {
  const Graph& graph = maker_->graph();
  const Stage assembly(graph.stats().assembly_cpu_nanoseconds);
  const Sample sample = SampleFrom(store_.ReadWhole(samples_[index], pool).get(), graph);
  return maker_->Assemble(batches_[index], sample, pool, Supply(*this, index, pool));
}

}  // namespace tfcurva
