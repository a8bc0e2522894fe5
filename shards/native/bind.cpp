#include "shards/native/binding.h"
#include "shards/native/bitext.h"

using namespace shardtune;

PYBIND11_MODULE(_native, module) {
  translate_bad_input();
  module.def("gather", [](int descriptor, Array<int64_t> offsets, Array<int32_t> sizes) {
    return to_bytes(without_gil([&] { return gather(descriptor, view(offsets), view(sizes)); }));
  });
  py::class_<BitextCleaner>(module, "BitextCleaner")
      .def(py::init<size_t, bool>())
      .def_readonly("lines_read", &BitextCleaner::lines_read)
      .def_readonly("lines_used", &BitextCleaner::lines_used)
      .def("skipped",
           [](const BitextCleaner& cleaner) {
             return py::make_tuple(to_pair(cleaner.blank), to_pair(cleaner.empty_side), to_pair(cleaner.too_long));
           })
      .def("tab_columns",
           [](const BitextCleaner& cleaner) {
             py::dict by_columns;
             for (auto [columns, lines] : cleaner.tab_columns) by_columns[py::int_(columns)] = to_pair(lines);
             return by_columns;
           })
      .def(
          "clean",
          [](BitextCleaner& cleaner, Text text, std::string file, int64_t line, bool joined) {
            CleanLines out = without_gil([&] { return cleaner.clean({text, file, line}, joined); });
            return py::make_tuple(to_bytes(out.text), to_array(out.ids), to_array(out.sizes), to_array(out.lengths));
          },
          py::arg("text"), py::arg("file"), py::arg("line"), py::arg("joined") = false);
}
