// Counts all n-grams of a text, as the count model stores them.
//
// The text's places are sorted by the words that begin there. The places of one n-gram then lie together, and within
// them those of each continuation, so one pass finishes each n-gram's record before it is stored. Beside the text
// and the tables, this needs 8 bytes for a word.
#pragma once

#include "pipeline/lm/native/stored_counts.h"

namespace shardtune {

// The tables of layout 2, under the names that they have in a file.
struct CountTables {
  std::vector<CountLayout> layout;  // one record
  std::vector<PackedSlot> packed;
  std::vector<NgramCount> large;
  std::vector<CountsOfCounts> histogram;  // by order, from 1

  StoredCounts view() const { return {layout, packed, large}; }
};

// `text` holds the sentences in a row, each between kSentenceStart and kSentenceEnd. Their order does not matter.
CountTables count_ngrams(Span<LmWord> text, int order);

}  // namespace shardtune
