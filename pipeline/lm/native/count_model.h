// Interpolated modified Kneser-Ney (Chen and Goodman 1998), computed from counts when asked. So the model of
// the corpus without one sentence is exact, and costs only that sentence's n-grams.
#pragma once

#include "pipeline/lm/native/stored_counts.h"

namespace shardtune {

// The language model that `prepare` estimates. The stored counts are never written to, so workers share them.
class CountModel : public NgramModel {
 public:
  CountModel(int order, Span<Slot<uint64_t>> words, StoredCounts counts, Span<CountsOfCounts> histogram);

  // Brings back what was left out before, and takes away so many copies of this sentence, which were counted.
  void leave_out(Span<LmWord> sentence, int64_t copies);
  // The orders that have too few n-grams to estimate their discounts.
  const std::vector<int>& fixed_orders() const { return fixed_orders_; }

  Ngram empty() const override { return empty_; }
  void prefetch(uint64_t key) const override { stored_.prefetch(key); }
  bool find(uint64_t key, int order, const Ngram& suffix, const Ngram& context, Ngram& found) const override;

 private:
  using Discounts = std::array<double, 4>;  // by count; the last holds for higher counts too

  NgramCount counts_of(uint64_t key, int order) const;
  NgramCount& edit(const LmWord* words, int order);
  void take_away(const LmWord* words, int order, int64_t times);
  void estimate();
  Ngram as_context(const NgramCount& counts, int order) const;

  StoredCounts stored_;
  Span<CountsOfCounts> stored_histogram_;
  // Without the sentence that is left out
  FlatMap<NgramCount> changed_;  // hides the stored counts
  std::vector<CountsOfCounts> histogram_;
  std::vector<Discounts> discounts_;  // by order
  std::vector<int> fixed_orders_;
  Ngram empty_{};
};

}  // namespace shardtune
