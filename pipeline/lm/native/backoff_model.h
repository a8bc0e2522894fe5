// A model with stored probabilities and backoffs, as ARPA and KenLM files hold them.
#pragma once

#include "pipeline/lm/native/ngram_model.h"

namespace shardtune {

struct Stored {
  float logp, backoff;
};

struct BackoffTables {
  FlatMap<uint64_t> words;
  std::vector<Stored> unigrams;
  FlatMap<Stored> ngrams;  // of all higher orders
};

class BackoffModel : public NgramModel {
 public:
  BackoffModel(int order, Span<Slot<uint64_t>> words, Span<Stored> unigrams, Span<Slot<Stored>> ngrams)
      : NgramModel(order, words), unigrams_(unigrams), ngrams_(ngrams) {}

  void prefetch(uint64_t key) const override { prefetch_in(ngrams_, key); }
  bool find(uint64_t key, int order, const Ngram&, const Ngram&, Ngram& found) const override {
    const Stored* stored = order > 1 ? find_in(ngrams_, key) : key < unigrams_.size() ? &unigrams_[key] : nullptr;
    if (stored) found = {stored->logp, stored->backoff, 0, 0, 0};
    return stored;
  }

 private:
  Span<Stored> unigrams_;
  Span<Slot<Stored>> ngrams_;
};

}  // namespace shardtune
