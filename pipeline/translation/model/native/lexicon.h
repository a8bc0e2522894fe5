// The relative frequencies of word links, between one sentence's source words and any target word.
#pragma once

#include <unordered_map>

#include "pipeline/translation/model/native/left_out.h"

namespace shardtune {

// Gives the extractor each rule's lexical weights, as if the pair that is left out had not been counted.
class Lexicon {
 public:
  // MaxLexEgivenF and MaxLexFgivenE.
  struct Costs {
    double target_given_source, source_given_target;
  };

  Lexicon(const Index& index, const LeftOut& left_out) : index_(index), left_out_(left_out) {}

  // `source` is the sentence as rules see it, after unknown words have been split.
  void start_sentence(Span<uint32_t> source);
  // `positions` are in that sentence. Negative positions and target words are nonterminals.
  Costs costs(Span<int32_t> positions, Span<int32_t> target);

 private:
  // By `pair_key` of a source and a target word, either of which may be kAny.
  using LinkCounts = FlatMap<uint64_t>;
  struct Probabilities {
    double target_given_source, source_given_target;
  };

  void count_links_of_copies(LinkCounts& counts) const;
  double remaining(uint64_t count, uint32_t source, uint32_t target) const;
  Probabilities probabilities(uint32_t source, uint32_t target);

  const Index& index_;
  const LeftOut& left_out_;
  std::vector<uint32_t> source_;
  const LinkCounts* removed_ = nullptr;                      // the links of the copies: one of the next two
  LinkCounts of_few_copies_;                                 // counted for each sentence
  std::unordered_map<uint64_t, LinkCounts> of_many_copies_;  // counted once, by the pair's key
  size_t kept_slots_ = 0;                                    // in all of those
  FlatMap<Probabilities> known_;                             // for this sentence, by `pair_key`
};

}  // namespace shardtune
