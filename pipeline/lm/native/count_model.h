// Interpolated modified Kneser-Ney (Chen and Goodman 1998), computed from counts when asked. So the model of
// the corpus without one sentence is exact, and costs only that sentence's n-grams.
#pragma once

#include <array>

#include "pipeline/lm/native/ngram_model.h"

namespace shardtune {

struct NgramCount {
  uint32_t count;         // occurrences at the highest order and after <s>; else the distinct words before it
  uint32_t total;         // of the counts of its continuations
  uint32_t followers[4];  // continuations with a count of 1, 2, and more; the last is padding
};
using CountsOfCounts = std::array<int64_t, 4>;  // one order's n-grams with a count of 1 to 4

class CountModel : public NgramModel {
 public:
  static constexpr LmWord kStart = 1, kEnd = 2;

  CountModel(int order, Span<Slot<uint64_t>> words, Span<Slot<NgramCount>> counts, Span<CountsOfCounts> histogram);

  // Adds a sentence so many times, or takes it away. Call `estimate` after the last change.
  void change(Span<LmWord> sentence, int64_t times);
  void estimate();
  // Undoes all changes, then takes away all copies of this sentence.
  void leave_out(Span<LmWord> sentence, int64_t copies);

  Ngram empty() const override { return empty_; }
  void prefetch(uint64_t key) const override { prefetch_in(stored_, key); }
  bool find(uint64_t key, int order, const Ngram& suffix, const Ngram& context, Ngram& found) const override;

  FlatMap<NgramCount> changed;  // hides the stored counts
  std::vector<CountsOfCounts> histogram;
  std::vector<int> fixed_orders;  // those with too few n-grams to estimate discounts

 private:
  const NgramCount& counts_of(uint64_t key, int order) const;
  NgramCount& edit(const LmWord* words, int order);
  void add(const LmWord* words, int order, int64_t times);
  Ngram as_context(const NgramCount& counts, int order) const;

  Span<Slot<NgramCount>> stored_;
  Span<CountsOfCounts> stored_histogram_;
  std::vector<std::array<double, 4>> discounts_;  // by order and count
  Ngram empty_{};
};

}  // namespace shardtune
