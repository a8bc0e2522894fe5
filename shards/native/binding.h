// What the binding files of all three extensions share. Only they know of Python.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "shards/native/name_table.h"

namespace shardtune {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

// Lets other Python threads run during `work`, which must touch no Python object.
template <class Work>
auto without_gil(Work work) {
  py::gil_scoped_release released;
  return work();
}

template <class T>
Span<T> view(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

template <class T>
Array<T> to_array(const std::vector<T>& items) {
  Array<T> array(items.size());
  std::copy(items.begin(), items.end(), array.mutable_data());
  return array;
}

// Tables of records cross to Python, and from there to disk, as plain bytes.
template <class Record>
Array<uint8_t> to_raw(Span<Record> records) {
  static_assert(std::is_trivially_copyable_v<Record>, "a stored record must be plain bytes");
  Array<uint8_t> raw(records.size() * sizeof(Record));
  std::copy_n(reinterpret_cast<const uint8_t*>(records.begin()), raw.size(), raw.mutable_data());
  return raw;
}

inline py::tuple to_pair(LineCount lines) { return py::make_tuple(lines.count, lines.first); }

inline py::bytes to_bytes(Text text) { return {text.data(), text.size()}; }

// Makes a BadInput arrive in Python as an InputError. Each extension calls this once.
inline void translate_bad_input() {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const BadInput& error) {
      py::set_error(py::module_::import("shards.errors").attr("InputError"),
                    to_bytes(error.what()).attr("decode")("utf-8", "replace"));
    }
  });
}

}  // namespace shardtune
