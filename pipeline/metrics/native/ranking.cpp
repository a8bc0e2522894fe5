#include "pipeline/metrics/native/ranking.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <tuple>
#include <utility>

namespace shardtune {
namespace {

// A pair is left out of the loss unless one of the two ranks this high, so its cost grows only linearly with a list.
constexpr size_t kLeastLambdaDepth = 30, kMostLambdaDepth = 1000;
constexpr size_t kEvenPairs = 10000;  // with evenness, ranks count until they make about so many pairs
constexpr double kGrain = 0x1p-32;    // each pair's share is a multiple of this, so that sums are exact

// Candidates with equal scores, and where they stand.
struct Tie {
  size_t size;
  double gain;             // of them all
  size_t first = 0;        // their first rank
  double gain_before = 0;  // of all that rank higher
};

// The grades of one list, and its measure under given scores.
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

  RankingMeasure::Kind kind() const { return kind_; }
  size_t size() const { return gains_.size(); }
  size_t depth() const { return depth_; }
  double gain(size_t candidate) const { return gains_[candidate]; }
  double normalised(double sum) const {
    return ideal_ > 0 && kind_ != RankingMeasure::kReciprocalRank ? sum / ideal_ : sum;
  }

  // Calls `add` with what each rank of a tie adds to the sum. The formulas are those of McSherry and Najork (2008).
  template <class Add>
  void terms_of(const Tie& tie, Add add) const {
    if (tie.gain == 0 || (kind_ == RankingMeasure::kReciprocalRank && tie.gain_before > 0)) return;
    const double tied = tie.size, gain = tie.gain;
    double none_yet = 1;  // the chance that no earlier place of the tie holds a relevant candidate
    for (size_t rank = tie.first; rank < std::min(tie.first + tie.size, depth_); ++rank) {
      const double place = rank - tie.first;
      if (kind_ == RankingMeasure::kNdcg) {
        add(gain / tied * discounts_[rank]);
      } else if (kind_ == RankingMeasure::kAveragePrecision) {
        add(gain / tied * (tie.gain_before + 1 + place * (gain - 1) / std::max(1.0, tied - 1)) / (rank + 1));
      } else {
        add(none_yet * gain / (tied - place) / (rank + 1));
        none_yet *= 1 - gain / (tied - place);
      }
    }
  }

  double measure(const double* scores) {
    std::sort(order_.begin(), order_.end(),
              [&](size_t a, size_t b) { return scores[a] > scores[b] || (scores[a] == scores[b] && a < b); });
    double sum = 0, before = 0;
    for (size_t first = 0, end = 0; first < depth_ && scores[order_[first]] != -HUGE_VAL; first = end) {
      double gain = gains_[order_[end++]];
      while (end < order_.size() && scores[order_[end]] == scores[order_[first]]) gain += gains_[order_[end++]];
      terms_of({end - first, gain, first, before}, [&](double term) { sum += term; });
      before += gain;
    }
    return normalised(sum);
  }

  Lambdas lambdas(const double* scores, double evenness) {
    Lambdas found{std::vector<double>(order_.size()), 0};
    measure(scores);
    std::vector<double> discounts;
    for (size_t rank = 0; rank < order_.size(); ++rank)
      discounts.push_back(kind_ == RankingMeasure::kNdcg ? 1 / std::log2(rank + 2.0) : 1 / (rank + 1.0));
    size_t depth = std::clamp(depth_, kLeastLambdaDepth, kMostLambdaDepth);
    depth = std::min(size(), evenness > 0 && size() ? std::max(depth, kEvenPairs / size()) : depth);
    const auto each_pair = [&](auto visit) {
      for (size_t high = 0; high < depth; ++high) {
        for (size_t low = high + 1; low < size(); ++low) {
          size_t better = order_[high], worse = order_[low];
          if (gains_[better] == gains_[worse]) continue;
          if (gains_[better] < gains_[worse]) std::swap(better, worse);
          visit(better, worse, (gains_[better] - gains_[worse]) * (discounts[high] - discounts[low]) / ideal_);
        }
      }
    };
    double effects = 0, pairs = 0;
    if (evenness > 0) each_pair([&](size_t, size_t, double effect) { effects += effect, ++pairs; });
    const double even = pairs > 0 ? evenness * effects / pairs : 0;
    each_pair([&](size_t better, size_t worse, double effect) {
      const double counts = (1 - evenness) * effect + even;
      const double share = std::rint(counts / (1 + std::exp(scores[better] - scores[worse])) / kGrain) * kGrain;
      found.factors[better] += share;
      found.factors[worse] -= share;
      ++found.pairs;
    });
    return found;
  }

 private:
  RankingMeasure::Kind kind_;
  size_t depth_;
  std::vector<size_t> order_;
  std::vector<double> gains_, discounts_;
  double ideal_ = 0;
};

// Along a line, measures are whole multiples of this, so that the changes of candidates that swap alike cancel exactly.
constexpr double kLineGrain = 0x1p-40;

struct Change {
  double step;
  int64_t grains;  // that the measure gains there
  bool operator<(const Change& other) const { return step < other.step; }
};

// One list's measure along a line. It is a sum over the relevant candidates, and each one's term depends only on what
// ranks higher. So each is followed by itself, through the steps at which others pass it.
class ListAlongLine {
 public:
  ListAlongLine(const GradedList& list, const double* scores, const double* slopes, double low, double high)
      : list_(list), low_(low), high_(high) {
    std::vector<std::tuple<double, double, double>> sorted;
    for (size_t i = 0; i < list.size(); ++i) sorted.emplace_back(scores[i], slopes[i], list.gain(i));
    std::sort(sorted.begin(), sorted.end());
    for (auto [score, slope, gain] : sorted) {
      if (lines_.empty() || lines_.back().score != score || lines_.back().slope != slope)
        lines_.push_back({score, slope, 0, 0});
      ++lines_.back().size;
      lines_.back().gain += gain;
    }
    // In random order, a few lines show that a candidate never counts. The order changes no result.
    std::shuffle(lines_.begin(), lines_.end(), std::minstd_rand());
  }

