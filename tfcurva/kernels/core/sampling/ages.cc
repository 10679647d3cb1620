#include "core/sampling/ages.h"

#include <cmath>

namespace tfcurva {
namespace {

constexpr int64_t kNoAge = -1;
constexpr double kMicrosecondsPerDay = 86'400e6;

// Only a seed can be later than its own time, and is then of age 0.
int64_t AgeAt(Time now, Time then) {
  if (then == kNoTime) return kNoAge;
  return std::clamp<__int128>(static_cast<__int128>(now) - then, 0, INT64_MAX);
}

void AgeDate(Time now, float* date) {
  const double today = now / kMicrosecondsPerDay;
  const bool is_missing = std::all_of(date, date + kDateWidth, [](float value) { return value == 0; });
  // The stored days are rounded, so the true date may be as late as the next float.
  if (is_missing || std::nextafter(date[0], INFINITY) > today) {
    std::fill_n(date, kDateWidth, 0);
  } else {
    date[0] = today - date[0];
  }
}

// By row, as far as the sample has them.
std::vector<float> DegreesByRow(const EdgeType& timeline, const Sample& sample) {
  const std::vector<float>& counted = sample.degrees[timeline.number];
  std::vector<float> degrees(sample.vertices.size());
  for (size_t row = 0, next = 0; next < counted.size(); ++row) {
    if (timeline.MayLeave(sample.vertices[row])) degrees[row] = counted[next++];
  }
  return degrees;
}

}  // namespace

void HideLate(const Graph& graph, const ReadSpec& read, const Sample& sample, const Time* own_times, char* out) {
  const std::vector<int32_t> rows = RowsOfItems(graph, sample, read.items);
  const uint64_t width = read.Width();
  for (size_t item = 0; item < rows.size(); ++item) {
    const Time now = sample.times[rows[item]], own = own_times ? own_times[item] : kNoTime;
    const __int128 age = own == kNoTime ? 0 : static_cast<__int128>(now) - own;
    for (const LateSpec& late : read.late) {
      if (age >= late.delay && now > late.after) continue;
      const uint64_t place = item * width + late.start;
      if (read.dtype == DType::kInt64) {
        std::fill_n(reinterpret_cast<int64_t*>(out) + place, late.width, INT64_MIN);
      } else {
        std::fill_n(reinterpret_cast<float*>(out) + place, late.width, late.fill);
      }
    }
  }
}

void BringToSeedTimes(const Graph& graph, const ReadSpec& read, const Sample& sample, char* out) {
  const bool holds_ages = read.HoldsAges();
  const bool holds_degrees = std::ranges::count(read.parts, PartSpec::Kind::kDegree, &PartSpec::kind) > 0;
  if (!holds_ages && !holds_degrees && read.dates.empty()) return;
  const std::vector<int32_t> rows = RowsOfItems(graph, sample, read.items);
  if (holds_ages) {
    int64_t* const times = reinterpret_cast<int64_t*>(out);
    for (size_t item = 0; item < rows.size(); ++item) times[item] = AgeAt(sample.times[rows[item]], times[item]);
    return;
  }

  float* const values = reinterpret_cast<float*>(out);
  const uint64_t width = read.Width();
  for (const int64_t place : read.dates) {
    for (size_t item = 0; item < rows.size(); ++item) AgeDate(sample.times[rows[item]], values + item * width + place);
  }
  uint64_t place = 0;
  for (const PartSpec& part : read.parts) {
    if (part.kind == PartSpec::Kind::kDegree) {
      const EdgeType& type = *graph.SelectEdgeTypes({&part.relation, 1}, /*by_time=*/true)[0];
      if (type.times) {
        const std::vector<float> degrees = DegreesByRow(type, sample);
        for (size_t item = 0; item < rows.size(); ++item) values[item * width + place] = degrees[rows[item]];
      }
    }
    place += part.width;
  }
}

}  // namespace tfcurva
