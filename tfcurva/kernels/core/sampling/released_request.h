// The first release described a batch by a `request`, in which the names of the outputs implied what they held.
// Saved graphs may hold that text, so it is translated into a spec.
#pragma once
#include "core/base/record.h"
#include "core/sampling/spec.h"

namespace tfcurva {

bool IsReleasedRequest(const std::vector<Record>& records);
// The text of the spec that gives the same batches.
std::string TranslateRequest(const std::vector<Record>& records);
// The type of the features that went to the output "dense", "sparse", "doubles" or "labels".
DType ReleasedOutputType(const std::string& output);

}  // namespace tfcurva
