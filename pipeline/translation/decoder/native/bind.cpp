#include "pipeline/native/bindings.h"
#include "pipeline/translation/decoder/native/decoder.h"
#include "pipeline/translation/decoder/native/grammar_packed.h"
#include "pipeline/translation/decoder/native/grammar_text.h"

namespace shardtune {
namespace {

// Runs Python's signal handlers, and passes on what they raise.
void check_signals() {
  py::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void bind_features(py::module_& module) {
  py::enum_<ClassMap::Format>(module, "ClassFormat")
      .value("EMISSIONS", ClassMap::kEmissions)
      .value("CLUSTERS", ClassMap::kClusters)
      .value("WORD_FIRST", ClassMap::kWordFirst);
  py::class_<ClassMap>(module, "ClassMap")
      .def("is_empty", &ClassMap::empty)
      .def(
          "read", [](ClassMap& map, Text text, std::string file, int64_t line) { map.read({text, file, line}); },
          WithoutGil());
  module.def("context_families", [] {
    py::dict families;
    for (const ContextFamily& family : context_families())
      families[family.name.c_str()] = py::make_tuple(family.context_side, family.further_sides);
    return families;
  });
}

}  // namespace

void bind_decoder(py::module_& module) {
  bind_features(module);
  py::class_<Grammar>(module, "Grammar").def(py::init()).def("__len__", &Grammar::size);
  py::class_<DecoderOptions>(module, "DecoderOptions")
      .def(py::init<std::string, std::string, bool, bool, bool, uint32_t, size_t, size_t>(), py::kw_only(),
           py::arg("goal"), py::arg("default_category"), py::arg("glue"), py::arg("inverting_glue"),
           py::arg("pass_through"), py::arg("pass_through_lengths"), py::arg("span_limit"), py::arg("pop_limit"));
  py::enum_<Mask::Role>(module, "MaskRole")
      .value("PLAIN", Mask::kPlain)
      .value("OPENING", Mask::kOpening)
      .value("CLOSING", Mask::kClosing)
      .value("WALL", Mask::kWall);
  py::class_<Workspace>(module, "Workspace");
  py::class_<RuleSource>(module, "RuleSource");
  py::class_<Decoder, Workspace>(module, "Decoder")
      .def(py::init([](const DecoderOptions& options) {
        auto decoder = std::make_unique<Decoder>(options);
        decoder->interrupts.check = check_signals;
        return decoder;
      }))
      .def_readonly("global_rules", &Decoder::global_rules)
      .def_readonly("extra_glue_rules", &Decoder::extra_glue_rules)
      .def_readonly("sentence_rules", &Decoder::sentence_rules)
      .def_readonly("needs_links", &Decoder::needs_links)
      .def_property_readonly("words", [](Decoder& decoder) -> NameTable& { return decoder.vocabulary.table(); })
      .def_property_readonly("dropped_cycle", &Decoder::dropped_cycle)
      .def("add_mask", &Decoder::add_mask)
      .def("add_class_map", &Decoder::add_class_map, py::return_value_policy::reference_internal)
      .def("add_feature_function",
           [](Decoder& decoder, std::string name, std::vector<std::string> families, std::vector<std::string> arguments,
              ClassMap* context, ClassMap* source,
              ClassMap* target) { decoder.add_feature_function({name, families, arguments, context, source, target}); })
      .def(
          "add_language_model",
          [](Decoder& decoder, std::string name, std::shared_ptr<NgramModel> model, const ClassMap* classes,
             bool counted_corpus) { decoder.language_models.add(name, model, classes, counted_corpus); },
          py::keep_alive<1, 3>())
      .def("forget_names", &Decoder::forget_names)
      .def(
          "read_rules",
          [](Decoder& decoder, Grammar& grammar, Text text, std::string file, int64_t line) {
            read_rules({text, file, line}, decoder.needs_links, decoder.vocabulary, grammar);
          },
          WithoutGil())
      .def("write_rules",
           [](Decoder& decoder, const Grammar& grammar) { return to_bytes(write_rules(grammar, decoder.vocabulary)); })
      .def("pack_rules",
           [](Decoder& decoder, const Grammar& grammar) { return to_bytes(pack_rules(grammar, decoder.vocabulary)); })
      .def(
          "unpack_rules",
          [](Decoder& decoder, Grammar& grammar, Text packed) { unpack_rules(packed, decoder.vocabulary, grammar); },
          WithoutGil())
      .def("start_sentence", &Decoder::start_sentence, WithoutGil())
      .def("decode", [](Decoder& decoder, NameTable& names, Array<double> weights, size_t k, bool unique,
                        std::optional<uint64_t> sample_seed) {
        return to_tuple(without_gil([&] { return decoder.decode(names, view(weights), {k, unique, sample_seed}); }));
      });
}

}  // namespace shardtune
