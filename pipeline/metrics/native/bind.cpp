#include "pipeline/metrics/native/ranking.h"
#include "pipeline/native/bindings.h"

namespace shardtune {

void bind_metrics(py::module_& module) {
  py::class_<RankingMeasure>(module, "RankingMeasure")
      .def(py::init([](int kind, size_t depth) { return RankingMeasure{RankingMeasure::Kind(kind), depth}; }))
      .def("of_lists",
           [](RankingMeasure measure, Array<double> grades, Array<double> scores, Array<int64_t> starts) {
             return to_array(measure_lists(measure, view(grades), view(scores), view(starts)));
           })
      .def("lambdas",
           [](RankingMeasure measure, Array<double> grades, Array<double> scores, double evenness) {
             Lambdas found = lambdas(measure, view(grades), view(scores), evenness);
             return py::make_tuple(to_array(found.factors), found.pairs);
           })
      .def("along_line", [](RankingMeasure measure, Array<double> grades, Array<double> scores, Array<double> slopes,
                            Array<int64_t> starts, double low, double high) {
        auto line = without_gil([&] {
          return measure_along_line(measure, view(grades), view(scores), view(slopes), view(starts), low, high);
        });
        return py::make_tuple(to_array(line.steps), to_array(line.sums));
      });
}

}  // namespace shardtune
