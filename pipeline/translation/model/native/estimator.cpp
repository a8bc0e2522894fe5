#include "pipeline/translation/model/native/estimator.h"

namespace shardtune {
namespace {

constexpr Text kMarkers[] = {"<unk>", "<s>", "</s>"};
constexpr LmWord kIdShift = kSentenceEnd;  // the side's words count from 1
constexpr size_t kBlockBytes = 1 << 20;

FlatMap<uint64_t> number_words(const NameTable& vocabulary) {
  FlatMap<uint64_t> words;
  for (size_t id = 1; id < vocabulary.size(); ++id) words[word_key(vocabulary[id])] = id + kIdShift;
  for (size_t id = 0; id < std::size(kMarkers); ++id) words[word_key(kMarkers[id])] = id;
  return words;
}

// The sentences in a row, each between its markers. A word that is spelled like a marker counts as unknown.
std::vector<LmWord> marked_text(const Side& side) {
  std::vector<LmWord> ids, text;
  for (size_t id = 0; id < side.vocabulary.size(); ++id) {
    const bool is_marker = std::count(std::begin(kMarkers), std::end(kMarkers), side.vocabulary[id]);
    ids.push_back(is_marker ? kUnknown : id + kIdShift);
  }
  text.reserve(side.sentences.items.size() + 2 * side.sentences.size());
  for (size_t row = 0; row < side.sentences.size(); ++row) {
    text.push_back(kSentenceStart);
    for (uint32_t word : side.sentences[row]) text.push_back(ids[word]);
    text.push_back(kSentenceEnd);
  }
  return text;
}

// The tables hold no words, so the n-grams are read off the text again. The result says where each is first seen.
std::vector<bool> first_places(Span<LmWord> text, int order) {
  std::vector<bool> is_first(text.size());
  FlatMap<bool> seen;
  int words_so_far = 0;  // in the sentence
  for (size_t last = 0; last < text.size(); ++last) {
    words_so_far = text[last] == kSentenceStart ? 1 : words_so_far + 1;
    if (words_so_far < order || (order == 1 && text[last] <= kSentenceEnd)) continue;
    const size_t first = last + 1 - order;
    is_first[first] = seen.insert(table_key(ngram_key(&text[first], order), order)).second;
  }
  return is_first;
}

}  // namespace

Estimator::Estimator(const Side& text, int order)
    : text_(text),
      words_(number_words(text.vocabulary)),
      tables_(count_ngrams(marked_text(text), order)),
      model_(order, words_.slots(), tables_.view(), tables_.histogram) {}

Ngram Estimator::lookup(const LmWord* ngram, int order) const {
  std::array<Ngram, kMaxOrder + 1> shorter;  // by where they start
  shorter.fill(model_.empty());
  for (int n = 1; n <= order; ++n)
    for (int i = 0; i + n <= order; ++i)
      model_.find(ngram_key(ngram + i, n), n, shorter[i + 1], Ngram(shorter[i]), shorter[i]);
  return shorter[0];
}

void Estimator::write_arpa(const std::function<void(Text)>& write) const {
  const std::vector<LmWord> text = marked_text(text_);
  std::string out = "\\data\\\n";
  std::vector<std::vector<bool>> places;
  for (int order = 1; order <= model_.order(); ++order) {
    const std::vector<bool>& is_first = places.emplace_back(first_places(text, order));
    const size_t count = std::count(is_first.begin(), is_first.end(), true) + (order == 1 ? std::size(kMarkers) : 0);
    out += "ngram " + std::to_string(order) + "=" + std::to_string(count) + "\n";
  }
  auto write_ngram = [&](const LmWord* ngram, int order) {
    const Ngram values = lookup(ngram, order);
    append_number(out, values.logp);
    for (int i = 0; i < order; ++i) {
      out += i ? " " : "\t";
      out += ngram[i] <= kIdShift ? kMarkers[ngram[i]] : text_.vocabulary[ngram[i] - kIdShift];
    }
    if (order < model_.order()) append_number(out.append("\t"), values.backoff);
    out += '\n';
    if (out.size() < kBlockBytes) return;
    write(out);
    out.clear();
  };
  for (int order = 1; order <= model_.order(); ++order) {
    out += "\n\\" + std::to_string(order) + "-grams:\n";
    for (LmWord marker = 0; order == 1 && marker < std::size(kMarkers); ++marker) write_ngram(&marker, 1);
    for (size_t at = 0; at < text.size(); ++at)
      if (places[order - 1][at]) write_ngram(&text[at], order);
  }
  write(out + "\n\\end\\\n");
}

}  // namespace shardtune
