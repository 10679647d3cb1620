#include "core/pipeline/planner.h"

#include <sys/statvfs.h>

#include <cerrno>
#include <utility>

#include "core/base/error.h"

namespace tfcurva {
namespace {

constexpr double kMostSeedsOverProbe = 1.125, kLeastGrowth = 1.25;

}  // namespace

Planner::Planner(const std::string& graph, const std::string& spec, const std::string& options)
    : graph_(Graph::Open(graph)),
      maker_(std::make_shared<BatchMaker>(graph_, spec)),
      options_(PipelineOptions::Parse(options)),
      workspace_(Workspace::Of(*graph_)) {
  if (!options_.source.empty()) source_.emplace(*graph_, Record::Parse(options_.source).at(0));
  if (!options_.rides || !source_ || source_->count() == 0) return;
  // Its room comes out of the pins. Taken later, it would leave a window that is already built to read them at random.
  const std::vector<int64_t> ids = source_->Ids({});
  ScheduleFor({ids, {static_cast<int64_t>(ids.size())}, {}});
}

Schedule Planner::ScheduleFor(const Seeds& seeds) {
  std::lock_guard lock(mutex_);
  if (seeds.ids.size() <= probed_seeds_ * kMostSeedsOverProbe) return schedule_;
  Footprint probed;
  try {
    probed = Footprint::Of(*maker_, seeds);
  } catch (const Error& error) {
    if (error.fault() != Fault::kArgument) throw;
    return schedule_;  // The batch reports its bad id when its turn comes.
  }
  Admit(probed, seeds.ids.size());
  return schedule_;
}

void Planner::Expect(const Seeds& seeds) {
  std::lock_guard lock(mutex_);
  Admit(Footprint::Of(*maker_, seeds), seeds.ids.size());
}

void Planner::Admit(const Footprint& probed, uint64_t num_seeds) {
  const std::string shortfall = MemoryShortfall(*graph_, probed);
  if (!shortfall.empty()) Fail(Fault::kBudget, shortfall);
  footprint_.Cover(probed);
  Reschedule();
  probed_seeds_ = std::max(probed_seeds_, num_seeds);
}

void Planner::MakeRoomFor(const Seeds& seeds) {
  std::lock_guard lock(mutex_);
  ahead_.reset();
  to_replay_.clear();
  const double planned_draws = footprint_.num_draws;
  footprint_.Cover(Footprint::Of(*maker_, seeds));
  // Edges of weight 0 take room that a probe does not show, so the plan must grow whatever the probe says.
  footprint_.num_draws = std::max(footprint_.num_draws, planned_draws * kLeastGrowth);
  // One large batch is no reason to end a training that is under way.
  const std::string shortfall = MemoryShortfall(*graph_, footprint_);
  if (!shortfall.empty()) NoticeOnce("large batch", "A batch is much larger than the first. " + shortfall);
  Reschedule();
}

void Planner::Reschedule() {
  Schedule chosen = ChooseSchedule(*maker_, options_, footprint_);
  chosen.serial = schedule_.serial + 1;
  CheckScratchSpace(chosen.scratch_bytes);
  workspace_->Reserve(*graph_, chosen);
  workspace_->ReserveLists(*graph_, options_.source, chosen.kept_list_bytes);
  spill_reservation_.reset();
  spill_reservation_ = graph_->cache().Reserve(chosen.resident_spill_bytes);
  schedule_ = chosen;
}

void Planner::CheckScratchSpace(uint64_t needed_bytes) const {
  if (needed_bytes == 0) return;
  struct statvfs status;
  if (statvfs(options_.scratch.c_str(), &status) != 0) FailIo("use the scratch directory", options_.scratch, errno);
  uint64_t free_bytes = status.f_bavail * status.f_frsize;
  for (const auto& file : scratch_files_) free_bytes += file->Size();
  if (free_bytes < needed_bytes) {
    Fail(Fault::kBudget, "The sweep needs ", FormatBytes(needed_bytes), " of scratch space, but ", options_.scratch,
         " has ", FormatBytes(free_bytes),
         " free. Free some, choose another `scratch` directory, or use plan=\"direct\".");
  }
}

std::shared_ptr<const Window> Planner::WindowOf(std::vector<Seeds> batches) {
  std::lock_guard lock(mutex_);
  if (const uint64_t epoch = batches.front().key.epoch(); std::exchange(epoch_, epoch) != epoch) {
    to_replay_.clear();
    passes_ = 0;
  }
  for (const auto& window : to_replay_) {
    if (window->batches() == batches) return window;
  }
  std::shared_ptr<const Window> window = std::exchange(ahead_, nullptr);
  if (window && window->batches() != batches) {
    guessed_wrong_ |= window->batches().front().key == batches.front().key;
    window.reset();
  }
  if (!window) window = Start(std::move(batches), /*rides=*/false);
  // Seeds that differ in a replay, as after a user's own shuffle, must not pile windows up.
  if (options_.replays > 1 && passes_ == 0) to_replay_.push_back(window);
  return window;
}

void Planner::ReadAhead(const std::vector<Seeds>& first_window) {
  std::lock_guard lock(mutex_);
  const Seeds& first = first_window.front();
  const bool is_last = options_.last_epoch >= 0 && first.key.epoch() >= static_cast<uint64_t>(options_.last_epoch);
  if (is_last && !options_.rides) workspace_->ReleaseRiders();
  if (first.key.epoch() != epoch_ || ++passes_ != options_.replays || is_last || guessed_wrong_) return;
  to_replay_.clear();
  // Seeds that come straight from a source can be computed. Any others are guessed to come again.
  const bool computable = source_ && source_->Ids(first.key) == first.ids;
  std::vector<Seeds> batches = first_window;
  for (Seeds& seeds : batches) {
    seeds.key = Key::At(seeds.key.seed, seeds.key.epoch() + 1, seeds.key.batch());
    if (!computable) continue;
    std::vector<int64_t> ids = source_->Ids(seeds.key);
    if (ids.size() != seeds.ids.size()) return;
    seeds.ids = std::move(ids);
  }
  ahead_ = Start(std::move(batches), schedule_.rides);
}

std::shared_ptr<const Window> Planner::Start(std::vector<Seeds> batches, bool rides) {
  std::shared_ptr<File> scratch = schedule_.scratch_bytes > 0 ? IdleScratchFile() : nullptr;
  return std::make_shared<Window>(maker_, std::move(batches), std::move(scratch), schedule_, *workspace_, rides);
}

// Files are used again, which spares the file system allocating their blocks each epoch.
std::shared_ptr<File> Planner::IdleScratchFile() {
  for (const auto& file : scratch_files_) {
    if (file.use_count() == 1) return file;
  }
  return scratch_files_.emplace_back(File::CreateScratch(options_.scratch));
}

}  // namespace tfcurva
