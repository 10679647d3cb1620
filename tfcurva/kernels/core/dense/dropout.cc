#include "core/dense/dropout.h"

namespace tfcurva {

void Dropout::Apply(const float* values, int64_t count, float* out, const Workers& workers) const {
  workers.Split(count, count * sizeof(float),
                [&](int64_t begin, int64_t end) { Vectorized([&] { ApplyBetween(values, begin, end, out); }); });
}

}  // namespace tfcurva
