// What the aligner knows of the words of one side, apart from the counts of their pairs.
#pragma once

#include <mutex>

#include "pipeline/translation/model/native/link_chain.h"
#include "pipeline/translation/model/native/pair_counts.h"

namespace shardtune {

class SideModel {
 public:
  // With the count c of their pair, a word g generates a word w of the other side with the probability
  // c * g.scale + g.smoothing * w.frequency.
  struct Word {
    float scale, smoothing;
    float frequency;    // its share of its side's text
    float unlinked;     // its probability without a link, times the odds of having none
    uint32_t jump_row;  // the commonest words have one each, and the others share one
  };
  // Expected jumps by row, in units of 1 / kFixedOne. Each thread sums its own, as a few rows get most of them.
  using JumpCounts = std::vector<std::array<int64_t, kJumpKinds>>;

  // `totals` are those of the pair counts, by word.
  SideModel(const Side& text, const std::vector<double>& totals);

  Span<uint32_t> sentence(size_t row) const { return text_.sentences[row]; }
  const Word& operator[](uint32_t word) const { return words_[word]; }
  void set_jumps(Span<uint32_t> sentence, LinkChain& chain) const;

  // These gather expected counts, and threads may call them at once.
  void count_unlinked(Span<uint32_t> sentence, const LinkChain& generating);
  void count_jumps(Span<uint32_t> sentence, const LinkChain& chain, JumpCounts& counts) const;
  void add(const JumpCounts& counts);

  // Estimates everything anew from the gathered counts, and clears them.
  void update(const std::vector<double>& totals);

 private:
  uint32_t jump_row(Span<uint32_t> sentence, size_t place) const;
  void set_scales(const std::vector<double>& totals);
  void estimate_unlinked();
  void estimate_jumps();

  const Side& text_;
  std::vector<Word> words_;
  std::vector<Jumps> jumps_;                           // by row
  std::vector<std::atomic<int64_t>> unlinked_counts_;  // by word
  JumpCounts jump_counts_;
  std::mutex jump_counts_mutex_;
};

}  // namespace shardtune
