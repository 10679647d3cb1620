// An embedding table as it was at one moment. It shares its files with the table and with other snapshots.
#pragma once
#include "core/tables/row_log.h"

namespace tfcurva {

struct Snapshot {
  // From the files `prefix.places` and `prefix.N`.
  static Snapshot Open(const std::string& prefix);
  // Gives its files those names, by hard links or else by copies, and syncs them.
  void Save(const std::string& prefix) const;

  std::shared_ptr<File> places;  // The table's shape and seed in a page, and then each row's place.
  SegmentFiles segments;
};

}  // namespace tfcurva
