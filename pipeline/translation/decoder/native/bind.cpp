#include "pipeline/native/bindings.h"
#include "pipeline/translation/decoder/native/decoder.h"
#include "pipeline/translation/decoder/native/grammar_text.h"

namespace shardtune {
namespace {

using ClassLines = std::vector<std::tuple<std::string, std::string, double>>;

void add_language_model(Decoder& decoder, std::string name, std::shared_ptr<NgramModel> model,
                        std::optional<ClassLines> lines, bool counted_corpus) {
  std::optional<std::vector<WordClass>> classes;
  if (lines) {
    classes.emplace();
    for (auto& [word_class, word, logp] : *lines) classes->push_back({word, word_class, logp});
  }
  decoder.language_models.add(name, model, classes, counted_corpus);
}

}  // namespace

void bind_decoder(py::module_& module) {
  py::class_<Grammar>(module, "Grammar");
  py::class_<DecoderOptions>(module, "DecoderOptions")
      .def(py::init<std::string, std::string, bool, bool, uint32_t, size_t, size_t, std::vector<std::string>>(),
           py::kw_only(), py::arg("goal"), py::arg("default_category"), py::arg("glue"), py::arg("pass_through"),
           py::arg("pass_through_lengths"), py::arg("span_limit"), py::arg("pop_limit"), py::arg("feature_functions"));
  py::class_<Workspace>(module, "Workspace");
  py::class_<RuleSource>(module, "RuleSource");
  py::class_<Decoder, Workspace>(module, "Decoder")
      .def(py::init<DecoderOptions>())
      .def_readonly("global_rules", &Decoder::global_rules)
      .def_readonly("extra_glue_rules", &Decoder::extra_glue_rules)
      .def_readonly("sentence_rules", &Decoder::sentence_rules)
      .def_property_readonly("words", [](Decoder& decoder) -> NameTable& { return decoder.vocabulary.table(); })
      .def_property_readonly("dropped_cycle", &Decoder::dropped_cycle)
      .def("add_language_model", &add_language_model, py::keep_alive<1, 3>())
      .def(
          "read_rules",
          [](Decoder& decoder, Grammar& grammar, Text text, std::string file, int64_t line) {
            read_rules({text, file, line}, decoder.needs_links, decoder.vocabulary, grammar);
          },
          WithoutGil())
      .def("write_rules",
           [](Decoder& decoder, const Grammar& grammar) { return to_bytes(write_rules(grammar, decoder.vocabulary)); })
      .def("start_sentence", &Decoder::start_sentence, WithoutGil())
      .def("decode", [](Decoder& decoder, NameTable& names, Array<double> weights, size_t k, bool unique,
                        std::optional<uint64_t> sample_seed) {
        return to_tuple(without_gil([&] { return decoder.decode(names, view(weights), {k, unique, sample_seed}); }));
      });
}

}  // namespace shardtune
