// Cube pruning (Chiang 2007): fills each cell of the chart with its best hypotheses under the language
// models.
#pragma once

#include "pipeline/translation/decoder/native/chart.h"
#include "pipeline/translation/decoder/native/forest.h"
#include "pipeline/translation/decoder/native/rule_scorer.h"
#include "pipeline/translation/decoder/native/score_queue.h"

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
  Search(LanguageModels& models, RuleScorer& rules, Forest& forest) : models_(models), rules_(rules), forest_(forest) {}
  void run(const Chart& chart, int32_t top, const SearchOptions& options);

 private:
  using Range = RuleScorer::Range;
  struct Cube {
    uint32_t ranges;  // in `ranges_`: its rules, then each child's items
    uint32_t arity;
    uint32_t next_rule;
    double best_rest;  // the most that the best children have added to the score of one of its rules
  };
  struct Hypothesis {
    double score;
    State state;
    uint32_t place;  // in `places_`: its rule, then an item for each child
    uint32_t cube;
  };

  void fill(int32_t cell);
  void start_cube(Range rules, Span<int32_t> children);
  void open_rule(uint32_t cube);
  template <class Arity>
  double push(uint32_t place, uint32_t cube, Arity arity);
  void push_all_children(uint32_t cube);
  template <class Arity>
  void push_neighbours(Hypothesis from, Arity arity);
  template <class Arity>
  void record(const Hypothesis& hypothesis, State state, Arity arity);
  Range pop_items(size_t limit, bool is_goal);
  void sort_items(uint32_t first);
  void clear_cell();

  LanguageModels& models_;
  RuleScorer& rules_;
  Forest& forest_;
  const Chart* chart_ = nullptr;
  SearchOptions options_{};
  std::vector<Range> items_of_;  // by cell
  double hope_ = 0, ahead_ = 0;
  // Of the cell that is being filled
  std::vector<Cube> cubes_;
  Stack<Hypothesis> hypotheses_;
  Stack<uint32_t> places_;
  std::vector<Range> ranges_;
  ScoreQueue queue_;
  double best_pushed_ = 0, front_ = 0;  // the front is the score down to which the queue has been taken
  std::vector<Forest::Item> unsorted_;
  FlatMap<bool> pushed_;  // where several neighbours lead to one hypothesis
  FlatMap<uint32_t> item_of_state_;
};

}  // namespace shardtune
