// Each source's best targets, chosen while the scores are still in the registers. Among equal scores, the target that
// was added first wins.
#pragma once
#include <span>
#include <vector>

#include "core/base/ragged.h"
#include "core/base/workers.h"

namespace tfcurva {

class TopScores {
 public:
  // `left_out` has an ascending list for each source, and must outlive this.
  TopScores(Ragged left_out, int64_t k);

  // Scores each of the ascending `targets` by the product of its row and each source's query.
  void AddProducts(const float* queries, const float* rows, int64_t width, std::span<const int64_t> targets,
                   const Workers& workers);
  // `scores` is [sources, targets].
  void AddScores(const float* scores, std::span<const int64_t> targets);
  // Fills [sources, k], best first. A short list ends in scores of minus infinity.
  void Write(float* scores, int64_t* targets);

 private:
  struct Entry {
    float score;
    int64_t target;
    bool operator<(const Entry& other) const {
      return score != other.score ? score > other.score : target < other.target;
    }
  };

  [[gnu::noinline]] void Offer(int64_t source, const float* scores, std::span<const int64_t> targets);

  const Ragged left_out_;
  const int64_t k_;
  std::vector<float> thresholds_;  // What a source's next entry must pass.
  std::vector<Entry> entries_;     // A heap of up to k for each source, whose worst is on top.
  std::vector<int64_t> counts_;
};

}  // namespace tfcurva
