#include "pipeline/lists/native/list_parser.h"
#include "pipeline/lists/native/text_features.h"
#include "pipeline/native/bindings.h"

namespace shardtune {

void bind_lists(py::module_& module) {
  module.attr("MAX_LIST_SIZE") = kMaxListSize;
  py::class_<ListParser>(module, "ListParser")
      .def(py::init<NameTable&, NameTable&>(), py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def(
          "read",
          [](ListParser& parser, Text text, std::string file, int64_t line) { parser.read({text, file, line}); },
          WithoutGil())
      .def("add", [](ListParser& parser, std::string file, int64_t line, uint32_t id, Text words, Text names,
                     std::vector<double> values,
                     double total) { parser.add({"", file, line + 1}, id, words, names, values, total); })
      .def("add_indexed", [](ListParser& parser, std::string file, int64_t line, uint32_t id, Text grade,
                             Text features) { parser.add_indexed({"", file, line + 1}, id, grade, features); })
      .def_property_readonly("candidates", &ListParser::candidates)
      .def("groups", &ListParser::groups)
      .def("take_skipped", [](ListParser& parser) { return to_pair(parser.take_skipped()); })
      .def("take", [](ListParser& parser, bool all) {
        py::list lists;
        for (const ParsedList& list : parser.take(all))
          lists.append(py::make_tuple(list.id, list.line, to_tuple(list.candidates), to_array(list.totals),
                                      to_array(list.places)));
        return lists;
      });
  module.def("agreement",
             [](Array<Word> words, Array<int64_t> starts) { return to_array(agreement({view(words), view(starts)})); });
  module.def("twins",
             [](Array<Word> words, Array<int64_t> starts) { return to_array(twins({view(words), view(starts)})); });
  module.def("ngram_features",
             [](Array<Word> words, Array<int64_t> starts, const NameTable& vocabulary, Text prefix, NameTable& names) {
               return to_tuple(ngram_features({view(words), view(starts)}, vocabulary, prefix, names));
             });
  module.def("pair_features", [](Array<Word> words, Array<int64_t> starts, const NameTable& vocabulary,
                                 Array<Word> source, Text prefix, NameTable& names) {
    return to_tuple(pair_features({view(words), view(starts)}, view(source), vocabulary, prefix, names));
  });
}

}  // namespace shardtune
