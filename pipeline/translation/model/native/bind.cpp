#include <pybind11/functional.h>

#include "pipeline/native/bindings.h"
#include "pipeline/translation/model/native/aligner.h"
#include "pipeline/translation/model/native/estimator.h"
#include "pipeline/translation/model/native/extractor.h"
#include "pipeline/translation/model/native/word_classes.h"

namespace shardtune {
namespace {

void bind_bitext(py::module_& module) {
  module.attr("MAX_MODEL_WORDS") = kMaxModelWords;
  py::class_<Side>(module, "Side").def(py::init<>()).def("renamed", &Side::renamed);
  py::class_<JoinedText>(module, "JoinedText")
      .def(py::init<const Side&>())
      .def_readonly("text", &JoinedText::text)
      .def("add", &JoinedText::add, WithoutGil());
  py::class_<NumberedBitext>(module, "NumberedBitext")
      .def(py::init<>())
      .def("__len__", &NumberedBitext::size)
      .def_readonly("source", &NumberedBitext::source)
      .def_readonly("target", &NumberedBitext::target)
      .def_readonly("too_long", &NumberedBitext::too_long)
      .def("add", [](NumberedBitext& bitext, Text lines, Array<int64_t> ids) {
        without_gil([&] { bitext.add(lines, view(ids)); });
      });
  py::class_<Alignment>(module, "Alignment")
      .def(py::init<>())
      .def("extend",
           [](Alignment& alignment, const Alignment& more) {
             for (size_t row = 0; row < more.size(); ++row) {
               alignment.items.insert(alignment.items.end(), more[row].begin(), more[row].end());
               alignment.end_row();
             }
           })
      .def("text", [](const Alignment& alignment, const NumberedBitext& bitext, int64_t input_lines) {
        return to_bytes(write_alignment(bitext, alignment, input_lines));
      });
  py::class_<AlignmentReader>(module, "AlignmentReader")
      .def(py::init<const NumberedBitext&, int64_t>(), py::keep_alive<1, 2>())
      .def(
          "read",
          [](AlignmentReader& reader, Text text, std::string file, int64_t line) { reader.read({text, file, line}); },
          WithoutGil())
      .def("finish", &AlignmentReader::finish);
  py::class_<Aligner>(module, "Aligner")
      .def(py::init([](const Side& source, const Side& target) {
             return without_gil([&] { return std::make_unique<Aligner>(source, target); });
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("expect", &Aligner::expect, py::arg("begin"), py::arg("end"), py::arg("with_jumps"), WithoutGil())
      .def("maximize", &Aligner::maximize, WithoutGil())
      .def("align", &Aligner::align, WithoutGil());
}

void bind_estimator(py::module_& module) {
  py::class_<WordClasses>(module, "WordClasses")
      .def(py::init([](const Side& words, uint32_t classes) {
        return without_gil([&] { return std::make_unique<WordClasses>(words, classes); });
      }))
      .def_readonly("text", &WordClasses::text)
      .def_property_readonly("members", [](const WordClasses& classes) { return to_bytes(classes.members); });
  py::class_<Estimator>(module, "Estimator")
      .def(py::init([](const Side& text, int order) {
             return without_gil([&] { return std::make_unique<Estimator>(text, order); });
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("fixed_orders", [](const Estimator& e) { return e.model().fixed_orders(); })
      .def("write_arpa",
           [](const Estimator& e, py::function write) { e.write_arpa([&](Text text) { write(to_bytes(text)); }); })
      .def("tables", [](py::object self) {
        const Estimator& estimator = self.cast<const Estimator&>();
        const CountTables& tables = estimator.tables();
        return py::dict(py::arg("words") = raw_view(estimator.words().slots(), self),
                        py::arg("layout") = raw_view(Span(tables.layout), self),
                        py::arg("packed") = raw_view(Span(tables.packed), self),
                        py::arg("large") = raw_view(Span(tables.large), self),
                        py::arg("histogram") = raw_view(Span(tables.histogram), self));
      });
}

template <class Record>
void attach(Span<Record>& table, const py::dict& tables, const char* name) {
  table = stored_records<Record>(tables, name);
}

Index index_in(const py::dict& tables) {
  Index index;
  index.each([&](const char* name, auto& table) { attach(table, tables, name); });
  return index;
}

void bind_index(py::module_& module) {
  module.def("build_index", [](const NumberedBitext& bitext, const Alignment& alignment, bool loose_edges) {
    using Built = IndexTables<Owned>;
    Built* built = without_gil([&] { return new Built(build_index(bitext, alignment, loose_edges)); });
    py::capsule owner(built, [](void* tables) { delete static_cast<Built*>(tables); });
    py::dict tables;
    built->each([&](const char* name, auto& table) { tables[name] = raw_view(Span(table), owner); });
    return tables;
  });
  py::class_<Extractor, RuleSource>(module, "Extractor")
      .def(py::init([](py::dict tables, Workspace& workspace, bool split_unknown_words, bool pass_through_common_words,
                       bool extra_rule_features, double min_rule_share, bool keep_names_and_numbers) {
             return std::make_unique<Extractor>(
                 index_in(tables), workspace,
                 ExtractorOptions{split_unknown_words, pass_through_common_words, extra_rule_features, min_rule_share,
                                  keep_names_and_numbers});
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>());
}

}  // namespace

void bind_model(py::module_& module) {
  bind_bitext(module);
  bind_estimator(module);
  bind_index(module);
}

}  // namespace shardtune
