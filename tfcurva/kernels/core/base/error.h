// The one exception type of the core. Each binding catches it and maps its kind to its own errors.
#pragma once
#include <sstream>
#include <stdexcept>
#include <string>

namespace tfcurva {

enum class Fault {
  kArgument,  // The caller asked for something that the graph does not have.
  kStore,     // The store's files are truncated or contradict each other.
  kIo,        // The operating system refused.
  kBudget,    // `memory` or the scratch space is too small for the job.
  kCancelled,
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <class... Parts>
std::string Concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(Fault fault, const Parts&... parts) {
  throw Error(fault, Concat(parts...));
}

// Fails with "Cannot <action> <path>: <what errno means>".
[[noreturn]] void FailIo(const std::string& action, const std::string& path, int error_number);

// Such as "1.5 GiB", rounded up, so that an amount that is needed is enough.
std::string FormatBytes(double bytes);

// Writes `message` to stderr, the first time that this process meets `topic`.
void NoticeOnce(const std::string& topic, const std::string& message);

}  // namespace tfcurva
