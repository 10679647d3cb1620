#include "core/graph/store_files.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "core/base/error.h"
#include "core/base/registry.h"

namespace tfcurva {
namespace {

// Never destroyed: TensorFlow's threads may still use it while the process exits.
Registry<File>& SharedFiles() {
  static auto* registry = new Registry<File>;
  return *registry;
}

// A description may have been made earlier, or on another machine, where the same path held another store.
void CheckIsDescribedStore(const std::string& path, const Record& settings) {
  std::ifstream file(path + "/manifest.json");
  if (!file && errno != ENOENT) FailIo("open", path + "/manifest.json", errno);
  const std::string manifest(std::istreambuf_iterator<char>(file), {});
  if (manifest.find(settings.Text("manifest_checksum")) != std::string::npos) return;
  Fail(Fault::kStore, path,
       " here is not the store that the program opened under that path: it was replaced, or it is ",
       "another machine's. Put a copy of the same store there, or open it again.");
}

std::shared_ptr<File> OpenColumnFile(const std::filesystem::path& directory, const Record& column) {
  const std::filesystem::path path = directory / column.Text("file");
  if (!column.Has("head")) return std::make_shared<File>(path);
  return std::make_shared<File>(path, directory / column.Text("head"), column.Count("head_bytes"));
}

}  // namespace

StoreFiles OpenStoreFiles(const std::vector<Record>& description) {
  const Record& settings = description.front();
  const std::string& path = settings.Text("path");
  const auto shared_name = [&](const std::string& file) {
    return Concat(settings.Text("manifest_checksum"), " ", path, "/", file);
  };
  StoreFiles files;
  std::map<std::string, std::shared_ptr<File>> to_share;
  for (const Record& column : description) {
    if (column.kind() != "column") continue;
    const std::string& name = column.Text("file");
    // A view's own columns lie elsewhere, and a store that is still being written has no checksum to be known by.
    if (name.starts_with('/') || !settings.Has("manifest_checksum")) {
      files[name] = OpenColumnFile(path, column);
    } else if (!(files[name] = SharedFiles().Find(shared_name(name)))) {
      if (to_share.empty()) CheckIsDescribedStore(path, settings);
      files[name] = to_share[shared_name(name)] = OpenColumnFile(path, column);
    }
  }
  if (!to_share.empty()) CheckIsDescribedStore(path, settings);  // It may have been replaced in the meantime.
  SharedFiles().Add(to_share);
  return files;
}

}  // namespace tfcurva
