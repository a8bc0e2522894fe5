#include "pipeline/metrics/native/ranking.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace shardtune {
namespace {

// A pair is left out of the loss unless one of the two ranks this high, so its cost grows only linearly with a list.
constexpr size_t kLeastLambdaDepth = 30, kMostLambdaDepth = 1000;
constexpr double kGrain = 0x1p-32;  // each pair's share is a multiple of this, so that sums are exact

// One list, which is measured under one set of scores after another.
class GradedList {
 public:
  GradedList(RankingMeasure measure, const double* grades, size_t size)
      : kind_(measure.kind), depth_(std::min(measure.depth, size)), order_(size) {
    for (size_t i = 0; i < size; ++i)
      gains_.push_back(grades[i] <= 0 ? 0 : kind_ == RankingMeasure::kNdcg ? std::exp2(grades[i]) - 1 : 1);
    std::iota(order_.begin(), order_.end(), 0);
    std::vector<double> best = gains_;
    std::sort(best.begin(), best.end(), std::greater<>());
    if (kind_ != RankingMeasure::kNdcg) ideal_ = std::accumulate(best.begin(), best.end(), 0.0);
    for (size_t rank = 0; kind_ == RankingMeasure::kNdcg && rank < depth_; ++rank) {
      discounts_.push_back(1 / std::log2(rank + 2.0));
      ideal_ += best[rank] * discounts_.back();
    }
  }

  bool differ(size_t one, size_t other) const { return gains_[one] != gains_[other]; }

  double measure(const double* scores) {
    std::sort(order_.begin(), order_.end(),
              [&](size_t a, size_t b) { return scores[a] > scores[b] || (scores[a] == scores[b] && a < b); });
    return of_order(scores);
  }

  // The same, but quicker for scores that order the candidates nearly as the last ones did.
  double measure_again(const double* scores) {
    for (size_t i = 1; i < order_.size(); ++i)
      for (size_t j = i; j > 0 && scores[order_[j]] > scores[order_[j - 1]]; --j) std::swap(order_[j], order_[j - 1]);
    return of_order(scores);
  }

  Lambdas lambdas(const double* scores) {
    Lambdas found{std::vector<double>(order_.size()), 0};
    measure(scores);
    std::vector<double> discounts;
    for (size_t rank = 0; rank < order_.size(); ++rank)
      discounts.push_back(kind_ == RankingMeasure::kNdcg ? 1 / std::log2(rank + 2.0) : 1 / (rank + 1.0));
    const size_t depth = std::min(order_.size(), std::clamp(depth_, kLeastLambdaDepth, kMostLambdaDepth));
    for (size_t high = 0; high < depth; ++high) {
      for (size_t low = high + 1; low < order_.size(); ++low) {
        size_t better = order_[high], worse = order_[low];
        if (!differ(better, worse)) continue;
        if (gains_[better] < gains_[worse]) std::swap(better, worse);
        const double effect = (gains_[better] - gains_[worse]) * (discounts[high] - discounts[low]) / ideal_;
        const double share = std::rint(effect / (1 + std::exp(scores[better] - scores[worse])) / kGrain) * kGrain;
        found.factors[better] += share;
        found.factors[worse] -= share;
        ++found.pairs;
      }
    }
    return found;
  }

 private:
  // The formulas for a group of tied candidates are those of McSherry and Najork (2008).
  double of_order(const double* scores) const {
    double sum = 0;
    double before = 0;  // the gain of the earlier groups
    for (size_t first = 0, end = 0; first < depth_ && scores[order_[first]] != -HUGE_VAL; first = end) {
      double gain = gains_[order_[end++]];
      while (end < order_.size() && scores[order_[end]] == scores[order_[first]]) gain += gains_[order_[end++]];
      if (gain == 0) continue;
      const double tied = end - first;
      double none_yet = 1;  // the chance that no earlier place of the group holds a relevant candidate
      for (size_t rank = first; rank < std::min(end, depth_); ++rank) {
        const double place = rank - first;
        if (kind_ == RankingMeasure::kNdcg) {
          sum += gain / tied * discounts_[rank];
        } else if (kind_ == RankingMeasure::kAveragePrecision) {
          sum += gain / tied * (before + 1 + place * (gain - 1) / std::max(1.0, tied - 1)) / (rank + 1);
        } else {
          sum += none_yet * gain / (tied - place) / (rank + 1);
          none_yet *= 1 - gain / (tied - place);
        }
      }
      if (kind_ == RankingMeasure::kReciprocalRank) return sum;
      before += gain;
    }
    return ideal_ > 0 ? sum / ideal_ : 0;
  }

  RankingMeasure::Kind kind_;
  size_t depth_;
  std::vector<size_t> order_;
  std::vector<double> gains_, discounts_;
  double ideal_ = 0;
};

// The steps between `low` and `high` at which two candidates of different gain change places, in rising order.
std::vector<double> crossings(const GradedList& list, const double* scores, const double* slopes, size_t size,
                              double low, double high) {
  std::vector<double> steps;
  for (size_t i = 0; i < size; ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (!list.differ(i, j) || slopes[i] == slopes[j]) continue;
      double step = (scores[j] - scores[i]) / (slopes[i] - slopes[j]);
      if (low < step && step < high) steps.push_back(step);
    }
  }
  std::sort(steps.begin(), steps.end());
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  return steps;
}

// A step between two others, of which either may be endless.
double within(double low, double high) {
  if (std::isinf(low)) return std::isinf(high) ? 0 : high - std::max(1.0, std::abs(high));
  return std::isinf(high) ? low + std::max(1.0, std::abs(low)) : low / 2 + high / 2;
}

}  // namespace

std::vector<double> measure_lists(RankingMeasure measure, Span<double> grades, Span<double> scores,
                                  Span<int64_t> starts) {
  std::vector<double> found;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    GradedList list(measure, grades.begin() + starts[i], starts[i + 1] - starts[i]);
    found.push_back(list.measure(scores.begin() + starts[i]));
  }
  return found;
}

Lambdas lambdas(RankingMeasure measure, Span<double> grades, Span<double> scores) {
  return GradedList(measure, grades.begin(), grades.size()).lambdas(scores.begin());
}

MeasureAlongLine measure_along_line(RankingMeasure measure, Span<double> grades, Span<double> scores,
                                    Span<double> slopes, Span<int64_t> starts, double low, double high) {
  std::vector<std::pair<double, double>> changes;  // a step, and what the sum gains there
  MeasureAlongLine line{{}, {0}};
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    const size_t first = starts[i], size = starts[i + 1] - first;
    GradedList list(measure, grades.begin() + first, size);
    const std::vector<double> steps = crossings(list, scores.begin() + first, slopes.begin() + first, size, low, high);
    std::vector<double> moved(size);
    double last = 0;
    for (size_t at = 0; at <= steps.size(); ++at) {
      const double step = within(at ? steps[at - 1] : low, at < steps.size() ? steps[at] : high);
      for (size_t row = 0; row < size; ++row) moved[row] = scores[first + row] + step * slopes[first + row];
      const double value = at ? list.measure_again(moved.data()) : list.measure(moved.data());
      if (at == 0) line.sums[0] += value;
      if (at > 0 && value != last) changes.emplace_back(steps[at - 1], value - last);
      last = value;
    }
  }
  std::sort(changes.begin(), changes.end());
  for (auto [step, gain] : changes) {
    line.steps.push_back(step);
    line.sums.push_back(line.sums.back() + gain);
  }
  return line;
}

}  // namespace shardtune
