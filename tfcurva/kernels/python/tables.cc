// Embedding tables for NumPy, and their snapshots.
#include "core/base/error.h"
#include "core/tables/row_table.h"
#include "python/arrays.h"

namespace tfcurva {
namespace {

Input<float> ReadRows(RowTable& table, const Input<int64_t>& rows) {
  Input<float> values({rows.size(), static_cast<py::ssize_t>(table.width())});
  WithoutGil([&, out = values.mutable_data()] { table.Read(Span(rows), out); });
  return values;
}

void WriteRows(RowTable& table, const Input<int64_t>& rows, const Input<float>& values) {
  if (static_cast<uint64_t>(values.size()) != rows.size() * table.width()) {
    Fail(Fault::kArgument, "There must be ", table.width(), " values for each row.");
  }
  WithoutGil([&] { table.Write(Span(rows), values.data()); });
}

}  // namespace

void DefineTables(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> without_gil;
  py::class_<TableShape>(module, "TableShape")
      .def(py::init<uint64_t, uint64_t, uint64_t, double>())
      .def("bytes_to_hold", RowTable::BytesToHold);
  py::class_<Snapshot>(module, "Snapshot").def(py::init(&Snapshot::Open)).def("save", &Snapshot::Save, without_gil);
  py::class_<RowTable, std::shared_ptr<RowTable>>(module, "RowTable")
      .def(py::init(&RowTable::Create))
      .def("read", ReadRows)
      .def("write", WriteRows)
      .def("snapshot", &RowTable::TakeSnapshot, without_gil)
      .def("restore", &RowTable::Restore, without_gil)
      .def("counters", [](const RowTable& table) {
        const Stats& stats = table.stats();
        return std::map<std::string, uint64_t>{
            {"bytes_read", stats.bytes_read}, {"bytes_written", stats.bytes_written}, {"reads", stats.reads}};
      });
}

}  // namespace tfcurva
