// The pairwise loss of one list, without going through its pairs: a list of n candidates takes n log n steps.
#pragma once

#include <cstdint>
#include <vector>

#include "shards/native/span.h"

namespace shardtune {

// Candidates are numbered by gold rank, best first. Those from `first` to before `last` meet all from `start` on.
struct PairRange {
  size_t first, last, start;
};

// A pair counts if the better candidate's gold score is higher, by `threshold` or more, and its model score leads by
// `margin` or less. It counts for 1, or if `scaled` for the difference of the gold scores.
struct PairTerms {
  double margin, threshold;
  bool scaled;
};

struct PairSums {
  std::vector<double> factors;  // of each candidate: its pairs as the better one, less those as the worse one
  int64_t pairs;
};

// The model scores must be finite.
PairSums sum_pairs(Span<double> gold, Span<double> model, const std::vector<PairRange>& ranges, PairTerms terms);

}  // namespace shardtune
