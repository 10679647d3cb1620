// An embedding table and its row-wise Adagrad, in files behind a cache. A row is always up to date, so no result
// depends on the cache's size or on reading ahead. Thread safe: one thread can load rows while another trains.
#pragma once
#include <exception>
#include <mutex>

#include "core/tables/snapshot.h"

namespace tfcurva {

inline constexpr uint64_t kMaxTableRows = 500'000'000;

struct TableShape {
  uint64_t rows, width;
  uint64_t seed;  // With `spread`, it decides the values of a row that was never written.
  double spread;
};

class RowTable {
 public:
  // The files go to `directory`. `memory` covers the cache and four bytes for each row of the table.
  RowTable(const TableShape& shape, uint64_t memory, const std::string& directory);
  // Ops find a table by its name, for as long as someone holds it.
  static std::shared_ptr<RowTable> Create(const std::string& name, const TableShape& shape, uint64_t memory,
                                          const std::string& directory);
  static std::shared_ptr<RowTable> Find(const std::string& name);
  // The `memory` in which all of it is held.
  static uint64_t BytesToHold(const TableShape& shape);

  uint64_t width() const { return shape_.width; }
  const Stats& stats() const { return stats_; }

  // Loads as many of these rows as can wait in the cache until they are used.
  void Expect(std::span<const int64_t> rows);
  void Read(std::span<const int64_t> rows, float* values);
  // Also clears the rows' optimizer state.
  void Write(std::span<const int64_t> rows, const float* values);
  // The rows are distinct. One whose gradient is not finite stays as it is.
  void Step(std::span<const int64_t> rows, const float* gradients, float rate);

  // Writes the rows that have changed since they were last written.
  Snapshot TakeSnapshot();
  void Restore(const Snapshot& snapshot);

 private:
  // As it lies in the cache and in the log, followed by the row's values.
  struct Head {
    uint32_t row;
    float squares;
  };
  struct Slot {
    Place place;     // Of the same record in the log, or kNowhere.
    uint32_t load;   // The latest that wanted it.
    uint8_t credit;  // How many more times the clock's hand spares it.
    bool is_changed;
  };
  static constexpr Place kNowhere = UINT32_MAX, kInTransit = kNowhere - 1;

  template <class Visit>
  void VisitRows(std::span<const int64_t> rows, bool changes, Visit visit);
  // Runs `body` with the files to itself. After a failure, every later call fails alike, since rows may be lost.
  template <class Body>
  auto WithFiles(Body body);
  void CheckRows(std::span<const int64_t> rows) const;
  void Load(std::span<const int64_t> rows);
  uint32_t NextVictim();
  void Tidy();

  bool IsCached(Place place) const { return place >= layout_.End() && place < kInTransit; }
  char* RecordAt(uint32_t slot) const { return records_.data() + slot * layout_.record_bytes; }
  Head& HeadAt(uint32_t slot) const { return *reinterpret_cast<Head*>(RecordAt(slot)); }
  float* ValuesAt(uint32_t slot) const { return reinterpret_cast<float*>(RecordAt(slot) + sizeof(Head)); }

  TableShape shape_;
  const LogLayout layout_;
  const std::string directory_;
  const uint64_t capacity_;
  Stats stats_;
  Ring ring_;

  std::mutex files_mutex_;  // Taken before the other. Only its holder moves rows into or out of the cache.
  RowLog log_;
  std::exception_ptr failure_;

  std::mutex cache_mutex_;
  std::vector<Place> places_;  // By row: a place in the log, or a slot counted from the log's end.
  std::vector<Slot> slots_;
  Pages records_;
  uint32_t hand_ = 0, loads_ = 0;
};

}  // namespace tfcurva
