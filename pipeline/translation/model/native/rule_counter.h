// Counts a pattern's rules in its survey, among the samples of the sentence at hand.
#pragma once

#include "pipeline/translation/model/native/patterns.h"

namespace shardtune {

class RuleCounter {
 public:
  struct Rule {
    uint32_t count;
    bool is_only_yield;    // no other sample yields a rule of this form
    Span<int32_t> target;  // words by the corpus's ids, and ~child for a nonterminal
    Span<Link> links;      // its commonest alignment, and of equally common ones the first
  };

  // Rules that fewer than `min_share` of the samples yield are dropped, apart from a single word's best ones.
  RuleCounter(const LeftOut& left_out, double min_share) : left_out_(left_out), min_share_(min_share) {}

  // In the order of the first sample that yields each. The result is valid until the next call.
  Span<Rule> rules(const Pattern& pattern, const Survey& survey, Form form);

 private:
  // The samples that have one target side.
  struct Tally {
    uint32_t count, best_variant;
  };

  const LeftOut& left_out_;
  const double min_share_;
  std::vector<uint32_t> votes_;       // by variant
  std::vector<Tally> tallies_;        // by side
  Stack<uint32_t> variants_, sides_;  // that have votes, in the order of their first ones
  std::vector<Rule> rules_;
};

}  // namespace shardtune
