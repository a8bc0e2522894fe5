#include "pipeline/learning/native/envelope.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardtune {
namespace {

struct Change {
  double step;
  int64_t from, to;
};

// The row that is best just after `step`.
int64_t best_after(Span<double> scores, Span<double> slopes, int64_t begin, int64_t end, double step) {
  auto merit = [&](int64_t row) {
    return std::isinf(step) ? std::pair(-slopes[row], scores[row])
                            : std::pair(scores[row] + step * slopes[row], slopes[row]);
  };
  int64_t best = begin;
  auto best_merit = merit(best);
  for (int64_t row = begin + 1; row < end; ++row) {
    if (auto candidate = merit(row); candidate > best_merit) {
      best = row;
      best_merit = candidate;
    }
  }
  return best;
}

}  // namespace

// An envelope has few pieces, so looking through the steeper rows for each piece is quicker than sorting all rows.
Envelopes upper_envelopes(Span<double> scores, Span<double> slopes, Span<int64_t> starts, double low, double high) {
  Envelopes found;
  std::vector<Change> changes;
  std::vector<int64_t> steeper;
  for (size_t list = 0; list + 1 < starts.size(); ++list) {
    int64_t best = best_after(scores, slopes, starts[list], starts[list + 1], low);
    found.first.push_back(best);
    steeper.resize(starts[list + 1] - starts[list]);
    size_t count = 0;
    for (int64_t row = starts[list]; row < starts[list + 1]; ++row) {
      steeper[count] = row;
      // Only a row that has passed the best one by the end of the line can take over.
      count += (slopes[row] > slopes[best]) & (scores[best] - scores[row] < high * (slopes[row] - slopes[best]));
    }
    for (double reached = low; count > 0;) {
      Change next{high, best, -1};
      size_t kept = 0;
      for (size_t i = 0; i < count; ++i) {
        int64_t row = steeper[i];
        if (slopes[row] <= slopes[best]) continue;
        steeper[kept++] = row;
        double step = (scores[best] - scores[row]) / (slopes[row] - slopes[best]);
        if (step < next.step || (step == next.step && next.to >= 0 && slopes[row] > slopes[next.to]))
          next = {step, best, row};
      }
      if (next.to < 0) break;
      reached = next.step = std::max(next.step, reached);  // rounding must not put one list's changes out of order
      changes.push_back(next);
      best = next.to;
      count = kept;
    }
  }
  std::stable_sort(changes.begin(), changes.end(), [](const Change& a, const Change& b) { return a.step < b.step; });
  for (const Change& change : changes) {
    found.steps.push_back(change.step);
    found.from.push_back(change.from);
    found.to.push_back(change.to);
  }
  return found;
}

}  // namespace shardtune
