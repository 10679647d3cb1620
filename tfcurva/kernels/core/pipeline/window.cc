#include "core/pipeline/window.h"

#include "core/base/cancellation.h"
#include "core/base/error.h"
#include "core/base/registry.h"
#include "core/pipeline/sample_spills.h"

namespace tfcurva {

std::shared_ptr<Workspace> Workspace::Of(const Graph& graph) {
  static auto* workspaces = new Registry<Workspace>;
  return workspaces->FindOrCreate(Concat(&graph));
}

void Workspace::Reserve(const Graph& graph, uint64_t bytes) {
  std::lock_guard lock(mutex_);
  if (bytes <= bytes_) return;
  reservation_.reset();
  reservation_ = graph.cache().Reserve(bytes_ = bytes, /*for_sweeps=*/true);
}

Window::Window(const BatchMaker& maker, std::vector<Seeds> batches, std::shared_ptr<File> scratch,
               const Schedule& schedule, Workspace& workspace)
    : maker_(maker),
      batches_(std::move(batches)),
      chunk_bytes_(schedule.chunk_bytes),
      most_draws_(batches_.size() > 1 ? schedule.window_draws : UINT64_MAX),
      workspace_(workspace),
      store_(maker.graph(), std::move(scratch)) {
  std::lock_guard lock(workspace_.mutex_);
  builder_ = std::jthread([this](std::stop_token stop) { BuildInTurn(stop); });
  workspace_.queue_.push_back(this);
}

void Window::BuildInTurn(std::stop_token stop) {
  std::unique_lock lock(workspace_.mutex_);
  workspace_.changed_.wait(lock, stop, [&] { return workspace_.queue_.front() == this; });
  lock.unlock();
  try {
    const CancellationScope scope(stop);
    CheckCancelled();
    Build();
    ++maker_.graph().stats().windows;
  } catch (...) {
    error_ = std::current_exception();
  }
  ReturnFreeHeap();
  lock.lock();
  built_ = true;
  workspace_.queue_.remove(this);
  workspace_.changed_.notify_all();
}

void Window::Build() {
  for (const FeatureReader& reader : maker_.readers()) {
    for (const FeatureSource& source : reader.sources()) {
      if (!source.IsInMemory()) swept_.push_back({&source, &reader.spec().items, {}});
    }
  }
  std::vector<std::vector<RowList>> lists(swept_.size());
  {
    SpillWriter writer(store_, 1, chunk_bytes_);
    const auto put_away = [&](size_t, Sample sample) {
      CheckCancelled();
      samples_.push_back(SaveSample(sample, maker_.graph(), store_, writer));
      for (size_t i = 0; i < swept_.size(); ++i) {
        lists[i].push_back(swept_[i].source->Served(Items(maker_.graph(), sample, *swept_[i].items).span()));
      }
    };
    maker_.sampler().Run(batches_, put_away, most_draws_);
    writer.Finish();
  }
  for (size_t i = 0; i < swept_.size(); ++i) Deal(swept_[i], std::move(lists[i]));
}

void Window::Deal(SweptSource& swept, std::vector<RowList> lists) {
  const Column& values = *swept.source->feature.values;
  if (const Column* rows = swept.source->feature.row_of_vertex) rows->Follow(lists, values.rows());
  const uint64_t pinned_rows = values.pinned_rows(), row_bytes = swept.source->StoredBytes();
  {
    SpillWriter writer(store_, 1, chunk_bytes_);
    for (RowList& list : lists) {
      CheckCancelled();
      list.Sort();
      Share& share = swept.shares.emplace_back();
      share.entries = store_.Allocate(list.entries().size_bytes());
      writer.Begin(0, share.entries);
      writer.Append(0, list.entries().data(), share.entries.bytes);
      share.num_pinned = list.CountBelow(pinned_rows);
      list = list.DistinctFrom(share.num_pinned);
      share.rows = store_.Allocate(list.size() * row_bytes);
    }
    writer.Finish();
  }
  ReturnFreeHeap();  // The lists have shrunk, and the chunks take their room.

  SpillWriter writer(store_, lists.size(), chunk_bytes_);
  for (size_t batch = 0; batch < lists.size(); ++batch) writer.Begin(batch, swept.shares[batch].rows);
  const auto deal = [&](size_t batch, size_t, const char* row) { writer.Append(batch, row, row_bytes); };
  values.Visit(lists, deal, swept.source->RowsPerItem());
  writer.Finish();
}

Batch Window::Make(size_t index, const BufferPool& pool, std::stop_token stop) const {
  {
    std::unique_lock lock(workspace_.mutex_);
    if (!workspace_.changed_.wait(lock, stop, [&] { return built_; })) Fail(Fault::kCancelled, "The pipeline ended.");
  }
  try {
    if (error_) std::rethrow_exception(error_);
  } catch (const Error& error) {
    if (error.fault() != Fault::kArgument) throw;
    return maker_.Make(batches_[index], pool);  // One batch's bad id must not fail the others.
  }
  const auto fill = [&](const FeatureSource& source, std::span<const uint64_t> items, char* out) {
    const auto swept = std::ranges::find(swept_, &source, &SweptSource::source);
    if (swept == swept_.end()) return source.Read(items, out);
    const Share& share = swept->shares[index];
    return RowCounts{share.entries.bytes / sizeof(uint64_t), Fill(share, source, out)};
  };
  return maker_.Assemble(batches_[index], LoadSample(samples_[index], maker_.graph(), store_), pool, fill);
}

// Returns how many rows memory served.
uint64_t Window::Fill(const Share& share, const FeatureSource& source, char* out) const {
  RowList pinned, rest;
  pinned.Reserve(share.num_pinned);
  rest.Reserve(share.entries.bytes / sizeof(uint64_t) - share.num_pinned);
  store_.Read(share.entries, sizeof(uint64_t), [&](const char* bytes, uint64_t count) {
    for (uint64_t at = 0; at < count; at += sizeof(uint64_t)) {
      (pinned.size() < share.num_pinned ? pinned : rest).AddEntry(Load<uint64_t>(bytes + at));
    }
  });
  size_t next = 0;
  const uint64_t row_bytes = source.StoredBytes();
  store_.Read(share.rows, row_bytes, [&](const char* bytes, uint64_t count) {
    for (uint64_t at = 0; at < count; at += row_bytes) {
      for (const uint64_t row = rest.row(next); next < rest.size() && rest.row(next) == row; ++next) {
        source.Place(bytes + at, out, rest.slot(next));
      }
    }
  });
  return source.Copy(pinned, out);  // From the disk after all, if pins were given up since.
}

}  // namespace tfcurva
