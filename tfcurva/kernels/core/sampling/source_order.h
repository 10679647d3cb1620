// The order in which a dataset gives its items, as a pure function of each batch's key.
#pragma once
#include "core/base/random.h"
#include "core/base/record.h"
#include "core/graph/row_list.h"

namespace tfcurva {

struct SourceOrder {
  explicit SourceOrder(const Record& record)
      : batch_size(record.Count("batch_size")),
        repeat(record.Integer("repeat")),
        shuffle(record.Integer("shuffle")),
        by_weight(record.Integer("by_weight")) {
    CheckBatchLimit(batch_size, "seeds");
  }

  // The positions among `count` items of batch `key.batch()` in epoch `key.epoch()`, one permutation after another.
  // Without `repeat` the last batch is short, and later ones are empty.
  std::vector<uint64_t> Positions(uint64_t count, Key key) const {
    const uint64_t state = Derive(Derive(key.seed, kStream), key.epoch());
    const uint64_t begin = key.batch() * batch_size, end = std::min(begin + batch_size, repeat ? UINT64_MAX : count);
    std::vector<uint64_t> positions;
    for (uint64_t at = begin; at < end && count > 0;) {
      const uint64_t pass = at / count;
      const Permutation permutation(count, Derive(state, pass));
      for (; at < std::min(end, (pass + 1) * count); ++at) {
        positions.push_back(shuffle ? permutation.Forward(at % count) : at % count);
      }
    }
    return positions;
  }

  // For draws by weight.
  static uint64_t RandomState(Key key) { return Derive(key.State(), kStream); }

  // Keeps these streams apart from the sampler's, which come from the same key.
  static constexpr uint64_t kStream = 0x736f75726365;
  uint64_t batch_size;
  bool repeat, shuffle, by_weight;
};

}  // namespace tfcurva
