// Counts the rules that the sampled occurrences of one pattern yield.
//
// An occurrence yields at most one rule of each form: bare, or with a nonterminal before it, after it, or
// both. An outer nonterminal covers the fewest words with which it and the whole are phrases.
#pragma once

#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/model/native/patterns.h"

namespace shardtune {

class RuleCounter {
 public:
  enum Form { kBare = 0, kBefore = 1, kAfter = 2, kBoth = 3 };
  struct Variant {  // one alignment of a rule
    uint64_t key;
    uint32_t begin, end;  // in `links`
    uint32_t votes;
  };
  struct Rule {
    uint32_t target, length;  // in `targets`: the corpus's words, and ~child
    uint32_t count;
    Variant alignment;  // the commonest; the first of equals
  };

  RuleCounter(const Index& index, bool with_links) : index_(index), with_links_(with_links) {}
  void start(const Pattern& pattern, size_t samples);
  void count(const Occurrence& occurrence);

  std::vector<Rule> rules[4];  // by form
  std::vector<int32_t> targets;
  std::vector<Link> links;

 private:
  struct Extent {  // of source words, in the target
    uint8_t low = kUnaligned, high = 0;
    Extent operator|(Extent other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  };

  Extent extent(int begin, int end) const;
  void add_with_outer(int before, int after);
  void add(Form form, Extent whole, Span<Extent> gaps);
  void append_links(Form form, const uint8_t* symbol_at);
  void vote(Rule& rule, uint64_t key, uint32_t first_link);

  const Index& index_;
  bool with_links_;
  const Pattern* pattern_ = nullptr;
  uint32_t run_lengths_[kMaxGaps + 1] = {};
  bool allowed_[4] = {};
  FlatMap<uint32_t> places_;
  FlatMap<Variant> rivals_;
  // The occurrence that is being counted
  Occurrence occurrence_{};
  const Token* tokens_ = nullptr;  // from its start
  Extent inner_, inner_gaps_[kMaxGaps];
};

}  // namespace shardtune
