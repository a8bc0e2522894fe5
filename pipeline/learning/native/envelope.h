// The inner loop of the line search (Och 2003): where along a line each list's best candidate changes.
#pragma once

#include <cstdint>
#include <vector>

#include "shards/native/span.h"

namespace shardtune {

// The best rows at the start of the line, and all changes after it, ordered by their step.
struct Envelopes {
  std::vector<int64_t> first;  // a row for each list
  std::vector<double> steps;
  std::vector<int64_t> from, to;
};

// Row r scores scores[r] + step * slopes[r], for steps from `low` to `high`, which may be infinite. List i has the
// rows starts[i] to starts[i + 1], and is not empty. Among rows that are equal everywhere, the first is the best.
Envelopes upper_envelopes(Span<double> scores, Span<double> slopes, Span<int64_t> starts, double low, double high);

}  // namespace shardtune
