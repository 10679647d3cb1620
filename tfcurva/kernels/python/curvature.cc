// Curvature and rewiring for NumPy. An undirected edge travels as `low << 32 | high`.
#include "core/base/error.h"
#include "core/curvature/degree_cap.h"
#include "core/curvature/flow.h"
#include "python/arrays.h"

namespace tfcurva {
namespace {

std::unique_ptr<Flow> NewFlow(uint32_t num_vertices, const Input<uint64_t>& pairs, int threads) {
  // A helper that starts late touches nothing of its caller's, so none has to be joined.
  const Workers workers(threads, [](std::function<void()> work) { std::thread(std::move(work)).detach(); });
  return Interruptibly(
      [&, all = Span(pairs)] { return std::make_unique<Flow>(SimpleGraph(num_vertices, all), workers); });
}

// Calls `value(edge)` on the edges that are present, by number.
template <class T>
Input<T> OverEdges(const SimpleGraph& graph, auto value) {
  size_t count = 0;
  for (uint32_t edge = 0; edge < graph.num_numbers(); ++edge) count += graph.Has(edge);
  Input<T> values(count);
  Interruptibly([&, out = values.mutable_data()]() mutable {
    for (uint32_t edge = 0; edge < graph.num_numbers(); ++edge) {
      CheckCancelled();
      if (graph.Has(edge)) *out++ = value(edge);
    }
  });
  return values;
}

void Toggle(Flow& flow, uint32_t a, uint32_t b) {
  if (a == b || std::max(a, b) >= flow.graph().num_vertices())
    Fail(Fault::kArgument, "No edge can join ", a, " and ", b, ".");
  const uint32_t edge = flow.graph().Find(a, b);
  edge == SimpleGraph::kNoEdge ? void(flow.Add(Pair::Of(a, b))) : flow.Remove(edge);
}

}  // namespace

void DefineCurvature(py::module_& module) {
  py::class_<Flow>(module, "Flow")
      .def(py::init(&NewFlow))
      .def("pairs",
           [](const Flow& flow) {
             return OverEdges<uint64_t>(flow.graph(), [&](uint32_t edge) { return flow.graph().ends(edge).Packed(); });
           })
      .def("curvature",
           [](Flow& flow) {
             return OverEdges<double>(flow.graph(), [&](uint32_t edge) { return flow.CurvatureOf(edge); });
           })
      .def("degrees",
           [](const Flow& flow) {
             Input<uint32_t> degrees(flow.graph().num_vertices());
             for (uint32_t v = 0; v < flow.graph().num_vertices(); ++v)
               degrees.mutable_data()[v] = flow.graph().degree(v);
             return degrees;
           })
      .def("toggle", Toggle)
      .def("recount_if_cheaper", [](Flow& flow) { Interruptibly([&] { flow.RecountIfCheaper(); }); })
      .def("run",
           [](Flow& flow, uint64_t loops, uint64_t batch, double tau, std::optional<double> bound, uint64_t seed) {
             return Interruptibly([&] { return flow.Run({loops, std::max<uint64_t>(batch, 1), tau, bound, seed}); });
           })
      .def("cap", [](Flow& flow, uint32_t max_degree, uint32_t first_added, uint64_t seed) {
        Interruptibly([&] { flow.RemoveAll(EdgesOverCap(flow.graph(), max_degree, first_added, seed)); });
      });
}

}  // namespace tfcurva
