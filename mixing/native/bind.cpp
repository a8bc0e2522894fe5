#include "mixing/native/weight_text.h"
#include "shards/native/binding.h"

using namespace shardtune;

PYBIND11_MODULE(_native, module) {
  translate_bad_input();
  py::class_<NameTable>(module, "NameTable")
      .def(py::init<>())
      .def("__len__", &NameTable::size)
      .def("copy", [](const NameTable& table) { return table; })
      .def("find", &NameTable::find)
      .def("add",
           [](NameTable& table, Text names) { return to_array(without_gil([&] { return table.add_packed(names); })); })
      .def("packed", [](const NameTable& table) { return to_bytes(table.packed()); })
      .def("pack", [](const NameTable& table, Array<int32_t> ids) { return to_bytes(table.pack(view(ids))); })
      .def("sorted", [](const NameTable& table, Array<int32_t> ids) {
        return to_array(without_gil([&] { return table.sorted(view(ids)); }));
      });
  module.def("parse_weights", [](Text text, std::string file, int64_t line) {
    WeightLines out = without_gil([&] { return parse_weights({text, file, line}); });
    return py::make_tuple(to_bytes(out.names), to_array(out.values));
  });
  module.def("format_weights", [](Text names, Array<double> values, char separator) {
    return to_bytes(without_gil([&] { return format_weights(names, view(values), separator); }));
  });
}
