#include "pipeline/decoder/native/language_models.h"

namespace shardtune {
namespace {

enum FeatureName { kProbability, kUnknownWords, kEmissions };

Text as_bytes(const std::vector<State>& tuple) {
  return {reinterpret_cast<const char*>(tuple.data()), tuple.size() * sizeof(State)};
}

}  // namespace

void LanguageModels::add(const std::string& name, std::shared_ptr<const NgramModel> model,
                         const std::optional<std::vector<WordClass>>& classes) {
  Part& part = parts_.emplace_back(Part{{}, FragmentScorer(model), classes.has_value(), {}, {}, {}});
  for (const char* suffix : {"", "_OOV", "_Emit"}) part.names.add(name + suffix);
  if (!classes) return;
  for (const WordClass& member : *classes) {
    size_t id = part.class_members.add(member.word);
    part.member_classes.resize(part.class_members.size());
    part.member_classes[id] = {model->word(member.name), member.logp};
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
  tuple_.assign(parts_.size(), kEmptyState);
  tuples_.add(as_bytes(tuple_));
}

double LanguageModels::total_weight() const {
  double total = 0;
  for (const Part& part : parts_) total += std::abs(part.weight);
  return total;
}

const LanguageModels::Mapped& LanguageModels::mapped(Part& part, Word word) {
  while (part.words.size() <= static_cast<size_t>(word)) {
    Text text = vocabulary_[part.words.size()];
    int32_t member = part.class_members.find(text);
    part.words.push_back(member != NameTable::kAbsent
                             ? part.member_classes[member]
                             : Mapped{part.has_classes ? kUnknown : part.scorer.model().word(text), 0});
  }
  Mapped& entry = part.words[word];
  if (entry.sentence != sentence_) {
    entry.sentence = sentence_;
    entry.known = part.scorer.knows(entry.id);
    entry.fragment = part.scorer.word(entry.id);
  }
  return entry;
}

template <class Score>
Fragment LanguageModels::from_parts(Score score) {
  double sum = 0;
  for (size_t i = 0; i < parts_.size(); ++i) {
    Fragment fragment = score(parts_[i], i);
    sum += parts_[i].weight * fragment.score;
    tuple_[i] = fragment.state;
  }
  return {sum, parts_.size() == 1 ? tuple_[0] : tuples_.add(as_bytes(tuple_))};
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
  auto state_of = [&](State tuple, size_t i) {
    State state;
    std::memcpy(&state, tuples_[tuple].data() + i * sizeof state, sizeof state);
    return state;
  };
  return from_parts([&](Part& part, size_t i) { return part.scorer.join(state_of(left, i), state_of(right, i)); });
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
    sink.add_named(part.names[kUnknownWords], part.names.hash(kUnknownWords), unknown);
    sink.add_named(part.names[kEmissions], part.names.hash(kEmissions), emissions);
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
