// Counts the rules that the sampled occurrences of one pattern yield.
//
// An occurrence yields at most one rule of each form: bare, or with a nonterminal before it, after it, or
// both. An outer nonterminal covers the fewest words with which it and the whole are phrases.
//
// The samples lie all over the corpus, so the time goes into waiting for memory. Each step therefore runs over all
// samples and prefetches what the next step reads, and drops as early as it can what cannot yield a rule.
#pragma once

#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/model/native/patterns.h"

namespace shardtune {

// The extractor calls `count` for each pattern, and then reads the rules of each form.
class RuleCounter {
 public:
  enum Form { kBare = 0, kBefore = 1, kAfter = 2, kBoth = 3 };
  static constexpr Form kForms[] = {kBare, kBefore, kAfter, kBoth};

  struct Range {
    uint32_t begin, end;
  };
  struct Rule {
    uint32_t count;
    bool is_only_one;  // of its form, even among those that were dropped
    Range target, links;
  };

  // Rules that fewer than `min_share` of the samples yield are dropped, apart from a single word's best ones.
  RuleCounter(const Index& index, const CompactStarts& starts, double min_share, bool with_links)
      : index_(index), starts_(starts), min_share_(min_share), with_links_(with_links) {}
  void count(const Pattern& pattern);

  // In the order of the first sample that yields each.
  Span<Rule> rules(Form form) const { return rules_[form]; }
  // Words by the corpus's ids, and ~child for a nonterminal.
  Span<int32_t> target(const Rule& rule) const {
    return Span<int32_t>(targets_).slice(rule.target.begin, rule.target.end);
  }
  // The rule's commonest alignment, and of equally common ones the first.
  Span<Link> links(const Rule& rule) const { return Span<Link>(links_).slice(rule.links.begin, rule.links.end); }

 private:
  // The first and the last target word that some source words are linked to.
  struct Extent {
    uint8_t low = kUnaligned, high = 0;
    Extent operator|(Extent other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  };
  // A sample, and where its words are.
  struct Site {
    Occurrence occurrence;
    const Token* tokens;  // from its first word on
  };
  // A site that yields a rule of some form.
  struct Instance {
    const Site* site;
    uint8_t before, after;  // the words under the outer nonterminals
    Extent whole, gaps[kMaxGaps];
    uint16_t tally;                // its place in `tallies_`
    const uint32_t* target_words;  // of its sentence
  };
  // The instances that have one target side.
  struct Tally {
    uint32_t count;
    uint32_t rule;  // its place in `rules_`, or kDropped
    uint32_t best_votes;
    bool is_decided;  // no other alignment can win any more
  };
  // One alignment of a rule.
  struct Variant {
    Range links;
    uint32_t votes;
  };
  static constexpr uint32_t kDropped = UINT32_MAX;

  void find_sites();
  void find_instances(const Site& site);
  void locate(Instance& instance) const;
  template <class Visit>
  static void each_symbol(const Instance& instance, Visit visit);
  void tally(Form form);
  void keep_rules(Form form, double least);
  void vote(Form form);
  void append_links(const Instance& instance);

  const Index& index_;
  const CompactStarts& starts_;
  const double min_share_;
  const bool with_links_;
  // Of the current pattern
  const Pattern* pattern_ = nullptr;
  uint32_t run_lengths_[kMaxGaps + 1] = {};
  bool allowed_[std::size(kForms)] = {};
  Site sites_[kMaxSamples];
  size_t site_count_ = 0;
  std::vector<Instance> instances_[std::size(kForms)];
  std::vector<Rule> rules_[std::size(kForms)];
  std::vector<int32_t> targets_;
  std::vector<Link> links_;
  // Of the current form
  std::vector<Tally> tallies_;
  FlatMap<uint32_t> tally_ids_;
  FlatMap<Variant> variants_;
};

}  // namespace shardtune
