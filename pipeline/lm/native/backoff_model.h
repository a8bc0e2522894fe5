// A model with stored probabilities and backoffs, as ARPA and KenLM files hold them.
#pragma once

#include <limits>

#include "pipeline/lm/native/ngram_model.h"

namespace shardtune {

// An n-gram's log10 probability and log10 backoff.
struct Stored {
  float logp, backoff;
};

static_assert(std::numeric_limits<float>::is_iec559 && is_stored_in<Stored>(8) && offsetof(Stored, backoff) == 4);
static_assert(is_stored_in<Slot<Stored>>(16));

// A backoff model's tables while they are being read from a file.
struct BackoffTables {
  FlatMap<uint64_t> words;
  std::vector<Stored> unigrams;
  FlatMap<Stored> ngrams;  // of all higher orders
};

// A view of those tables, which are usually mapped from a prepared model's file.
class BackoffModel : public NgramModel {
 public:
  BackoffModel(int order, Span<Slot<uint64_t>> words, Span<Stored> unigrams, Span<Slot<Stored>> ngrams)
      : NgramModel(order, words), unigrams_(unigrams), ngrams_(ngrams) {
    check_size(ngrams, "ngrams");
    require_sound(std::max(sentence_start(), sentence_end()) < unigrams.size(), "unigrams");
  }

  void prefetch(uint64_t key) const override { prefetch_in(ngrams_, key); }
  bool find(uint64_t key, int order, const Ngram&, const Ngram&, Ngram& found) const override {
    const Stored* stored = order > 1 ? find_in(ngrams_, key) : unigram(key);
    if (stored) found = {stored->logp, stored->backoff, 0, 0, 0};
    return stored;
  }

 private:
  const Stored* unigram(uint64_t word) const { return word < unigrams_.size() ? &unigrams_[word] : nullptr; }

  Span<Stored> unigrams_;
  Span<Slot<Stored>> ngrams_;
};

}  // namespace shardtune
