#include "pipeline/learning/native/pairs.h"

#include <algorithm>
#include <numeric>

namespace shardtune {
namespace {

struct GoldTally {
  int64_t count = 0;
  double gold = 0;
};

// Fenwick's tree: candidates are added at their places, and counted up to a place.
class Tallies {
 public:
  explicit Tallies(size_t size) : nodes_(size + 1) {}

  void add(size_t place, double gold) {
    for (size_t node = place + 1; node < nodes_.size(); node += node & -node) {
      ++nodes_[node].count;
      nodes_[node].gold += gold;
    }
  }

  GoldTally before(size_t end) const {
    GoldTally sum;
    for (size_t node = end; node > 0; node &= node - 1) {
      sum.count += nodes_[node].count;
      sum.gold += nodes_[node].gold;
    }
    return sum;
  }

 private:
  std::vector<GoldTally> nodes_;
};

}  // namespace

// A candidate's partners form a range by gold score, and another by model score. A sweep by gold score adds those of
// the first range to a tree in the order of the model scores, which then counts the second.
PairSums sum_pairs(Span<double> gold, Span<double> model, const std::vector<PairRange>& ranges, PairTerms terms) {
  const size_t size = gold.size();
  std::vector<size_t> rising(size), place(size);
  std::iota(rising.begin(), rising.end(), 0);
  std::stable_sort(rising.begin(), rising.end(), [&](size_t a, size_t b) { return model[a] < model[b]; });
  for (size_t i = 0; i < size; ++i) place[rising[i]] = i;
  const auto apart = [&](size_t better, size_t worse) {
    return gold[better] > gold[worse] && gold[better] - gold[worse] >= terms.threshold;
  };
  const auto close = [&](size_t better, size_t worse) { return model[better] - model[worse] <= terms.margin; };
  const auto leading = [&](auto holds) {
    return std::partition_point(rising.begin(), rising.end(), holds) - rising.begin();
  };

  PairSums sums{std::vector<double>(size), 0};
  const auto credit = [&](size_t candidate, GoldTally partners, int sign) {
    sums.factors[candidate] += terms.scaled ? partners.count * gold[candidate] - partners.gold : sign * partners.count;
  };
  for (auto [first, last, start] : ranges) {
    Tallies worse(size), better(size);  // by falling model score, and by rising
    for (size_t i = last, next = size; i-- > first;) {
      for (; next > start && apart(i, next - 1); --next) worse.add(size - 1 - place[next - 1], gold[next - 1]);
      const GoldTally partners = worse.before(size - leading([&](size_t j) { return !close(i, j); }));
      credit(i, partners, 1);
      sums.pairs += partners.count;
    }
    for (size_t j = start, next = first; j < size; ++j) {
      for (; next < last && apart(next, j); ++next) better.add(place[next], gold[next]);
      credit(j, better.before(leading([&](size_t i) { return close(i, j); })), -1);
    }
  }
  return sums;
}

}  // namespace shardtune
