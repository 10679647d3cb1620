// What a random read costs on the device that holds a file, measured once for each device.
#pragma once
#include "core/io/ring.h"

namespace tfcurva {

// How many bytes of a sequential read take as long as one random read. A file that is too small to show it gets a
// typical figure. Thread safe.
double RequestBytes(const File& file, Ring& ring);

}  // namespace tfcurva