  // Returns the measure at the low end, and appends its changes.
  int64_t trace(std::vector<Change>& changes) {
    int64_t at_low = 0;
    std::vector<Change> own;
    for (const Line& line : lines_)
      if (line.gain > 0) at_low += follow(line, own);
    std::sort(own.begin(), own.end());
    for (auto next = own.begin(); next != own.end();) {
      Change sum{next->step, 0};
      for (; next != own.end() && next->step == sum.step; ++next) sum.grains += next->grains;
      if (sum.grains) changes.push_back(sum);
    }
    return at_low;
  }

 private:
  // The candidates that are tied at every step.
  struct Line {
    double score, slope;
    size_t size;
    double gain;
  };

  struct Crossing {
    double step;
    const Line* other;
    bool operator<(const Crossing& crossing) const { return step < crossing.step; }
    bool operator>(const Crossing& crossing) const { return step > crossing.step; }
  };

  // Keeps the first crossings in this order, as many as there are ranks that count. Once full, they are a heap.
  template <class Order>
  void keep(std::vector<Crossing>& kept, Crossing crossing, Order order) const {
    if (kept.size() < list_.depth()) {
      kept.push_back(crossing);
      if (kept.size() == list_.depth()) std::make_heap(kept.begin(), kept.end(), order);
    } else if (order(crossing, kept.front())) {
      std::pop_heap(kept.begin(), kept.end(), order);
      kept.back() = crossing;
      std::push_heap(kept.begin(), kept.end(), order);
    }
  }

  // Finds the first lines that rise above this one and the last that fall below it, and adds those that stay above to
  // `tie`. Further ones cross where the line is too low to count anyway. False if it counts at no step.
  bool find_crossings(const Line& line, Tie& tie) {
    rising_.clear();
    falling_.clear();
    double from = -HUGE_VAL, to = HUGE_VAL;  // it counts only between these steps
    for (const Line& other : lines_) {
      const bool rises = other.slope > line.slope, parallel = other.slope == line.slope;
      const double step = parallel ? 0 : (other.score - line.score) / (line.slope - other.slope);
      if (parallel ? other.score <= line.score : rises ? step >= high_ : step <= low_) continue;  // never above
      const bool hides = list_.kind() == RankingMeasure::kReciprocalRank && other.gain > 0;
      if (parallel || (rises ? step <= low_ : step >= high_)) {
        tie.first += other.size;
        tie.gain_before += other.gain;
        if (hides || tie.first >= list_.depth()) return false;
      } else if (rises) {
        keep(rising_, {step, &other}, std::less<>());
        to = std::min({to, hides ? step : to, rising_.size() == list_.depth() ? rising_.front().step : to});
      } else {
        keep(falling_, {step, &other}, std::greater<>());
        from = std::max({from, hides ? step : from, falling_.size() == list_.depth() ? falling_.front().step : from});
      }
      if (from >= to) return false;
    }
    return true;
  }

  // Returns the line's term at the low end, and appends its changes.
  int64_t follow(const Line& line, std::vector<Change>& changes) {
    Tie tie{line.size, line.gain};
    if (!find_crossings(line, tie)) return 0;
    for (const Crossing& crossing : falling_) {
      tie.first += crossing.other->size;
      tie.gain_before += crossing.other->gain;
    }
    std::vector<Crossing>& crossings = rising_;
    crossings.insert(crossings.end(), falling_.begin(), falling_.end());
    std::sort(crossings.begin(), crossings.end());
    const int64_t at_low = grains_of(tie);
    int64_t last = at_low;
    for (auto [step, other] : crossings) {
      const int sign = other->slope > line.slope ? 1 : -1;
      tie.first += sign * other->size;
      tie.gain_before += sign * other->gain;
      const int64_t now = grains_of(tie);
      if (now != last) changes.push_back({step, now - last});
      last = now;
    }
    return at_low;
  }

  int64_t grains_of(const Tie& tie) const {
    int64_t grains = 0;
    list_.terms_of(tie, [&](double term) { grains += int64_t(list_.normalised(term) / kLineGrain); });
    return grains;
  }

  const GradedList& list_;
  double low_, high_;
  std::vector<Line> lines_;
  std::vector<Crossing> rising_, falling_;
};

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

Lambdas lambdas(RankingMeasure measure, Span<double> grades, Span<double> scores, double evenness) {
  return GradedList(measure, grades.begin(), grades.size()).lambdas(scores.begin(), evenness);
}

MeasureAlongLine measure_along_line(RankingMeasure measure, Span<double> grades, Span<double> scores,
                                    Span<double> slopes, Span<int64_t> starts, double low, double high) {
  std::vector<Change> changes;
  int64_t sum = 0;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    const size_t first = starts[i];
    const GradedList list(measure, grades.begin() + first, starts[i + 1] - first);
    sum += ListAlongLine(list, scores.begin() + first, slopes.begin() + first, low, high).trace(changes);
  }
  std::stable_sort(changes.begin(), changes.end());
  MeasureAlongLine line{{}, {sum * kLineGrain}};
  for (auto [step, grains] : changes) {
    line.steps.push_back(step);
    line.sums.push_back((sum += grains) * kLineGrain);
  }
  return line;
}

}  // namespace shardtune
