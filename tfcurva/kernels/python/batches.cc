// Batches for NumPy: one at a time, or as a stream that is made ahead on either plan.
#include "core/pipeline/batch_stream.h"
#include "python/arrays.h"

namespace tfcurva {
namespace {

py::dict ByName(const Batch& batch) {
  py::dict arrays;
  for (const Array& array : batch) arrays[py::str(array.spec.name)] = ToNumpy(array);
  return arrays;
}

py::dict SampleBatch(const BatchMaker& maker, const Input<int64_t>& ids, uint64_t seed, uint64_t counter) {
  const Seeds seeds = ToSeeds(ids, seed, counter);
  return ByName(WithoutGil([&] { return maker.Make(seeds, BufferPool()); }));
}

// Each output's type and shape, by name.
py::dict DescribeOutputs(const BatchMaker& maker) {
  py::dict outputs;
  for (const OutputSpec& output : maker.spec().Outputs({-1})) {
    outputs[py::str(output.name)] = py::make_tuple(NameOf(output.dtype), output.shape);
  }
  return outputs;
}

void PushSeeds(BatchStream& stream, const Input<int64_t>& ids, uint64_t seed, uint64_t counter) {
  const Seeds seeds = ToSeeds(ids, seed, counter);
  WithoutGil([&] { stream.Push(seeds); });
}

// Plans for a batch like this one, so that it need not plan again when one comes.
void Expect(Planner& planner, const Input<int64_t>& ids) {
  const Seeds seeds = ToSeeds(ids, 0, 0);
  WithoutGil([&] { planner.Expect(seeds); });
}

py::dict PopBatch(BatchStream& stream) {
  if (stream.Empty()) throw py::index_error("The stream has no batch left.");
  const auto check_signals = [] {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    return false;
  };
  return ByName(WithoutGil([&] { return stream.Pop(check_signals); }));
}

}  // namespace

void DefineBatches(py::module_& module) {
  py::class_<BatchMaker>(module, "BatchMaker")
      .def(py::init<std::shared_ptr<Graph>, const std::string&>())
      .def("sample", SampleBatch)
      .def("outputs", DescribeOutputs);
  py::class_<Planner, std::shared_ptr<Planner>>(module, "Planner")
      .def(py::init<const std::string&, const std::string&, const std::string&>())
      .def("expect", Expect);
  py::class_<BatchStream>(module, "BatchStream")
      .def(py::init<std::shared_ptr<Planner>>())
      .def("has_room", &BatchStream::HasRoom)
      .def("is_empty", &BatchStream::Empty)
      .def("push", PushSeeds)
      .def("close", &BatchStream::Close, py::call_guard<py::gil_scoped_release>())
      .def("pop", PopBatch);
  py::class_<SeedSource>(module, "SeedSource")
      .def(py::init([](const Graph& graph, const std::string& description) {
             return std::make_unique<SeedSource>(graph, Record::Parse(description).at(0));
           }),
           py::keep_alive<1, 2>())
      .def("count", &SeedSource::count)
      .def("ids", [](const SeedSource& source, uint64_t seed, uint64_t counter) {
        return ToNumpy(WithoutGil([&] { return source.Ids({seed, counter}); }));
      });
  module.def("key_counter", [](uint64_t epoch, uint64_t batch) { return Key::At(0, epoch, batch).counter; });
}

}  // namespace tfcurva
