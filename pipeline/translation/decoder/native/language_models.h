// All language models of a configuration as one scorer of fragments, with weighted scores.
#pragma once

#include "pipeline/lm/native/count_model.h"
#include "pipeline/lm/native/fragment_scorer.h"
#include "pipeline/native/stack.h"
#include "pipeline/translation/decoder/native/class_map.h"
#include "pipeline/translation/decoder/native/feature_sink.h"

namespace shardtune {

class LanguageModels {
  struct Part;

 public:
  explicit LanguageModels(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}
  // A model that `counted_corpus` is a CountModel of the corpus that the rules come from.
  void add(const std::string& name, std::shared_ptr<NgramModel> model, const ClassMap* classes, bool counted_corpus);
  // Those models forget so many copies of this sentence, and recall the one before.
  void leave_out(Text sentence, int64_t copies);
  size_t size() const { return parts_.size(); }

  void start_sentence(const NameTable& names, Span<double> weights);
  double total_weight() const;  // of the log probabilities, without signs
  Fragment word(Word word);
  Fragment sentence_start();
  Fragment sentence_end();
  Fragment join(State left, State right) {
    if (!only_) return join_tuples(left, right);
    Fragment joined = only_->scorer.join(left, right);
    return {only_->weight * joined.score, joined.state};
  }

  // Joins fragments from left to right.
  class Chain {
   public:
    Chain(LanguageModels& models, Fragment first) : models_(models), whole_(first) {}
    void append(Fragment next) { whole_ = shardtune::append(models_, whole_, next); }
    Fragment whole() const { return whole_; }

   private:
    LanguageModels& models_;
    Fragment whole_;
  };

  // The same for exactly two models, as a prepared translation model has. It stores no tuples on the way.
  class ChainOfTwo {
   public:
    ChainOfTwo(LanguageModels& models, Fragment first)
        : tuples_(models.tuples_),
          parts_(models.parts_.data()),
          score_(first.score),
          states_{tuples_[first.state], tuples_[first.state + 1]} {}

    [[gnu::always_inline]] void append(Fragment next) {
      const Fragment first = parts_[0].scorer.join(states_[0], tuples_[next.state]);
      const Fragment second = parts_[1].scorer.join(states_[1], tuples_[next.state + 1]);
      score_ = score_ + next.score + (parts_[0].weight * first.score + parts_[1].weight * second.score);
      states_[0] = first.state;
      states_[1] = second.state;
    }
    Fragment whole() {
      std::copy_n(states_, 2, tuples_.extend(2));
      return {score_, tuples_.size() - 2};
    }

   private:
    Stack<State>& tuples_;
    Part* parts_;
    double score_;
    State states_[2];
  };

  // Equal for states that no neighbour can tell apart, and never 0.
  uint64_t key_of(State state) const { return only_ ? state + 1 : key_of_tuple(state); }

  // The features that need no context: unknown words and emissions.
  void of_rule(RuleRef rule, FeatureSink& sink);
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
    CountModel* counts;       // if it can leave a sentence out
    const ClassMap* classes;  // if it sees classes instead of words
    std::vector<Mapped> words;
    double weight = 0;
  };

  Mapped look_up(const Part& part, Text word) const;
  const Mapped& mapped(Part& part, Word word) {
    bool is_fresh = static_cast<size_t>(word) < part.words.size() && part.words[word].sentence == sentence_;
    return is_fresh ? part.words[word] : refresh(part, word);
  }
  const Mapped& refresh(Part& part, Word word);
  template <class Score>
  Fragment from_parts(Score score);
  Fragment join_tuples(State left, State right);
  uint64_t key_of_tuple(State state) const;

  const Vocabulary& vocabulary_;
  std::vector<Part> parts_;
  Part* only_ = nullptr;  // if there is just one
  uint64_t sentence_ = 0;
  Stack<State> tuples_;  // with several models, a state is where a tuple of their states begins
};

}  // namespace shardtune
