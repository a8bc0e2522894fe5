#include "pipeline/translation/decoder/native/language_models.h"

namespace shardtune {
namespace {

enum FeatureName { kProbability, kUnknownWords, kEmissions };

}  // namespace

void LanguageModels::add(const std::string& name, std::shared_ptr<NgramModel> model, const ClassMap* classes,
                         bool counted_corpus) {
  CountModel* counts = counted_corpus ? dynamic_cast<CountModel*>(model.get()) : nullptr;
  Part& part = parts_.emplace_back(Part{{}, FragmentScorer(model), counts, classes, {}});
  only_ = parts_.size() == 1 ? &part : nullptr;
  for (const char* suffix : {"", "_OOV", "_Emit"}) part.names.add(name + suffix);
}

void LanguageModels::leave_out(Text sentence, int64_t copies) {
  for (Part& part : parts_) {
    if (!part.counts) continue;
    std::vector<LmWord> words;
    for (Text rest = sentence, word; !(word = take_word(rest)).empty();) words.push_back(look_up(part, word).id);
    part.counts->leave_out(words, copies);
  }
}

void LanguageModels::start_sentence(const NameTable& names, Span<double> weights) {
  ++sentence_;
  for (Part& part : parts_) {
    part.scorer.reset();
    size_t id = names.find(part.names[kProbability]);
    part.weight = id < weights.size() ? weights[id] : 0;
  }
  tuples_.clear();
  std::fill_n(tuples_.extend(parts_.size()), parts_.size(), kEmptyState);
}

double LanguageModels::total_weight() const {
  double total = 0;
  for (const Part& part : parts_) total += std::abs(part.weight);
  return total;
}

LanguageModels::Mapped LanguageModels::look_up(const Part& part, Text word) const {
  if (!part.classes) return {part.scorer.model().word(word), 0};
  const ClassMap::Member* member = part.classes->find(word);
  if (!member) return {kUnknown, 0};
  return {part.scorer.model().word(vocabulary_[member->word_class]), member->logp};
}

const LanguageModels::Mapped& LanguageModels::refresh(Part& part, Word word) {
  while (part.words.size() <= static_cast<size_t>(word))
    part.words.push_back(look_up(part, vocabulary_[part.words.size()]));
  Mapped& entry = part.words[word];
  entry.sentence = sentence_;
  entry.known = part.scorer.knows(entry.id);
  entry.fragment = part.scorer.word(entry.id);
  return entry;
}

template <class Score>
Fragment LanguageModels::from_parts(Score score) {
  Fragment sum{0, tuples_.size()};
  for (size_t i = 0; i < parts_.size(); ++i) {
    Fragment fragment = score(parts_[i], i);
    sum.score += parts_[i].weight * fragment.score;
    only_ ? void(sum.state = fragment.state) : tuples_.push_back(fragment.state);
  }
  return sum;
}

Fragment LanguageModels::word(Word word) {
  return from_parts([&](Part& part, size_t) { return mapped(part, word).fragment; });
}

Fragment LanguageModels::sentence_start() {
  return from_parts([](Part& part, size_t) { return part.scorer.sentence_start(); });
}

Fragment LanguageModels::sentence_end() {
  return from_parts([](Part& part, size_t) { return part.scorer.sentence_end(); });
}

Fragment LanguageModels::join_tuples(State left, State right) {
  return from_parts([&](Part& part, size_t i) { return part.scorer.join(tuples_[left + i], tuples_[right + i]); });
}

uint64_t LanguageModels::key_of_tuple(State state) const {
  const State* tuple = tuples_.data() + state;
  return std::accumulate(tuple, tuple + parts_.size(), uint64_t{0}, chain_key) | 1;
}

void LanguageModels::of_rule(RuleRef rule, FeatureSink& sink) {
  for (Part& part : parts_) {
    double unknown = 0, emissions = 0;
    for (Symbol symbol : rule.target()) {
      if (symbol < 0) continue;
      const Mapped& word = mapped(part, symbol);
      unknown += !word.known;
      emissions += word.emission;
    }
    if (unknown) sink.add_named(part.names[kUnknownWords], part.names.hash(kUnknownWords), unknown);
    if (emissions) sink.add_named(part.names[kEmissions], part.names.hash(kEmissions), emissions);
  }
}

void LanguageModels::of_sentence(Span<Word> words, FeatureSink& sink) {
  for (Part& part : parts_) {
    Fragment sentence = part.scorer.sentence_start();
    for (Word word : words) sentence = append(part.scorer, sentence, mapped(part, word).fragment);
    sentence = append(part.scorer, sentence, part.scorer.sentence_end());
    sink.add_named(part.names[kProbability], part.names.hash(kProbability), sentence.score);
  }
}

}  // namespace shardtune
