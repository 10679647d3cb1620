#include "core/sampling/vertex_source.h"

#include <cmath>

#include "core/base/error.h"
#include "core/graph/search.h"

namespace tfcurva {
namespace {

// Keeps these streams apart from the sampler's, which come from the same key.
constexpr uint64_t kSourceStream = 0x736f75726365;

}  // namespace

VertexSource::VertexSource(std::shared_ptr<Graph> graph, const std::string& description) : graph_(std::move(graph)) {
  const Record record = Record::Parse(description).at(0);
  batch_size_ = record.Count("batch_size");
  repeat_ = record.Integer("repeat");
  shuffle_ = record.Integer("shuffle");
  by_weight_ = record.Integer("by_weight") && !record.Has("split");
  CheckBatchLimit(batch_size_, "seeds");
  double total_weight = 0;
  for (const VertexType* type : graph_->SelectVertexTypes(record.Integers("vertex_type"))) {
    Pool pool{type, type->ids, count_, type->count, static_cast<double>(type->count)};
    if (record.Has("split")) {
      const auto split = type->splits.find(record.Text("split"));
      if (split == type->splits.end()) continue;
      pool.ids = split->second;
      pool.count = split->second->rows();
    } else if (by_weight_ && type->cumulative_weights && type->count > 0) {
      pool.total_weight = type->cumulative_weights->Gather<double>(std::vector{type->count - 1})[0];
    }
    count_ += pool.count;
    total_weight += pool.total_weight;
    if (pool.count > 0) pools_.push_back(pool);
  }
  by_weight_ &= total_weight > 0;
  if (by_weight_) std::erase_if(pools_, [](const Pool& pool) { return pool.total_weight <= 0; });
  if (repeat_ && count_ == 0) Fail(Fault::kArgument, graph_->path(), " has no vertex of the chosen types and split.");
}

std::vector<int64_t> VertexSource::Ids(Key key) const {
  const std::vector<uint64_t> positions = by_weight_ ? WeightedPositions(key) : ShuffledPositions(key);
  std::vector<int64_t> ids(positions.size());
  for (const Pool& pool : pools_) {
    RowList rows;
    for (size_t slot = 0; slot < positions.size(); ++slot) {
      const uint64_t row = positions[slot] - pool.start;
      if (row >= pool.count) continue;
      if (pool.ids) {
        rows.Add(row, slot);
      } else {
        ids[slot] = pool.type->first_id + row;
      }
    }
    if (pool.ids) {
      pool.ids->Visit({&rows, 1}, [&](size_t, size_t i, const char* id) { ids[rows.slot(i)] = Load<int64_t>(id); });
    }
  }
  return ids;
}

std::vector<uint64_t> VertexSource::ShuffledPositions(Key key) const {
  const uint64_t state = Derive(Derive(key.seed, kSourceStream), key.epoch());
  const uint64_t begin = key.batch() * batch_size_, end = std::min(begin + batch_size_, repeat_ ? UINT64_MAX : count_);
  std::vector<uint64_t> positions;
  for (uint64_t at = begin; at < end;) {
    const uint64_t pass = at / count_;
    const Permutation permutation(count_, Derive(state, pass));
    for (; at < std::min(end, (pass + 1) * count_); ++at) {
      positions.push_back(shuffle_ ? permutation.Forward(at % count_) : at % count_);
    }
  }
  return positions;
}

std::vector<uint64_t> VertexSource::WeightedPositions(Key key) const {
  double total = 0;
  for (const Pool& pool : pools_) total += pool.total_weight;
  RandomStream random(Derive(key.State(), kSourceStream));
  std::vector<uint64_t> positions(batch_size_);
  std::vector<std::vector<Search<double>>> searches(pools_.size());
  std::vector<std::vector<size_t>> slots(pools_.size());
  for (size_t slot = 0; slot < batch_size_; ++slot) {
    double target = random.Unit() * total;
    size_t index = 0;
    while (index + 1 < pools_.size() && target >= pools_[index].total_weight) target -= pools_[index++].total_weight;
    const Pool& pool = pools_[index];
    target = std::min(target, std::nextafter(pool.total_weight, 0.0));
    if (pool.type->cumulative_weights) {
      searches[index].push_back({0, pool.count - 1, target});
      slots[index].push_back(slot);
    } else {
      positions[slot] = pool.start + static_cast<uint64_t>(target);
    }
  }
  for (size_t index = 0; index < pools_.size(); ++index) {
    if (!searches[index].empty()) UpperBounds<double>(*pools_[index].type->cumulative_weights, searches[index]);
    for (size_t i = 0; i < slots[index].size(); ++i)
      positions[slots[index][i]] = pools_[index].start + searches[index][i].low;
  }
  return positions;
}

}  // namespace tfcurva
