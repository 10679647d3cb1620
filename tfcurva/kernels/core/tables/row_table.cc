#include "core/tables/row_table.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/base/error.h"
#include "core/base/random.h"
#include "core/base/registry.h"

namespace tfcurva {
namespace {

constexpr uint64_t kTableStagingBytes = kMiB, kTableBufferBytes = 2 * kMiB, kSlotBytes = 12;
constexpr uint64_t kLeastSlots = 1024, kMostRowWidth = 1 << 14, kRowsInPiece = 1 << 16;
constexpr unsigned kTableQueueDepth = 128;
constexpr float kAdagradEpsilon = 1e-10f;
constexpr uint8_t kMostCredit = 4;
constexpr size_t kPrefetchedRows = 8;

// Never destroyed, like that of graphs.
Registry<RowTable>& Tables() {
  static auto* tables = new Registry<RowTable>;
  return *tables;
}

uint64_t RecordBytes(const TableShape& shape) {
  if (shape.rows == 0 || shape.rows > kMaxTableRows || shape.width == 0 || shape.width > kMostRowWidth) {
    Fail(Fault::kArgument, "An embedding table has 1 to ", kMaxTableRows, " rows of 1 to ", kMostRowWidth,
         " values, but this one would have ", shape.rows, " of ", shape.width, ".");
  }
  return (2 + shape.width) * sizeof(float);
}

uint64_t SlotsWithin(const TableShape& shape, uint64_t memory) {
  const uint64_t fixed = shape.rows * sizeof(Place) + kTableBufferBytes;
  const uint64_t slots = memory > fixed ? (memory - fixed) / (RecordBytes(shape) + kSlotBytes) : 0;
  return std::min(std::max(slots, kLeastSlots), shape.rows);
}

// Uniform, with the spread as their standard deviation.
void WriteFirstValues(const TableShape& shape, uint64_t row, float* values) {
  RandomStream random(Derive(shape.seed, row));
  const double reach = shape.spread * std::sqrt(3.0);
  for (uint64_t i = 0; i < shape.width; ++i) values[i] = (2 * random.Unit() - 1) * reach;
}

}  // namespace

RowTable::RowTable(const TableShape& shape, uint64_t memory, const std::string& directory)
    : shape_(shape),
      layout_(shape.rows, RecordBytes(shape)),
      directory_(directory),
      capacity_(SlotsWithin(shape, memory)),
      ring_({"auto", kTableQueueDepth, kTableStagingBytes}, stats_),
      log_(layout_, directory, ring_, stats_),
      places_(shape.rows, kNowhere),
      records_(capacity_ * layout_.record_bytes) {
  slots_.reserve(capacity_);
}

std::shared_ptr<RowTable> RowTable::Create(const std::string& name, const TableShape& shape, uint64_t memory,
                                           const std::string& directory) {
  return Tables().FindOrCreate(name, shape, memory, directory);
}

std::shared_ptr<RowTable> RowTable::Find(const std::string& name) {
  if (auto table = Tables().Find(name)) return table;
  Fail(Fault::kArgument, "This embedding table is not open in this process. Its layer must stay alive.");
}

uint64_t RowTable::BytesToHold(const TableShape& shape) {
  return shape.rows * (sizeof(Place) + RecordBytes(shape) + kSlotBytes) + kTableBufferBytes;
}

template <class Body>
auto RowTable::WithFiles(Body body) {
  const std::lock_guard lock(files_mutex_);
  if (failure_) std::rethrow_exception(failure_);
  try {
    return body();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

template <class Visit>
void RowTable::VisitRows(std::span<const int64_t> rows, bool changes, Visit visit) {
  CheckRows(rows);
  size_t next = 0;
  const auto visit_cached = [&] {
    const std::lock_guard lock(cache_mutex_);
    for (; next < rows.size() && IsCached(places_[rows[next]]); ++next) {
      if (next + kPrefetchedRows < rows.size() && IsCached(places_[rows[next + kPrefetchedRows]])) {
        const char* const soon = RecordAt(places_[rows[next + kPrefetchedRows]] - layout_.End());
        for (uint64_t line = 0; line < layout_.record_bytes; line += 64) __builtin_prefetch(soon + line);
      }
      const uint32_t slot = places_[rows[next]] - layout_.End();
      slots_[slot].is_changed |= changes;
      visit(next, slot);
    }
  };
  visit_cached();
  while (next < rows.size()) {
    WithFiles([&] {
      const uint64_t piece = std::min({rows.size() - next, (capacity_ + 1) / 2, kRowsInPiece});
      Load(rows.subspan(next, piece));
      visit_cached();
    });
  }
}

void RowTable::CheckRows(std::span<const int64_t> rows) const {
  for (const int64_t row : rows) {
    if (static_cast<uint64_t>(row) >= shape_.rows) {
      Fail(Fault::kArgument, "The embedding table has the rows 0 to ", shape_.rows - 1, ", but not ", row, ".");
    }
  }
}

void RowTable::Expect(std::span<const int64_t> rows) {
  CheckRows(rows);
  // A few batches wait at once, beside the one that is in use.
  const uint64_t room = capacity_ == shape_.rows ? rows.size() : std::min(rows.size(), capacity_ / 8);
  for (uint64_t first = 0; first < room; first += kRowsInPiece) {
    WithFiles([&] { Load(rows.subspan(first, std::min(room - first, kRowsInPiece))); });
  }
}

void RowTable::Read(std::span<const int64_t> rows, float* values) {
  VisitRows(rows, false, [&](size_t i, uint32_t slot) { std::copy_n(ValuesAt(slot), width(), values + i * width()); });
}

void RowTable::Write(std::span<const int64_t> rows, const float* values) {
  VisitRows(rows, true, [&](size_t i, uint32_t slot) {
    std::copy_n(values + i * width(), width(), ValuesAt(slot));
    HeadAt(slot).squares = 0;
  });
}

void RowTable::Step(std::span<const int64_t> rows, const float* gradients, float rate) {
  VisitRows(rows, true, [&](size_t i, uint32_t slot) {
    const float* const gradient = gradients + i * width();
    const float sum = std::transform_reduce(gradient, gradient + width(), gradient, 0.0f);
    if (!std::isfinite(sum)) return;
    const float squares = HeadAt(slot).squares += sum / width();
    const float scale = rate / (std::sqrt(squares) + kAdagradEpsilon);
    float* const values = ValuesAt(slot);
    for (uint64_t k = 0; k < width(); ++k) values[k] -= scale * gradient[k];
  });
}

uint32_t RowTable::NextVictim() {
  for (;; hand_ = (hand_ + 1) % capacity_) {
    Slot& slot = slots_[hand_];
    if (slot.load == loads_) continue;
    if (slot.credit == 0) return hand_;
    --slot.credit;
  }
}

void RowTable::Load(std::span<const int64_t> rows) {
  struct Move {
    uint32_t slot, row;
    Place place;
  };
  std::vector<Move> coming, going;
  {
    const std::lock_guard lock(cache_mutex_);
    ++loads_;
    for (const int64_t row : rows) {
      if (IsCached(places_[row])) {
        Slot& slot = slots_[places_[row] - layout_.End()];
        slot.load = loads_;
        slot.credit = std::min<uint8_t>(slot.credit + 1, kMostCredit);
      } else if (places_[row] != kInTransit) {
        coming.push_back({0, static_cast<uint32_t>(row), std::exchange(places_[row], kInTransit)});
      }
    }
    for (Move& move : coming) {
      move.slot = slots_.size() < capacity_ ? slots_.size() : NextVictim();
      if (move.slot == slots_.size()) {
        slots_.emplace_back();
      } else if (const Slot& old = slots_[move.slot]; old.is_changed) {
        going.push_back({move.slot, HeadAt(move.slot).row, old.place});
        places_[going.back().row] = kInTransit;
      } else {
        places_[HeadAt(move.slot).row] = old.place;
      }
      slots_[move.slot] = {move.place, loads_, 1, false};
    }
  }
  stats_.feature_rows += rows.size();
  stats_.feature_rows_cached += rows.size() - coming.size();

  // No one else can reach these slots now, so training goes on meanwhile.
  for (Move& move : going) {
    if (move.place != kNowhere) log_.Release(move.place);
    move.place = log_.Append(RecordAt(move.slot));
  }
  std::vector<RowLog::Wanted> wanted;
  for (const Move& move : coming) {
    if (move.place != kNowhere) {
      wanted.push_back({move.place, RecordAt(move.slot)});
    } else {
      HeadAt(move.slot) = {move.row, 0};
      WriteFirstValues(shape_, move.row, ValuesAt(move.slot));
    }
  }
  log_.Read(wanted);
  for (const Move& move : coming) {
    if (HeadAt(move.slot).row != move.row) Fail(Fault::kStore, "The files of an embedding table are damaged.");
  }
  {
    const std::lock_guard lock(cache_mutex_);
    for (const Move& move : going) places_[move.row] = move.place;
    for (const Move& move : coming) places_[move.row] = layout_.End() + move.slot;
  }
  if (!going.empty()) Tidy();
}

void RowTable::Tidy() {
  while (const std::optional<size_t> segment = log_.Overdue()) {
    log_.Drain(*segment, [&](Place place, const char* record) {
      const uint32_t row = reinterpret_cast<const Head*>(record)->row;
      if (row >= shape_.rows) return;
      // Only the holder of the files writes `places_` and the slots' places, so it reads them without the other lock.
      if (IsCached(places_[row]) && slots_[places_[row] - layout_.End()].place == place) {
        const std::lock_guard lock(cache_mutex_);
        slots_[places_[row] - layout_.End()].place = kNowhere;
        slots_[places_[row] - layout_.End()].is_changed = true;
        log_.Release(place);
      } else if (places_[row] == place) {
        const Place moved = log_.Append(record);
        const std::lock_guard lock(cache_mutex_);
        places_[row] = moved;
        log_.Release(place);
      }
    });
  }
}

Snapshot RowTable::TakeSnapshot() {
  return WithFiles([&] {
    Tidy();
    const std::lock_guard lock(cache_mutex_);
    for (uint32_t number = 0; number < slots_.size(); ++number) {
      Slot& slot = slots_[number];
      if (!std::exchange(slot.is_changed, false)) continue;
      if (slot.place != kNowhere) log_.Release(slot.place);
      slot.place = log_.Append(RecordAt(number));
    }
    const Snapshot snapshot{File::CreateLinkable(directory_), log_.Seal()};
    const Pages buffer(kRowsInPiece * sizeof(Place));
    std::memcpy(buffer.data(), &shape_, sizeof(shape_));
    WritePages(*snapshot.places, 0, buffer.data(), kPageBytes);
    for (uint64_t first = 0; first < shape_.rows; first += kRowsInPiece) {
      const std::span some = std::span(places_).subspan(first, std::min(kRowsInPiece, shape_.rows - first));
      std::ranges::transform(some, reinterpret_cast<Place*>(buffer.data()), [&](Place place) {
        return IsCached(place) ? slots_[place - layout_.End()].place : place;
      });
      WritePages(*snapshot.places, kPageBytes + first * sizeof(Place), buffer.data(),
                 RoundUp(some.size_bytes(), kPageBytes));
    }
    return snapshot;
  });
}

void RowTable::Restore(const Snapshot& snapshot) {
  const std::scoped_lock lock(files_mutex_, cache_mutex_);
  const Pages buffer(kRowsInPiece * sizeof(Place));
  TableShape saved;
  ring_.ReadInto(*snapshot.places, {0, kPageBytes}, buffer.data());
  std::memcpy(&saved, buffer.data(), sizeof(saved));
  if (saved.rows != shape_.rows || saved.width != shape_.width) {
    Fail(Fault::kStore, snapshot.places->path(), " is of a table with ", saved.rows, " rows of ", saved.width,
         ", but this one has ", shape_.rows, " of ", shape_.width, ".");
  }
  shape_.seed = saved.seed;
  shape_.spread = saved.spread;
  slots_.clear();
  hand_ = 0;
  failure_ = nullptr;
  try {
    for (uint64_t first = 0; first < shape_.rows; first += kRowsInPiece) {
      const uint64_t bytes = std::min(kRowsInPiece, shape_.rows - first) * sizeof(Place);
      ring_.ReadInto(*snapshot.places, {kPageBytes + first * sizeof(Place), bytes}, buffer.data());
      std::memcpy(&places_[first], buffer.data(), bytes);
    }
    if (std::ranges::any_of(places_, [&](Place place) { return place >= layout_.End() && place != kNowhere; })) {
      Fail(Fault::kStore, snapshot.places->path(), " is damaged.");
    }
    log_.Adopt(snapshot.segments, places_);
  } catch (...) {
    std::ranges::fill(places_, kNowhere);
    failure_ = std::current_exception();
    throw;
  }
}

}  // namespace tfcurva
