// Runs the core from several threads, and then the fuzz target on seeded inputs: stress FUZZ_INPUTS
#include <future>
#include <numeric>

#include "core/base/random.h"
#include "core/curvature/flow.h"
#include "core/scatter/reduce.h"
#include "exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace tfcurva {
namespace {

void Require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "Failed: %s\n", what);
  abort();
}

Workers Threads(int count) {
  return Workers(count, [](std::function<void()> work) { std::thread(std::move(work)).detach(); });
}

void ReadTogether(const std::string& store) {
  std::vector<std::future<uint64_t>> hashes;
  for (const uint64_t memory : {100'000, 8'000'000}) {
    for (const char* reader : {"auto", "pread"}) {
      for (const char* plan : {"direct", "sweep"}) {  // The two share a graph.
        hashes.push_back(std::async(std::launch::async, [=] {
          int errors = 0;
          const uint64_t hash =
              Exercise(Describe(ReadFile(store + "/description"), store, memory, reader), plan, store, errors);
          Require(errors == 0, "an intact store gives no error (SHOW_ERRORS=1 prints them)");
          return hash;
        }));
      }
    }
  }
  const uint64_t first = hashes[0].get();
  for (size_t i = 1; i < hashes.size(); ++i) Require(hashes[i].get() == first, "budgets, readers and plans agree");
}

std::vector<float> Reduced(Reduction reduction, SegmentForm form, int64_t width, int threads) {
  constexpr int64_t kPositions = 40'000, kSegments = 501;
  RandomStream random(0);
  std::vector<float> src(kPositions * width), out(kSegments * width);
  std::vector<int32_t> index(kPositions), arg(out.size()), counts(kSegments);
  for (float& value : src) value = random.Unit();
  for (int32_t& segment : index) segment = random.Next() % kSegments;
  if (form == SegmentForm::kSorted) std::ranges::sort(index);
  Reduce({reduction,
          DType::kFloat32,
          kPositions,
          kSegments,
          width,
          src.data(),
          {},
          nullptr,
          form,
          index.data(),
          out.data(),
          arg.data(),
          counts.data()},
         Threads(threads));
  return out;
}

std::vector<double> Rewired(int threads) {
  constexpr uint32_t kVertices = 400;
  RandomStream random(1);
  std::vector<uint64_t> pairs;
  for (uint32_t v = 1; v < kVertices; ++v) {
    for (int edge = 0; edge < 3; ++edge) pairs.push_back(Pair::Of(v, random.Next() % v).Packed());
  }
  std::ranges::sort(pairs);
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  Flow flow(SimpleGraph(kVertices, pairs), Threads(threads));
  flow.Run({60, 10, 20, 0.1, 2});
  std::vector<double> values;
  for (uint32_t edge = 0; edge < flow.graph().num_numbers(); ++edge) {
    if (flow.graph().Has(edge)) values.push_back(flow.CurvatureOf(edge));
  }
  return values;
}

}  // namespace
}  // namespace tfcurva

int main(int, char** arguments) {
  using namespace tfcurva;
  ReadTogether(getenv("FUZZ_STORE"));
  for (const Reduction reduction : {Reduction::kMean, Reduction::kMax}) {
    for (const SegmentForm form : {SegmentForm::kIndex, SegmentForm::kSorted}) {
      for (const int64_t width : {1, 11}) {
        Require(Reduced(reduction, form, width, 1) == Reduced(reduction, form, width, 3),
                "threads change no reduction");
      }
    }
  }
  Require(Rewired(1) == Rewired(3), "threads change no rewiring");
  for (int input = 0; input < atoi(arguments[1]); ++input) {
    RandomStream random(input);
    std::vector<uint8_t> data(1 + 4 * (1 + input % 6));
    for (uint8_t& byte : data) byte = random.Next();
    LLVMFuzzerTestOneInput(data.data(), data.size());
  }
}
