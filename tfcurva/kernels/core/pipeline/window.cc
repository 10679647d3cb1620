#include "core/pipeline/window.h"

#include <utility>

#include "core/base/cancellation.h"
#include "core/base/error.h"
#include "core/base/registry.h"

namespace tfcurva {
namespace {

std::exception_ptr TrySweep(std::vector<SpilledBatches*> windows, KeptLists& kept_lists) {
  std::exception_ptr error;
  try {
    CheckCancelled();
    SpilledBatches::Sweep(windows, kept_lists);
  } catch (...) {
    error = std::current_exception();
  }
  ReturnFreeHeap();
  return error;
}

}  // namespace

std::shared_ptr<Workspace> Workspace::Of(const Graph& graph) {
  static auto* workspaces = new Registry<Workspace>;
  return workspaces->FindOrCreate(Concat(&graph));
}

void Workspace::Reserve(const Graph& graph, const Schedule& schedule) {
  std::lock_guard lock(mutex_);
  uint64_t& bytes = schedule.rides ? rider_bytes_ : bytes_;
  if (schedule.workspace_bytes <= bytes) return;
  bytes = schedule.workspace_bytes;
  reservation_.reset();
  reservation_ = graph.cache().Reserve(bytes_ + rider_bytes_, /*for_sweeps=*/true);
}

void Workspace::ReserveLists(const Graph& graph, const std::string& seeds, uint64_t bytes) {
  constexpr size_t kMostSources = 2;  // Training and validation.
  std::lock_guard lock(mutex_);
  if (bytes == 0 || list_reservations_.contains(seeds) || list_reservations_.size() == kMostSources) return;
  list_reservations_[seeds] = graph.cache().Reserve(bytes);
  unclaimed_list_bytes_ += bytes;
}

void Workspace::ReleaseRiders() {
  std::lock_guard lock(mutex_);
  riders_.clear();
  changed_.notify_all();
}

Window::Window(std::shared_ptr<const BatchMaker> maker, std::vector<Seeds> batches, std::shared_ptr<File> scratch,
               const Schedule& schedule, Workspace& workspace, bool rides)
    : workspace_(workspace),
      build_(new Workspace::Build{{std::move(maker), std::move(batches), std::move(scratch), schedule}, false, {}}) {
  std::lock_guard lock(workspace_.mutex_);
  builder_ = std::jthread([this](std::stop_token stop) { BuildInTurn(stop); });
  rides ? workspace_.riders_.push_back(build_) : workspace_.queue_.push_back(this);
}

void Window::BuildInTurn(std::stop_token stop) {
  std::unique_lock lock(workspace_.mutex_);
  const auto is_rider = [&] { return std::ranges::count(workspace_.riders_, build_) || workspace_.riding_ == build_; };
  if (!workspace_.changed_.wait(lock, stop, [&] { return !is_rider(); }) || build_->is_done) {
    workspace_.riders_.remove(build_);
    return;
  }
  if (std::ranges::count(workspace_.queue_, this) == 0) workspace_.queue_.push_back(this);
  if (workspace_.changed_.wait(lock, stop, [&] { return workspace_.queue_.front() == this; })) Build(lock, stop);
  workspace_.queue_.remove(this);
  workspace_.changed_.notify_all();
}

void Window::Build(std::unique_lock<std::mutex>& lock, std::stop_token stop) {
  const CancellationScope scope(stop);
  const std::shared_ptr<Workspace::Build> rider = workspace_.riding_ = TakeRider();
  KeptLists& kept_lists = workspace_.kept_lists_;
  kept_lists.MakeRoom(std::exchange(workspace_.unclaimed_list_bytes_, 0));
  lock.unlock();
  // If they fail together, each goes on its own, so that a fault comes out where it belongs.
  const bool are_both_built = rider && !TrySweep({&build_->spilled, &rider->spilled}, kept_lists);
  const std::exception_ptr error = are_both_built ? nullptr : TrySweep({&build_->spilled}, kept_lists);
  lock.lock();
  if (are_both_built) rider->is_done = true;
  workspace_.riding_.reset();
  build_->error = error;
  build_->is_done = true;
}

std::shared_ptr<Workspace::Build> Window::TakeRider() {
  const Sampler& sampler = build_->spilled.maker().sampler();
  const auto found = std::ranges::find_if(
      workspace_.riders_, [&](const auto& rider) { return rider->spilled.maker().sampler().DrawsLike(sampler); });
  if (found == workspace_.riders_.end()) return nullptr;
  const std::shared_ptr<Workspace::Build> rider = *found;
  workspace_.riders_.erase(found);
  return rider;
}

Batch Window::Make(size_t index, const BufferPool& pool, std::stop_token stop) const {
  {
    std::unique_lock lock(workspace_.mutex_);
    if (workspace_.riders_.remove(build_) > 0) workspace_.changed_.notify_all();
    const bool is_done = workspace_.changed_.wait(lock, stop, [&] { return build_->is_done; });
    if (!is_done) Fail(Fault::kCancelled, "The pipeline ended.");
  }
  try {
    if (build_->error) std::rethrow_exception(build_->error);
  } catch (const Error& error) {
    if (error.fault() != Fault::kArgument) throw;
    return build_->spilled.maker().Make(batches()[index], pool);  // One batch's bad id must not fail the others.
  }
  return build_->spilled.Make(index, pool);
}

}  // namespace tfcurva
