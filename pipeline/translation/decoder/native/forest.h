// What the search leaves behind: hypotheses, merged where no feature can tell them apart.
#pragma once

#include "pipeline/lm/native/fragment_scorer.h"
#include "pipeline/native/stack.h"
#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/decoder/native/interrupts.h"

namespace shardtune {

struct Forest {
  static constexpr int32_t kNone = -1;

  struct Item : Fragment {  // with the score of its best derivation
    int32_t first_edge, best_edge;
    Extent span;
    uint32_t boundary;  // where the search keeps its state for the features of target words
  };
  struct Rule : RuleRef {  // with what a walk through the forest needs at hand
    explicit Rule(RuleRef rule) : RuleRef(rule), arity(rule.group().arity), symbols(rule.target()) {}
    uint32_t arity;
    Span<Symbol> symbols;  // of the target
  };
  struct Edge {
    double score;       // of the best derivation that ends in it
    uint32_t rule;      // in `rules`
    uint32_t children;  // the first, in `children`
    int32_t next;       // into the same item
  };

  Span<uint32_t> children_of(const Edge& edge) const {
    return {children.data() + edge.children, rules[edge.rule].arity};
  }
  uint32_t goal() const { return items.size() - 1; }

  std::vector<Rule> rules;
  std::vector<Item> items;  // children come before their parents
  Stack<Edge> edges;
  Stack<uint32_t> children;
};

// Derivations, best first and one after another. Each is its edges, top down and in the order of the target.
using Derivations = std::vector<uint32_t>;

// k draws, each with a probability in proportion to exp(score), sorted by score.
Derivations sample_derivations(const Forest& forest, size_t k, uint64_t seed, Interrupts& interrupts);

}  // namespace shardtune
