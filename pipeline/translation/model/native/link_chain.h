// The hidden Markov model of one sentence pair in one direction (Vogel, Ney and Tillmann 1996): each generated word
// is linked to a given word, whose place depends on the last link, or it is unlinked and leaves that place as it is.
#pragma once

#include <array>

#include "pipeline/translation/model/native/numbered_bitext.h"

namespace shardtune {

// A jump of up to kNear places has a probability of its own. All longer ones to one side share one evenly, so a
// sentence pair costs time in proportion to the product of its lengths.
constexpr int kNear = 5, kNearJumps = 2 * kNear + 1, kFarBack = kNearJumps, kFarAhead = kNearJumps + 1;
constexpr int kJumpKinds = kNearJumps + 2;
using Jumps = std::array<float, kJumpKinds>;  // by distance + kNear, then the two kinds of far jump

// Place 0 stands for the start of the given sentence, its words follow, and the place after them is its end.
class LinkChain {
 public:
  void start(size_t given_words, size_t generated_words);
  size_t given_words() const { return end_ - 1; }
  size_t generated_words() const { return words_; }

  // To be filled in: the probabilities of a generated word under each given word.
  float* emissions(size_t word) { return &emissions_[word * width_ + 1]; }
  // The weight of generating it without a link.
  void set_unlinked(size_t word, float weight) { unlinked_[word] = weight; }
  // The weights of the jumps from a place, for all but the end.
  void set_jumps(size_t place, const Jumps& weights);

  // Each computes the posteriors: the first as if all jumps were equally likely, as in IBM's model 1.
  void infer_without_jumps();
  void infer();
  void infer_and_count_jumps();

  // The probabilities that a generated word is linked to each given word, and to none.
  const float* posteriors(size_t word) const { return &posteriors_[word * width_ + 1]; }
  float unlinked_posterior(size_t word) const;
  float expected_jumps(size_t place, int kind) const {
    return jump_sums_[kind][kMargin + place] * jumps_[kind][kMargin + place];
  }

 private:
  // Loops go over four places at a time, and may read kNear places beyond each end of a row.
  static constexpr size_t kMargin = 8, kRoom = kMaxModelWords + 4;
  using Row = std::array<float, kMargin + kRoom + kMargin>;
  static float* places(Row& row) { return row.data() + kMargin; }

  void forward();
  template <bool kCountsJumps>
  void backward();

  size_t end_ = 0, words_ = 0, width_ = 0;  // the end's place, the generated words, and the length of a row
  std::vector<float> emissions_, posteriors_, reached_;  // a row for each generated word, and one for the end
  float unlinked_[kMaxModelWords + 1], scales_[kMaxModelWords + 1];
  std::array<Row, kJumpKinds> jumps_{}, jump_sums_{};  // by kind, then by the place that is left
};

}  // namespace shardtune
