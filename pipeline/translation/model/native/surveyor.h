// Finds the target sides and alignments that the sampled occurrences of one pattern yield. An outer nonterminal covers
// the fewest words with which it and the whole are phrases.
//
// The samples lie all over the corpus, so the time goes into waiting for memory. Each step therefore runs over all
// samples and prefetches what the next step reads, and drops as early as it can what cannot yield a rule.
#pragma once

#include "pipeline/translation/model/native/patterns.h"

namespace shardtune {

class Surveyor {
 public:
  Surveyor(const Index& index, const CompactStarts& starts, double min_share, bool with_links)
      : index_(index), starts_(starts), min_share_(min_share), with_links_(with_links) {}

  // The survey of a pattern's early and late samples. It is valid until the next call.
  const Survey& survey(const Pattern& pattern);

 private:
  // The first and the last target word that some source words are linked to.
  struct Extent {
    uint8_t low = kUnaligned, high = 0;
    Extent operator|(Extent other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  };
  // A sample, and where its words are.
  struct Site {
    Occurrence occurrence;
    bool is_late;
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
    uint32_t side;  // its place among the survey's sides, or kNoSide
  };
  static constexpr uint32_t kNoSide = UINT32_MAX;

  void find_sites();
  void find_instances(const Site& site);
  void locate(Instance& instance) const;
  template <class Visit>
  static void each_symbol(const Instance& instance, Visit visit);
  void tally(Form form);
  void add_yields(Form form, double least);
  uint32_t variant_of(const Instance& instance, uint32_t side);
  void append_links(const Instance& instance);

  const Index& index_;
  const CompactStarts& starts_;
  const double min_share_;
  const bool with_links_;
  // Of the current pattern
  const Pattern* pattern_ = nullptr;
  uint32_t run_lengths_[kMaxGaps + 1] = {};
  bool allowed_[std::size(kForms)] = {};
  Site sites_[2 * kMaxSamples];
  size_t site_count_ = 0;
  std::vector<Instance> instances_[std::size(kForms)];
  Survey survey_;
  // Of the current form
  std::vector<Tally> tallies_;
  FlatMap<uint32_t> tally_ids_, variant_ids_;
};

}  // namespace shardtune
