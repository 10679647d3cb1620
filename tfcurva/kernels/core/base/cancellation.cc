#include "core/base/cancellation.h"

#include "core/base/error.h"

namespace tfcurva {
namespace {

thread_local std::stop_token current_stop;

}  // namespace

CancellationScope::CancellationScope(std::stop_token stop) { current_stop = std::move(stop); }

CancellationScope::~CancellationScope() { current_stop = {}; }

void CheckCancelled() {
  if (current_stop.stop_requested()) Fail(Fault::kCancelled, "The pipeline was cancelled.");
}

}  // namespace tfcurva
