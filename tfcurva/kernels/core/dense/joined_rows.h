// Matrices that stand side by side as one, so that a layer need not copy them together first.
#pragma once
#include <cstdint>
#include <vector>

namespace tfcurva {

struct JoinedRows {
  struct Part {
    const float* values;  // [rows, width]
    int64_t width;
  };

  int64_t Width() const {
    int64_t width = 0;
    for (const Part& part : parts) width += part.width;
    return width;
  }

  int64_t rows;
  std::vector<Part> parts;
};

}  // namespace tfcurva
