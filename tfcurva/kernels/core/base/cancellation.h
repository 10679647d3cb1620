// Lets a long job be stopped between two reads, without passing a token through every call on the way.
#pragma once
#include <stop_token>

namespace tfcurva {

// While one exists, CheckCancelled on this thread throws once `stop` is requested.
class CancellationScope {
 public:
  explicit CancellationScope(std::stop_token stop);
  CancellationScope(const CancellationScope&) = delete;
  ~CancellationScope();
};

void CheckCancelled();

}  // namespace tfcurva
