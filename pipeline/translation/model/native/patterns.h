// Finds where the patterns of a sentence, runs of words with gaps between them, stand in the corpus
// (Lopez 2008). Lists of occurrences are intersected; those that were costly are kept for later sentences.
#pragma once

#include <deque>
#include <unordered_map>

#include "pipeline/translation/model/native/index.h"

namespace shardtune {

constexpr uint32_t kMaxSymbols = 5, kMaxGaps = 2;

// A rule's source side without its outer nonterminals.
struct Pattern {
  static constexpr int32_t kGap = -1;

  Span<Occurrence> occurrences;
  uint64_t key;
  int32_t symbols[kMaxSymbols];  // positions in the sentence, and gaps
  uint32_t size, gaps;
  bool room_before, room_after;  // in the sentence, for an outer nonterminal

  Span<int32_t> positions() const { return {symbols, size}; }
};

class PatternFinder {
 public:
  explicit PatternFinder(const Index& index) : index_(index) {}

  // `words` are the corpus's ids, kNull for an unknown word. Valid until the next call.
  const std::vector<Pattern>& find(Span<uint32_t> words);

 private:
  struct Kept {
    std::vector<Occurrence> occurrences;
    uint64_t last_used;
  };

  void grow(const Pattern& start, size_t first, size_t position, bool after_gap);
  Span<Occurrence> occurrences_of(const Pattern& start, uint32_t word, bool after_gap, uint64_t key);
  void evict();

  const Index& index_;
  Span<uint32_t> words_;
  std::vector<Pattern> patterns_;
  FlatMap<uint32_t> places_;  // in `patterns_`
  std::deque<std::vector<Occurrence>> lists_;
  std::unordered_map<uint64_t, Kept> kept_;
  size_t kept_bytes_ = 0;
  uint64_t sentence_ = 0;
};

}  // namespace shardtune
