// All language models of a configuration as one scorer of fragments, with weighted scores.
#pragma once

#include <optional>

#include "pipeline/decoder/native/feature_sink.h"
#include "pipeline/lm/native/fragment_scorer.h"

namespace shardtune {

struct WordClass {
  std::string word, name;
  double logp;
};

// As a feature function it gives what needs no context: unknown words and emissions.
class LanguageModels : public FeatureFunction {
 public:
  explicit LanguageModels(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}
  void add(const std::string& name, std::shared_ptr<const NgramModel> model,
           const std::optional<std::vector<WordClass>>& classes);
  bool empty() const { return parts_.empty(); }

  void start_sentence(const NameTable& names, Span<double> weights);
  double total_weight() const;  // of the log probabilities, without signs
  Fragment word(Word word);
  Fragment sentence_start();
  Fragment sentence_end();
  Fragment join(State left, State right) {
    if (parts_.size() != 1) return join_tuples(left, right);
    Fragment joined = parts_[0].scorer.join(left, right);
    return {parts_[0].weight * joined.score, joined.state};
  }

  void of_rule(RuleRef rule, FeatureSink& sink) override;
  // Each model's log probability of a whole translation.
  void of_sentence(Span<Word> words, FeatureSink& sink);

 private:
  struct Mapped {  // a word as one model sees it
    LmWord id;
    double emission;
    uint64_t sentence = 0;  // for which the rest holds
    bool known = false;
    Fragment fragment = {};
  };
  struct Part {
    NameTable names;  // of the features: the probability, unknown words, emissions
    FragmentScorer scorer;
    bool has_classes;
    NameTable class_members;
    std::vector<Mapped> member_classes, words;
    double weight = 0;
  };

  const Mapped& mapped(Part& part, Word word);
  template <class Score>
  Fragment from_parts(Score score);
  Fragment join_tuples(State left, State right);

  const Vocabulary& vocabulary_;
  std::vector<Part> parts_;
  uint64_t sentence_ = 0;
  NameTable tuples_;  // with several models, a state is the number of a tuple of states
  std::vector<State> tuple_;
};

}  // namespace shardtune
