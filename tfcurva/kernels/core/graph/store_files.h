// Holds every file of a store open, so that a graph keeps to its store when the path is replaced or deleted. All graphs
// of one store in a process share these files. A later one therefore needs neither the path nor more descriptors.
#pragma once
#include <map>

#include "core/base/record.h"
#include "core/io/file.h"

namespace tfcurva {

// By their names in the manifest.
using StoreFiles = std::map<std::string, std::shared_ptr<const File>>;

// The file of each `column` in a graph's description. Throws if one must be opened, and the path holds another store.
StoreFiles OpenStoreFiles(const std::vector<Record>& description);

}  // namespace tfcurva
