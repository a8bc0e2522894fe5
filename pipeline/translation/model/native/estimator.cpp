#include "pipeline/translation/model/native/estimator.h"

namespace shardtune {
namespace {

constexpr Text kMarkers[] = {"<unk>", "<s>", "</s>"};
constexpr LmWord kIdShift = CountModel::kEnd;  // the side's words count from 1

FlatMap<uint64_t> number_words(const NameTable& vocabulary) {
  FlatMap<uint64_t> words;
  for (size_t id = 1; id < vocabulary.size(); ++id) words[word_key(vocabulary[id])] = id + kIdShift;
  for (size_t id = 0; id < std::size(kMarkers); ++id) words[word_key(kMarkers[id])] = id;
  return words;
}

}  // namespace

Estimator::Estimator(const Side& text, int order)
    : words(number_words(text.vocabulary)), model(order, words.slots(), {}, {}), text_(text) {
  for (size_t id = 0; id < text.vocabulary.size(); ++id) ids_.push_back(model.word(text.vocabulary[id]));
  for (size_t row = 0; row < text.sentences.size(); ++row) model.change(sentence(row), 1);
  model.estimate();
}

std::vector<LmWord> Estimator::sentence(size_t row) const {
  std::vector<LmWord> ids;
  for (uint32_t word : text_.sentences[row]) ids.push_back(ids_[word]);
  return ids;
}

Ngram Estimator::lookup(const LmWord* ngram, int order) const {
  std::vector<Ngram> shorter(order + 1, model.empty());  // by where they start
  for (int n = 1; n <= order; ++n)
    for (int i = 0; i + n <= order; ++i)
      model.find(ngram_key(ngram + i, n), n, shorter[i + 1], Ngram(shorter[i]), shorter[i]);
  return shorter[0];
}

// The table holds no words, so the n-grams are read off the text again.
void Estimator::write_arpa(const std::function<void(Text)>& write) const {
  auto each_ngram = [&](int order, auto visit) {
    FlatMap<bool> seen;
    auto visit_new = [&](const LmWord* ngram) {
      if (seen.insert(ngram_key(ngram, order) + 1).second) visit(ngram);
    };
    for (LmWord marker = 0; order == 1 && marker < std::size(kMarkers); ++marker) visit_new(&marker);
    for (size_t row = 0; row < text_.sentences.size(); ++row) {
      std::vector<LmWord> ids = sentence(row);
      ids.insert(ids.begin(), CountModel::kStart);
      ids.push_back(CountModel::kEnd);
      for (size_t i = 0; i + order <= ids.size(); ++i) visit_new(&ids[i]);
    }
  };
  std::string out = "\\data\\\n";
  for (int order = 1; order <= model.order(); ++order) {
    size_t count = 0;
    each_ngram(order, [&](const LmWord*) { ++count; });
    out += "ngram " + std::to_string(order) + "=" + std::to_string(count) + "\n";
  }
  for (int order = 1; order <= model.order(); ++order) {
    out += "\n\\" + std::to_string(order) + "-grams:\n";
    each_ngram(order, [&](const LmWord* ngram) {
      Ngram values = lookup(ngram, order);
      append_number(out, values.logp);
      for (int i = 0; i < order; ++i)
        out.append(i ? " " : "\t")
            .append(ngram[i] <= kIdShift ? kMarkers[ngram[i]] : text_.vocabulary[ngram[i] - kIdShift]);
      if (order < model.order()) append_number(out.append("\t"), values.backoff);
      out.push_back('\n');
      if (out.size() > 1 << 20) write(out), out.clear();
    });
  }
  write(out + "\n\\end\\\n");
}

}  // namespace shardtune
