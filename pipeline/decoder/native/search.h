// Cube pruning (Chiang 2007): fills each cell of the chart with its best hypotheses under the language
// models.
#pragma once

#include "pipeline/decoder/native/chart.h"
#include "pipeline/decoder/native/forest.h"
#include "pipeline/decoder/native/rule_scorer.h"

namespace shardtune {

struct SearchOptions {
  size_t pop_limit;   // per cell; SIZE_MAX gives the exact intersection
  RuleRef goal_rule;  // the unary rule, without features, that ends every derivation
  // The glue rule that starts every derivation, if there is one. It takes <s> early, so that hypotheses from
  // word 0 are scored exactly on their left, and more of them merge.
  const Grammar::Group* opening_rule;
};

class Search {
 public:
  Search(LanguageModels& models, RuleScorer& rules, Forest& forest)
      : models_(models), rules_(rules), forest_(forest) {}
  void run(const Chart& chart, int32_t top, const SearchOptions& options);

 private:
  using Range = RuleScorer::Range;
  // A corner of a cube: at `place` in `places_`, its rule and then an item for each child.
  struct Hypothesis {
    double score;
    State state;
    uint32_t place;
    uint32_t ranges;  // in `ranges_`, the extent of each of these dimensions
    uint32_t arity;
  };

  void fill(int32_t cell);
  void start_cube(Range rules, Span<int32_t> children);
  void push(uint32_t place, uint32_t ranges, uint32_t arity);
  void push_neighbours(Hypothesis hypothesis);
  Range pop_items(size_t limit, bool is_goal);

  LanguageModels& models_;
  RuleScorer& rules_;
  Forest& forest_;
  const Chart* chart_ = nullptr;
  SearchOptions options_{};
  std::vector<Range> items_of_;  // by cell
  std::vector<Hypothesis> hypotheses_;
  std::vector<uint32_t> places_;
  std::vector<Range> ranges_;
  std::vector<uint64_t> queue_;
  FlatMap<uint32_t> item_of_state_;
};

}  // namespace shardtune
