// Word alignment as in Dyer, Chahuneau and Smith (2013), in both directions at once.
#pragma once

#include <atomic>
#include <map>

#include "pipeline/translation/model/native/numbered_bitext.h"

namespace shardtune {

// `expect` and `align` may run on several ranges of sentences at once. Expected counts are summed as
// integers, so the result does not depend on how the sentences are shared out.
class Aligner {
 public:
  explicit Aligner(const NumberedBitext& bitext);
  void expect(size_t begin, size_t end);
  void maximize();
  Alignment align(size_t begin, size_t end) const;

 private:
  // One way of generating the words of one side from those of the other.
  struct Direction {
    const Side* given;
    const Side* generated;
    double tension = 4;
    std::vector<float> probabilities;  // by word pair
    std::vector<std::atomic<int64_t>> counts;
    std::vector<uint32_t> given_words;                   // by word pair
    std::vector<uint32_t> null_pairs;                    // by generated word
    std::atomic<int64_t> distance{0};                    // from the diagonal, summed over the expected links
    std::map<std::pair<size_t, size_t>, size_t> shapes;  // how many sentences have these two lengths
  };

  template <class Visit>
  void each_word(size_t sentence, std::vector<uint32_t>& pairs, Visit visit) const;
  uint32_t add_pair(uint32_t source, uint32_t target);
  static void estimate_tension(Direction& direction);

  const NumberedBitext& bitext_;
  FlatMap<uint32_t> pairs_;
  Direction directions_[2];  // source to target, and back
  int updates_ = 0;
};

// grow-diag-final-and (Koehn, Och and Marcu 2003). Appends a row.
void symmetrize(const std::vector<Point>& forward, const std::vector<Point>& backward, Alignment& out);

}  // namespace shardtune
