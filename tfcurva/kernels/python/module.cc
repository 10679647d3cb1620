// The core for NumPy: open graphs, and the arithmetic that the writers need.
#include "core/base/error.h"
#include "core/graph/vertex_ids.h"
#include "python/arrays.h"

#define TFCURVA_QUOTE(text) #text
#define TFCURVA_STRING(macro) TFCURVA_QUOTE(macro)

namespace tfcurva {
namespace {

// From here on, a thread costs nothing beside the reads, and those may take long enough to want Ctrl-C.
constexpr py::ssize_t kLongCallRows = 1 << 16;

py::array ReadFeature(const Graph& graph, const Input<int64_t>& ids, const std::string& name, uint64_t width,
                      bool integers) {
  const ReadSpec field = FieldRead(name, width, integers ? DType::kInt64 : DType::kFloat32);
  const OutputSpec spec{name, field.dtype, {ids.size(), static_cast<int64_t>(width)}};
  const auto read = [&, wanted = Span(ids)] {
    const FeatureReader reader(graph, field);
    const std::vector<Vertex> vertices = FindVertices(graph, wanted);
    const Array array = Array::Allocate(spec, BufferPool());
    reader.Read(vertices, array.data.get());
    return array;
  };
  return ToNumpy(ids.size() < kLongCallRows ? WithoutGil(read) : Interruptibly(read));
}

// The distinct vertices of a uniform sample over all relations.
Input<int64_t> SampleIds(const Graph& graph, const Input<int64_t>& ids, const std::vector<int64_t>& fanouts,
                         uint64_t seed) {
  BatchSpec spec;
  for (const int64_t fanout : fanouts) {
    spec.hops.push_back({Rule::kUniform, {{{}, fanout < 0 ? kAllNeighbors : fanout}}});
  }
  const Seeds seeds = ToSeeds(ids, seed, 0);
  return ToNumpy(WithoutGil([&] { return IdsOf(graph, Sampler(graph, spec).RunOne(seeds).vertices); }));
}

std::map<std::string, uint64_t> Counters(const Graph& graph) {
  const Stats& stats = graph.stats();
  return {{"bytes_read", stats.bytes_read},
          {"reads", stats.reads},
          {"bytes_written", stats.bytes_written},
          {"windows", stats.windows},
          {"feature_rows", stats.feature_rows},
          {"feature_rows_cached", stats.feature_rows_cached},
          {"wait_nanoseconds", stats.wait_nanoseconds},
          {"window_nanoseconds", stats.window_nanoseconds},
          {"sampling_cpu_nanoseconds", stats.sampling_cpu_nanoseconds},
          {"dealing_cpu_nanoseconds", stats.dealing_cpu_nanoseconds},
          {"assembly_cpu_nanoseconds", stats.assembly_cpu_nanoseconds},
          {"pinned_bytes", graph.cache().PinnedBytes()}};
}

std::map<std::string, int> Descriptors(const Graph& graph) {
  std::map<std::string, int> descriptors;
  for (const auto& [name, file] : graph.files()) descriptors[name] = file->descriptor();
  return descriptors;
}

// Takes `bytes` from the graph's pinned rows, for as long as Python holds the result.
py::capsule Reserve(const std::shared_ptr<Graph>& graph, uint64_t bytes) {
  struct Held {
    std::shared_ptr<Graph> graph;
    std::shared_ptr<void> reservation;
  };
  return py::capsule(new Held{graph, graph->cache().Reserve(bytes)},
                     [](void* held) { delete static_cast<Held*>(held); });
}

Input<int64_t> Permute(const Input<int64_t>& values, uint64_t size, uint64_t seed, bool backward) {
  const Permutation permutation(size, seed);
  Input<int64_t> result(values.size());
  std::ranges::transform(Span(values), result.mutable_data(), [&](uint64_t value) {
    if (value >= size) Fail(Fault::kArgument, "Cannot permute ", value, " among ", size, " values.");
    return backward ? permutation.Backward(value) : permutation.Forward(value);
  });
  return result;
}

// A running sum that starts again where `groups` changes. NumPy could only subtract, which loses small weights.
Input<double> CumulateGroups(const Input<float>& weights, const Input<int64_t>& groups, int64_t group, double sum) {
  if (weights.size() != groups.size()) Fail(Fault::kArgument, "There must be one group per weight.");
  Input<double> sums(weights.size());
  std::ranges::transform(Span(weights), Span(groups), sums.mutable_data(), [&](float weight, int64_t next) {
    if (std::exchange(group, next) != next) sum = 0;
    return sum += weight;
  });
  return sums;
}

void TranslateError(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const py::module_ errors = py::module_::import("tfcurva.errors");
    const py::object type = error.fault() == Fault::kIo      ? py::reinterpret_borrow<py::object>(PyExc_OSError)
                            : error.fault() == Fault::kStore ? py::object(errors.attr("StoreError"))
                                                             : py::object(errors.attr("InputError"));
    py::set_error(type, py::reinterpret_steal<py::object>(PyUnicode_DecodeFSDefault(error.what())));
  }
}

}  // namespace

PYBIND11_MODULE(_engine, module) {
  py::register_local_exception_translator(TranslateError);
  module.attr("TENSORFLOW_VERSION") = TFCURVA_STRING(TFCURVA_TENSORFLOW_VERSION);
  module.attr("MAX_ROWS") = kMaxRows - 1;
  module.attr("VECTOR_BITS") = VectorBits();

  py::class_<Graph, std::shared_ptr<Graph>>(module, "Graph")
      .def(py::init(&Graph::Open))
      .def("reader", &Graph::Reader, py::call_guard<py::gil_scoped_release>())
      .def("counters", Counters)
      .def("descriptors", Descriptors)
      .def("reserve", Reserve)
      .def("sample_ids", SampleIds)
      .def("read_feature", ReadFeature);
  DefineBatches(module);
  DefineCurvature(module);
  DefineLists(module);
  DefinePacking(module);
  DefineSummaries(module);
  DefineTables(module);
  module.def("permute", Permute);
  module.def("cumulate_groups", CumulateGroups);
}

}  // namespace tfcurva
