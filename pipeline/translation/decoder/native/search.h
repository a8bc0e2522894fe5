// Cube pruning (Chiang 2007): fills each cell of the chart with its best hypotheses.
//
// A hypothesis enters the queue with its whole score, but for the features of target words that reach across the
// seams between its rule and its children. Most hypotheses never leave the queue, so those features are added only to
// the ones that do, before these are merged and sorted.
#pragma once

#include "pipeline/translation/decoder/native/chart.h"
#include "pipeline/translation/decoder/native/feature_set.h"
#include "pipeline/translation/decoder/native/forest.h"
#include "pipeline/translation/decoder/native/rule_scorer.h"
#include "pipeline/translation/decoder/native/score_queue.h"
#include "pipeline/translation/decoder/native/span_scorer.h"

namespace shardtune {

struct SearchOptions {
  size_t pop_limit;   // per cell; 0 for none, which gives the exact intersection
  RuleRef goal_rule;  // the unary rule, without features, that ends every derivation
  // The glue rule that starts every derivation, if there is one. It takes <s> early, so that hypotheses from
  // word 0 are scored exactly on their left, and more of them merge.
  const Grammar::Group* opening_rule;
};

class Search {
 public:
  Search(const Vocabulary& vocabulary, LanguageModels& models, Forest& forest, Interrupts& interrupts)
      : models_(models), forest_(forest), interrupts_(interrupts), sink_(vocabulary) {}
  // `functions` must last until `run` is done.
  void start_sentence(const Functions& functions, PaddedSource source, NameTable& names, Span<double> weights);
  // Fills the forest with the derivations of the cell `top`.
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
    double of_rule;  // the part of it that does not depend on the children
    State state;
    uint32_t place;  // in `places_`: its rule, then an item for each child
    uint32_t cube;
  };

  void fill(int32_t cell);
  void start_cube(Range rules, Span<int32_t> children);
  void open_rule(uint32_t cube);
  double score_in_span(uint32_t rule, const Cube& cube);
  template <class Chain, class Arity>
  Fragment join(uint32_t place, Arity arity);
  template <class Arity>
  double push(uint32_t place, uint32_t cube, double of_rule, Arity arity);
  void push_all_children(uint32_t cube);
  template <class Arity>
  void push_neighbours(Hypothesis from, Arity arity);
  Boundary join_boundaries(const Hypothesis& hypothesis);
  void record_with_seams();
  template <class Arity>
  void record(const Hypothesis& hypothesis, uint64_t key, uint32_t boundary, Arity arity);
  Range pop_items(size_t limit);
  void sort_items(uint32_t first);
  void clear_cell();

  LanguageModels& models_;
  Forest& forest_;
  Interrupts& interrupts_;
  FeatureSink sink_;
  SpanScorer spans_{sink_};
  TargetScorer targets_{sink_};
  RuleScorer rules_{models_, targets_, sink_, forest_.rules};
  const Chart* chart_ = nullptr;
  SearchOptions options_{};
  std::vector<Range> items_of_;  // by cell
  Stack<Boundary> boundaries_;   // of the items
  double hope_ = 0, ahead_ = 0;
  // Of the cell that is being filled
  Extent span_{};
  bool is_goal_ = false;  // then its one rule has no features, and all hypotheses merge
  std::vector<Extent> gaps_;
  std::vector<Cube> cubes_;
  Stack<Hypothesis> hypotheses_;
  std::vector<uint32_t> popped_;         // hypotheses that wait for the score of their seams
  std::vector<uint32_t> bundle_starts_;  // of each of those, in the sink
  Stack<uint32_t> places_;
  std::vector<Range> ranges_;
  ScoreQueue queue_;
  double best_pushed_ = 0, front_ = 0;  // the front is the score down to which the queue has been taken
  std::vector<Forest::Item> unsorted_;
  FlatMap<bool> pushed_;  // where several neighbours lead to one hypothesis
  FlatMap<uint32_t> item_of_state_;
};

}  // namespace shardtune
