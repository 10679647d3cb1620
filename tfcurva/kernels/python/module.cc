// The core for NumPy: open graphs, batches, and the arithmetic that the writers need.
#include "core/base/error.h"
#include "core/graph/vertex_ids.h"
#include "core/queries/pooling.h"
#include "core/sampling/vertex_source.h"
#include "python/arrays.h"

#define TFCURVA_QUOTE(text) #text
#define TFCURVA_STRING(macro) TFCURVA_QUOTE(macro)

namespace tfcurva {
namespace {

// From here on, a thread costs nothing beside the reads, and those may take long enough to want Ctrl-C.
constexpr py::ssize_t kLongCallRows = 1 << 16;

py::dict SampleBatch(const BatchMaker& maker, const Input<int64_t>& ids, uint64_t seed, uint64_t counter) {
  const Seeds seeds{{ids.data(), ids.data() + ids.size()}, {ids.size()}, {seed, counter}};
  py::dict arrays;
  for (const Array& array : WithoutGil([&] { return maker.Make(seeds, BufferPool()); })) {
    arrays[py::str(array.spec.name)] = ToNumpy(array);
  }
  return arrays;
}

py::array ReadFeature(const Graph& graph, const Input<int64_t>& ids, const std::string& name, uint64_t width,
                      bool integers) {
  const FeatureRequest request{integers ? "sparse" : "dense", {{name, width}}};
  const OutputSpec spec{name, request.dtype(), {ids.size(), static_cast<int64_t>(width)}};
  const auto read = [&, wanted = Span(ids)] {
    const FeatureReader reader(graph, request);
    const std::vector<Vertex> vertices = FindVertices(graph, wanted);
    const Array array = Array::Allocate(spec, BufferPool());
    reader.Read(vertices, array.data.get());
    return array;
  };
  return ToNumpy(ids.size() < kLongCallRows ? WithoutGil(read) : Interruptibly(read));
}

// `column` describes a file in `directory` with a row for each vertex. Returns the pooled rows and the degrees.
py::tuple Pool(const Graph& graph, const std::string& directory, const std::string& column, Vertex first, int64_t count,
               bool take_max, uint64_t edges_at_once) {
  const Column rows(directory, Record::Parse(column).at(0), graph.scratch_ring());
  const Array pooled =
      Array::Allocate({"", DType::kFloat32, {count, static_cast<int64_t>(rows.width())}}, BufferPool());
  Input<int64_t> degrees(count);
  const PoolingJob job{rows,
                       first,
                       static_cast<uint64_t>(count),
                       take_max,
                       edges_at_once,
                       reinterpret_cast<float*>(pooled.data.get()),
                       degrees.mutable_data()};
  Interruptibly([&] {
    PoolNeighbors(graph, job);
    ReturnFreeHeap();
  });
  return py::make_tuple(ToNumpy(pooled), degrees);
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
          {"pinned_bytes", graph.cache().PinnedBytes()}};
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

  py::class_<Graph, std::shared_ptr<Graph>>(module, "Graph")
      .def(py::init(&Graph::Open))
      .def("reader", &Graph::Reader, py::call_guard<py::gil_scoped_release>())
      .def("counters", Counters)
      .def("pool", Pool)
      .def("read_feature", ReadFeature);
  py::class_<BatchMaker>(module, "BatchMaker")
      .def(py::init<std::shared_ptr<Graph>, const std::string&>())
      .def("sample", SampleBatch)
      .def("output_types", [](const BatchMaker& maker) {
        std::map<std::string, std::string> types;
        for (const OutputSpec& output : maker.request().Outputs({-1})) types[output.name] = NameOf(output.dtype);
        return types;
      });
  module.def("count_vertices", [](std::shared_ptr<Graph> graph, const std::string& source) {
    return VertexSource(*graph, Record::Parse(source).at(0)).count();
  });
  DefineCurvature(module);
  module.def("permute", Permute);
  module.def("cumulate_groups", CumulateGroups);
}

}  // namespace tfcurva
