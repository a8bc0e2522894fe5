#include "pipeline/candidates/native/edits.h"
#include "pipeline/native/bindings.h"

namespace shardtune {
namespace {

using EditTuple = std::tuple<Array<int32_t>, Array<int32_t>, Array<int32_t>, Array<float>, Array<uint16_t>>;

Edits edits_of(const EditTuple& arrays) {
  return std::apply([](const auto&... each) { return Edits{view(each)...}; }, arrays);
}

}  // namespace

void bind_candidates(py::module_& module) {
  module.def("to_edits", [](Array<int32_t> ids, Array<double> values, Array<int64_t> starts) {
    auto e = without_gil([&] { return to_edits({view(ids), view(values), view(starts)}); });
    return EditTuple(to_array(e.parents), to_array(e.sizes), to_array(e.ids), to_array(e.values), to_array(e.uses));
  });
  module.def("from_edits", [](EditTuple edits) {
    auto rows = without_gil([&] { return from_edits(edits_of(edits)); });
    return py::make_tuple(to_array(rows.ids), to_array(rows.values), to_array(rows.row_starts));
  });
  module.def("edit_scores", [](EditTuple edits, Array<double> weights) {
    return to_array(without_gil([&] { return edit_scores(edits_of(edits), view(weights)); }));
  });
  module.def(
      "add_edits",
      [](EditTuple edits, Array<double> factors, double grain, py::array_t<double, py::array::c_style> sums) {
        double* data = sums.mutable_data();
        without_gil([&] { add_edits(edits_of(edits), view(factors), grain, data, sums.size()); });
      },
      py::arg("edits"), py::arg("factors"), py::arg("grain"), py::arg("sums").noconvert());
}

}  // namespace shardtune
