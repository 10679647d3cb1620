// Comes before every file of the op library. TensorFlow is built as C++17, where Abseil has a SourceLocation of its
// own. Under C++20 it would take the standard one, and ask for symbols that TensorFlow lacks.
#pragma once
#include "absl/base/options.h"

#undef ABSL_OPTION_USE_STD_SOURCE_LOCATION
#define ABSL_OPTION_USE_STD_SOURCE_LOCATION 0
