#include "pipeline/lm/native/arpa.h"
#include "pipeline/lm/native/count_model.h"
#include "pipeline/lm/native/fragment_scorer.h"
#include "pipeline/native/bindings.h"

namespace shardtune {
namespace {

py::dict to_dict(const BackoffTables& tables) {
  return py::dict(py::arg("words") = to_raw(tables.words.slots()),
                  py::arg("unigrams") = to_raw<Stored>(tables.unigrams),
                  py::arg("ngrams") = to_raw(tables.ngrams.slots()));
}

StoredCounts counts_in(const py::dict& tables) {
  if (!tables.contains("layout")) return StoredCounts(stored_records<Slot<NgramCount>>(tables, "counts"));
  return {stored_records<CountLayout>(tables, "layout"), stored_records<PackedSlot>(tables, "packed"),
          stored_records<NgramCount>(tables, "large")};
}

// log10 p of each sentence between its markers. `words` are ids of `vocabulary`.
std::vector<double> score_sentences(std::shared_ptr<NgramModel> model, const NameTable& vocabulary, Span<Word> words,
                                    Span<int64_t> starts) {
  FragmentScorer scorer(model);
  std::vector<double> scores;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    Fragment sentence = scorer.sentence_start();
    for (Word word : words.slice(starts[i], starts[i + 1]))
      sentence = append(scorer, sentence, scorer.word(model->word(vocabulary[word])));
    scores.push_back(append(scorer, sentence, scorer.sentence_end()).score);
  }
  return scores;
}

// Each word's log10 probability without any context, and a 1 for each that the model does not know.
py::tuple score_words(std::shared_ptr<NgramModel> model, const NameTable& vocabulary, Array<Word> words) {
  FragmentScorer scorer(model);
  std::vector<double> scores, unknown;
  for (Word word : view(words)) {
    const LmWord own = model->word(vocabulary[word]);
    scores.push_back(scorer.word(own).score);
    unknown.push_back(own == kUnknown);
  }
  return py::make_tuple(to_array(std::move(scores)), to_array(std::move(unknown)));
}

}  // namespace

void bind_language_models(py::module_& module) {
  module.attr("MAX_ORDER") = kMaxOrder;
  py::class_<NgramModel, std::shared_ptr<NgramModel>>(module, "NgramModel")
      .def("score_words", &score_words)
      .def("score", [](std::shared_ptr<NgramModel> model, const NameTable& vocabulary, Array<Word> words,
                       Array<int64_t> starts) {
        return to_array(without_gil([&] { return score_sentences(model, vocabulary, view(words), view(starts)); }));
      });
  py::class_<BackoffModel, NgramModel, std::shared_ptr<BackoffModel>>(module, "BackoffModel")
      .def(py::init([](int order, py::dict tables) {
             return std::make_shared<BackoffModel>(order, stored_records<Slot<uint64_t>>(tables, "words"),
                                                   stored_records<Stored>(tables, "unigrams"),
                                                   stored_records<Slot<Stored>>(tables, "ngrams"));
           }),
           py::keep_alive<1, 3>());
  py::class_<CountModel, NgramModel, std::shared_ptr<CountModel>>(module, "CountModel")
      .def(py::init([](int order, py::dict tables) {
             return std::make_shared<CountModel>(order, stored_records<Slot<uint64_t>>(tables, "words"),
                                                 counts_in(tables),
                                                 stored_records<CountsOfCounts>(tables, "histogram"));
           }),
           py::keep_alive<1, 3>());
  py::class_<ArpaReader>(module, "ArpaReader")
      .def(py::init<>())
      .def_readonly("has_unknown", &ArpaReader::has_unknown)
      .def_property_readonly("order", &ArpaReader::order)
      .def_property_readonly("repeated", [](const ArpaReader& reader) { return to_pair(reader.repeated); })
      .def(
          "read",
          [](ArpaReader& reader, Text text, std::string file, int64_t line) { reader.read({text, file, line}); },
          WithoutGil())
      .def("finish", [](ArpaReader& reader, std::string file) {
        reader.finish(file);
        return to_dict(reader.tables);
      });
  module.def("hashed_tables", [](Array<uint64_t> word_keys, Array<uint32_t> word_ids, Array<float> unigrams,
                                 Array<uint64_t> keys, Array<float> ngrams) {
    BackoffTables tables;
    auto pair_at = [](const Array<float>& pairs, py::ssize_t i) { return Stored{pairs.at(i, 0), pairs.at(i, 1)}; };
    tables.ngrams.clear(keys.size());
    for (py::ssize_t i = 0; i < word_keys.size(); ++i) tables.words[word_keys.at(i)] = word_ids.at(i);
    for (py::ssize_t i = 0; i < unigrams.shape(0); ++i) tables.unigrams.push_back(pair_at(unigrams, i));
    for (py::ssize_t i = 0; i < keys.size(); ++i) tables.ngrams[keys.at(i)] = pair_at(ngrams, i);
    return to_dict(tables);
  });
}

}  // namespace shardtune
