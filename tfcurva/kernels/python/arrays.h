// Between the core and NumPy. Results adopt the core's memory, and the GIL is released while it works.
#pragma once
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <future>
#include <thread>

#include "core/base/cancellation.h"
#include "core/sampling/batch.h"

namespace tfcurva {

namespace py = pybind11;

template <class T>
using Input = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> Span(const Input<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

template <class Body>
auto WithoutGil(Body body) {
  py::gil_scoped_release release;
  return body();
}

// For a job that may take long: it runs on a thread of its own, so that this one can answer Ctrl-C.
template <class Body>
auto Interruptibly(Body body) {
  constexpr std::chrono::milliseconds kPoll(100);
  std::packaged_task task([&](std::stop_token stop) {
    const CancellationScope scope(stop);
    return body();
  });
  auto result = task.get_future();
  const std::jthread thread(std::move(task));
  while (WithoutGil([&] { return result.wait_for(kPoll); }) != std::future_status::ready) {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
  return result.get();
}

inline py::array ToNumpy(const Array& array) {
  py::capsule owner(new std::shared_ptr<char>(array.data),
                    [](void* data) { delete static_cast<std::shared_ptr<char>*>(data); });
  return {py::dtype(NameOf(array.spec.dtype)), array.spec.shape, array.data.get(), owner};
}

inline Input<int64_t> ToNumpy(const std::vector<int64_t>& values) {
  return Input<int64_t>(values.size(), values.data());
}

template <class T>
py::array Adopted(std::vector<T> values, std::vector<size_t> shape) {
  auto* const held = new std::vector<T>(std::move(values));
  const py::capsule owner(held, [](void* data) { delete static_cast<std::vector<T>*>(data); });
  return py::array_t<T>(shape, held->data(), owner);
}

inline Seeds ToSeeds(const Input<int64_t>& ids, uint64_t seed, uint64_t counter) {
  return {{ids.data(), ids.data() + ids.size()}, {ids.size()}, {seed, counter}};
}

void DefineBatches(py::module_& module);
void DefineCurvature(py::module_& module);
void DefineLists(py::module_& module);
void DefinePacking(py::module_& module);
void DefineSummaries(py::module_& module);
void DefineTables(py::module_& module);

}  // namespace tfcurva
