// Takes a rule in its span apart, and shows each part to the functions that look at such parts.
#pragma once

#include "pipeline/translation/decoder/native/feature_function.h"

namespace shardtune {

class SpanScorer {
 public:
  explicit SpanScorer(FeatureSink& sink) : sink_(sink) {}

  void start_sentence(const std::vector<SpanFunction*>& functions, PaddedSource source);
  bool is_idle() const { return is_idle_; }
  // Adds to the sink the bundles of a rule over `span`, with its children over `gaps` in the order of the source.
  // `number` is the rule's place in the forest.
  void add(RuleRef rule, uint32_t number, Extent span, const Extent* gaps);

 private:
  static constexpr Word kNoWord = -1;
  // What holds of a rule wherever it is used.
  struct Outline {
    bool is_known = false;
    Word first_word = kNoWord, last_word = kNoWord;  // of the target
    uint32_t symbols = 0;                            // the first of its source symbols, in `symbols_`
  };
  struct SourceSymbol {
    bool is_linked;  // of a word
    Order order;     // of a gap
  };

  const Outline& outline_of(RuleRef rule, uint32_t number);
  template <class Add>
  void add_part(Subject part, uint64_t first_key, uint64_t second_key, Add add);

  FeatureSink& sink_;
  std::vector<SpanFunction*> functions_[static_cast<size_t>(Subject::kRule)];  // by the part that they look at
  bool is_idle_ = true;
  PaddedSource source_{};
  std::vector<Outline> outlines_;  // by the rule's number
  Stack<SourceSymbol> symbols_;
  std::vector<Extent> extents_;  // of each source symbol of the rule at hand
  std::vector<Link> pairs_;      // its links, and its gaps as links
};

}  // namespace shardtune
