// Measures of a whole ranking. Candidates with equal scores count as the mean over all their orders.
#pragma once

#include <cstdint>
#include <vector>

#include "shards/native/span.h"

namespace shardtune {

struct RankingMeasure {
  enum Kind { kNdcg, kAveragePrecision, kReciprocalRank } kind;
  size_t depth;  // the ranks that count
};

// The measure of each list, from 0 to 1. List i has the candidates starts[i] to starts[i + 1]. A candidate is relevant
// if its grade is above 0, and a list without one measures 0. A score of -inf marks a candidate that was not retrieved.
std::vector<double> measure_lists(RankingMeasure measure, Span<double> grades, Span<double> scores,
                                  Span<int64_t> starts);

// The sum of the lists' measures under `scores + step * slopes`, as the step goes from `low` to `high`.
struct MeasureAlongLine {
  std::vector<double> steps;  // at which it changes, in rising order
  std::vector<double> sums;   // before the first step, and after each
};
MeasureAlongLine measure_along_line(RankingMeasure measure, Span<double> grades, Span<double> scores,
                                    Span<double> slopes, Span<int64_t> starts, double low, double high);

// Minus the gradient of LambdaRank's loss for one list. A pair counts for the difference of its gains, times that of
// the discounts of its ranks, over the best possible sum. NDCG has its own discounts, and the others one over the rank.
// The share `evenness` of what the pairs count together goes to all of them alike.
struct Lambdas {
  std::vector<double> factors;  // they sum to exactly zero
  int64_t pairs;
};
Lambdas lambdas(RankingMeasure measure, Span<double> grades, Span<double> scores, double evenness);

}  // namespace shardtune
