#include <random>

#include "pipeline/translation/decoder/native/forest.h"

namespace shardtune {
namespace {

// Draws derivations top down, each edge by its share of its item's inside score.
class Sampler {
 public:
  Sampler(const Forest& forest, uint64_t seed) : forest_(forest), random_(seed), masses_(forest.edges.size()) {
    // An item's surplus is the log of its inside score over that of its best derivation.
    std::vector<double> surplus;
    for (const Forest::Item& item : forest.items) {
      double largest = -HUGE_VAL, total = 0;
      each_edge(item, [&](int32_t id, const Forest::Edge& edge) {
        masses_[id] = edge.score - item.score;
        for (uint32_t child : forest.children_of(edge)) masses_[id] += surplus[child];
        largest = std::max(largest, masses_[id]);
      });
      each_edge(item, [&](int32_t id, const Forest::Edge&) { total += masses_[id] = std::exp(masses_[id] - largest); });
      each_edge(item, [&](int32_t id, const Forest::Edge&) { masses_[id] /= total; });
      surplus.push_back(largest + std::log(total));
    }
  }

  // Returns the score of the derivation that it appends.
  double draw(uint32_t item, Derivations& out) {
    double rest = (random_() >> 11) * 0x1p-53;
    int32_t id = forest_.items[item].first_edge;
    while ((rest -= masses_[id]) >= 0 && forest_.edges[id].next != Forest::kNone) id = forest_.edges[id].next;
    const Forest::Edge& edge = forest_.edges[id];
    double score = edge.score;
    out.push_back(id);
    for (Symbol symbol : forest_.rules[edge.rule].symbols) {
      if (!is_nonterminal(symbol)) continue;
      uint32_t child = forest_.children[edge.children + ~symbol];
      score += draw(child, out) - forest_.items[child].score;
    }
    return score;
  }

 private:
  template <class Visit>
  void each_edge(const Forest::Item& item, Visit visit) const {
    for (int32_t id = item.first_edge; id != Forest::kNone; id = forest_.edges[id].next) visit(id, forest_.edges[id]);
  }

  const Forest& forest_;
  std::mt19937_64 random_;
  std::vector<double> masses_;  // each edge's share of its item
};

}  // namespace

Derivations sample_derivations(const Forest& forest, size_t k, uint64_t seed, Interrupts& interrupts) {
  Sampler sampler(forest, seed);
  std::vector<std::pair<double, Derivations>> draws(k);
  for (auto& [score, derivation] : draws) {
    score = sampler.draw(forest.goal(), derivation);
    interrupts.count(derivation.size());
  }
  std::stable_sort(draws.begin(), draws.end(), [](auto& a, auto& b) { return a.first > b.first; });
  Derivations derivations;
  for (const auto& draw : draws) derivations.insert(derivations.end(), draw.second.begin(), draw.second.end());
  return derivations;
}

}  // namespace shardtune
