#pragma once

#include "pipeline/native/candidates.h"
#include "shards/native/span.h"

namespace shardtune {

struct Sequences {
  Span<Word> words;
  Span<int64_t> starts;
  size_t size() const { return starts.size() - 1; }
  Span<Word> operator[](size_t i) const { return words.slice(starts[i], starts[i + 1]); }
};

// For each candidate and n = 1..order, its n-grams that match, clipped by their most in any reference.
std::vector<double> ngram_matches(Sequences candidates, Sequences references, size_t order);

// For each candidate, the row of statistics that bleu.py describes.
std::vector<double> bleu_statistics(Sequences candidates, Sequences references, size_t order);

}  // namespace shardtune
