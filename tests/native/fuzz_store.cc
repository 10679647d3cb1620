// A libFuzzer target for the store reader. An input is a list of edits to a copy of the store in FUZZ_STORE: to the
// bytes of its files, and to the numbers that its manifest gives the core. Errors are fine, and crashes are not.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "exercise.h"

namespace tfcurva {
namespace {

constexpr size_t kEditBytes = 4;
const char* const kNumbers[] = {
    "0", "1", "2", "3", "7", "41", "4096", "-1", "4294967296", "274877906943", "9223372036854775807"};

void EditNumber(std::string& description, size_t place, uint8_t value) {
  std::vector<size_t> starts;
  for (size_t i = 1; i < description.size(); ++i) {
    const bool is_number = description[i - 1] == '"' && isdigit(description[i]);
    if (is_number && description[description.find_first_not_of("0123456789", i)] == '"') starts.push_back(i);
  }
  if (starts.empty()) return;
  const size_t start = starts[place % starts.size()];
  description.replace(start, description.find('"', start) - start, kNumbers[value % std::size(kNumbers)]);
}

}  // namespace
}  // namespace tfcurva

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tfcurva;
  if (size == 0) return 0;
  const std::filesystem::path source = getenv("FUZZ_STORE"), copy = source / ("copy" + std::to_string(getpid()));
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(source)) {
    if (entry.path().extension() == ".bin") files[entry.path().filename()] = ReadFile(entry.path());
  }
  std::string pattern = ReadFile(source / "description");
  for (const uint8_t* edit = data + 1; edit + kEditBytes <= data + size; edit += kEditBytes) {
    const size_t place = edit[1] << 8 | edit[2];
    std::string& bytes = std::next(files.begin(), edit[0] / 8 % files.size())->second;
    if (edit[0] % 8 == 0) {
      EditNumber(pattern, place, edit[3]);
    } else if (!bytes.empty()) {
      bytes[place % bytes.size()] = edit[3];
    }
  }
  std::filesystem::create_directory(copy);
  for (const auto& [name, bytes] : files) std::ofstream(copy / name, std::ios::binary) << bytes;
  static uint64_t turn = 0;  // A description of its own, so that no graph of an earlier input is shared.
  const uint64_t memory = (data[0] & 1 ? 100'000 : 8'000'000) + ++turn % 1000;
  int errors = 0;
  Exercise(Describe(pattern, copy, memory, data[0] & 2 ? "auto" : "pread"), data[0] & 4 ? "sweep" : "direct", copy,
           errors);
  std::filesystem::remove_all(copy);
  return 0;
}
