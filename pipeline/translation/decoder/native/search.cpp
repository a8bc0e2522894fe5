#include "pipeline/translation/decoder/native/search.h"

namespace shardtune {
namespace {

constexpr size_t kMaxEdges = 20'000'000;
constexpr size_t kMaxWaiting = 256;        // popped hypotheses whose seams are yet to be scored
constexpr double kHope = 2.5, kAhead = 2;  // in log10 probability; see open_rule
constexpr uint32_t kPending = 1u << 31;    // marks a cube's number in the queue, where others are hypotheses

// Calls `work` with the usual arities as constants, so that its loops over children are unrolled.
template <class Work>
void with_arity(size_t arity, Work work) {
  if (arity == 2) return work(std::integral_constant<size_t, 2>());
  if (arity == 1) return work(std::integral_constant<size_t, 1>());
  work(arity);
}

}  // namespace

void Search::start_sentence(const Functions& functions, PaddedSource source, NameTable& names, Span<double> weights) {
  sink_.start_scoring(names, weights);
  models_.start_sentence(names, weights);
  rules_.start_sentence(functions.of_rules);
  spans_.start_sentence(functions.of_spans, source);
  targets_.start_sentence(functions.of_targets, source.start, source.end);
}

void Search::run(const Chart& chart, int32_t top, const SearchOptions& options) {
  chart_ = &chart;
  options_ = options;
  const bool has_state = models_.size() > 0 || targets_.has_state();  // otherwise a cell has just one item
  if (options.pop_limit == 0 || !has_state) options_.pop_limit = SIZE_MAX;
  forest_.items.clear();
  forest_.edges.clear();
  forest_.children.clear();
  boundaries_.clear();
  is_goal_ = false;
  clear_cell();
  hope_ = kHope * models_.total_weight();
  ahead_ = kAhead * models_.total_weight();
  items_of_.assign(chart.cells.size(), Range{0, 0});
  fill(top);
  int markers = options.opening_rule ? RuleScorer::kEnd : RuleScorer::kStart | RuleScorer::kEnd;
  is_goal_ = true;
  start_cube(rules_.score(options.goal_rule, markers, false), {&top, 1});
  pop_items(SIZE_MAX);
}

// Top down, so that cells which no derivation uses stay empty.
void Search::fill(int32_t cell) {
  auto each_cube = [&](auto visit) {
    for (int32_t id = chart_->cells[cell].first_cube; id != Chart::kNone; id = chart_->cubes[id].next) {
      const Chart::Cube& cube = chart_->cubes[id];
      visit(cube.rules, Span<int32_t>(chart_->children.data() + cube.children, cube.rules.group().arity));
    }
  };
  each_cube([&](RuleRef, Span<int32_t> children) {
    for (int32_t child : children)
      if (!items_of_[child].end) fill(child);
  });
  span_ = chart_->cells[cell].span;
  each_cube([&](RuleRef rules, Span<int32_t> children) {
    bool opens = &rules.group() == options_.opening_rule;
    start_cube(rules_.score(rules, opens ? RuleScorer::kStart : RuleScorer::kNoMarker, true), children);
    if (opens) push_all_children(cubes_.size() - 1);
  });
  items_of_[cell] = pop_items(options_.pop_limit);
}

void Search::start_cube(Range rules, Span<int32_t> children) {
  Cube cube{static_cast<uint32_t>(ranges_.size()), static_cast<uint32_t>(children.size()), rules.begin, -HUGE_VAL};
  ranges_.push_back(rules);
  for (int32_t child : children) ranges_.push_back(items_of_[child]);
  cubes_.push_back(cube);
  open_rule(cubes_.size() - 1);
}

// Tries a cube's next rule on the best children. The rule after it waits in the queue unscored, under the
// hope that it fits them up to kHope better than any before it; so one rule that fits badly hides no other.
// A rule whose turn is less than kAhead away is tried at once, as waiting costs more than trying.
void Search::open_rule(uint32_t id) {
  Cube& cube = cubes_[id];
  with_arity(cube.arity, [&](auto arity) {
    for (uint32_t end = ranges_[cube.ranges].end; cube.next_rule < end;) {
      uint32_t place = places_.size(), rule = cube.next_rule++, *corner = places_.extend(1 + arity);
      corner[0] = rule;
      for (size_t i = 1; i <= arity; ++i) corner[i] = ranges_[cube.ranges + i].begin;
      cube.best_rest =
          std::max(cube.best_rest, push(place, id, score_in_span(rule, cube), arity) - rules_.scored[rule].score);
      if (cube.next_rule == end) return;
      double hoped = rules_.scored[cube.next_rule].score + cube.best_rest + (arity || !spans_.is_idle() ? hope_ : 0);
      if (hoped <= front_ - ahead_) return queue_.push(hoped, id | kPending);
    }
  });
}

// A rule's own score, and that of its features in the cube's span.
double Search::score_in_span(uint32_t rule, const Cube& cube) {
  if (spans_.is_idle() || is_goal_) return rules_.scored[rule].score;
  gaps_.resize(cube.arity);
  for (size_t i = 0; i < cube.arity; ++i) gaps_[i] = forest_.items[ranges_[cube.ranges + 1 + i].begin].span;
  spans_.add(forest_.rules[rule], rule, span_, gaps_.data());
  return checked(rules_.scored[rule].score + sink_.take_score_of_bundles());
}

// Joins a rule's words and its children in the order of the target, and returns all of the score but the rule's own.
template <class Chain, class Arity>
[[gnu::always_inline]] inline Fragment Search::join(uint32_t place, Arity arity) {
  const RuleScorer::Scored& rule = rules_.scored[places_[place]];
  if (arity == 0) return {0, rule.words};
  const RuleScorer::Piece* pieces = rules_.pieces.data() + rule.first_piece;
  auto child = [&](size_t i) -> Fragment { return forest_.items[places_[place + 1 + pieces[i].child]]; };
  const bool starts_with_child = rule.words == kEmptyState;
  Chain chain(models_, starts_with_child ? child(0) : Fragment{0, rule.words});
  for (size_t i = 0; i < arity; ++i) {
    if (i > 0 || !starts_with_child) chain.append(child(i));
    if (pieces[i].words != kEmptyState) chain.append({0, pieces[i].words});
  }
  return chain.whole();
}

template <class Arity>
[[gnu::always_inline]] inline double Search::push(uint32_t place, uint32_t cube, double of_rule, Arity arity) {
  const Fragment whole =
      models_.size() == 2 ? join<LanguageModels::ChainOfTwo>(place, arity) : join<LanguageModels::Chain>(place, arity);
  const double score = of_rule + whole.score;
  hypotheses_.push_back({score, of_rule, whole.state, place, cube});
  best_pushed_ = std::max(best_pushed_, score);
  return score;
}

// For a cube of one unary rule. Its child's order says little of what fits after <s>, so all are tried.
void Search::push_all_children(uint32_t cube) {
  Range rules = ranges_[cubes_[cube].ranges], &items = ranges_[cubes_[cube].ranges + 1];
  const double of_rule = score_in_span(rules.begin, cubes_[cube]);
  for (uint32_t item = items.begin + 1; item < items.end; ++item) {
    places_.push_back(rules.begin), places_.push_back(item);
    push(places_.size() - 2, cube, of_rule, size_t{1});
  }
  items.end = items.begin;  // no neighbours are left
}

template <class Arity>
void Search::push_neighbours(Hypothesis from, Arity arity) {
  const Cube& cube = cubes_[from.cube];
  const Range* ranges = &ranges_[cube.ranges];
  const size_t size = 1 + arity;
  for (size_t i = 1; i < size; ++i) {
    if (places_[from.place + i] + 1 >= ranges[i].end) continue;
    uint32_t place = places_.size(), *next = places_.extend(size);
    uint64_t key = from.cube + 1;
    bool has_other_way = false;
    for (size_t j = 0; j < size; ++j) {
      next[j] = places_[from.place + j] + (j == i);
      key = key * TextHash::kBase + next[j];
      has_other_way |= (j > 0) & (j != i) & (next[j] != ranges[j].begin);
    }
    if (!has_other_way || pushed_.insert(scramble(key) | 1).second) push(place, from.cube, from.of_rule, arity);
  }
}

// Joins the boundaries of a hypothesis's words and children, and adds the bundles at their seams to the sink.
Boundary Search::join_boundaries(const Hypothesis& hypothesis) {
  const RuleScorer::Scored& rule = rules_.scored[places_[hypothesis.place]];
  Boundary whole = rules_.runs[rule.first_run];
  for (size_t i = 0; i < cubes_[hypothesis.cube].arity; ++i) {
    const uint32_t child = places_[hypothesis.place + 1 + rules_.pieces[rule.first_piece + i].child];
    targets_.append(whole, boundaries_[forest_.items[child].boundary]);
    targets_.append(whole, rules_.runs[rule.first_run + 1 + i]);
  }
  return whole;
}

// Records the popped hypotheses with their whole scores. All their seams are seen before any is scored, so that the
// sink can look up the new weights together.
void Search::record_with_seams() {
  const size_t first_boundary = boundaries_.size();
  bundle_starts_.assign(1, 0);
  for (uint32_t id : popped_) {
    boundaries_.push_back(join_boundaries(hypotheses_[id]));
    bundle_starts_.push_back(sink_.bundles.size());
  }
  for (size_t i = 0; i < popped_.size(); ++i) {
    Hypothesis& hypothesis = hypotheses_[popped_[i]];
    hypothesis.score += checked(sink_.score_of_bundles(bundle_starts_[i], bundle_starts_[i + 1]));
    const uint64_t key = chain_key(models_.key_of(hypothesis.state), boundaries_[first_boundary + i].key()) | 1;
    record(hypothesis, key, first_boundary + i, size_t{cubes_[hypothesis.cube].arity});
  }
  sink_.bundles.clear();
  popped_.clear();
}

// Makes the hypothesis an edge into the item whose state has this key.
template <class Arity>
void Search::record(const Hypothesis& hypothesis, uint64_t key, uint32_t boundary, Arity arity) {
  const double score = hypothesis.score;
  auto [id, fresh] = item_of_state_.insert(is_goal_ ? 1 : key);
  if (fresh) {
    id = forest_.items.size();
    forest_.items.push_back({{score, hypothesis.state}, Forest::kNone, 0, span_, boundary});
  }
  Forest::Item& item = forest_.items[id];
  if (fresh || score > item.score) {
    item.score = score;
    item.best_edge = forest_.edges.size();
  }
  const uint32_t children = forest_.children.size();
  forest_.edges.push_back({score, places_[hypothesis.place], children, item.first_edge});
  item.first_edge = forest_.edges.size() - 1;
  uint32_t* child = forest_.children.extend(arity);
  for (size_t i = 0; i < arity; ++i) child[i] = places_[hypothesis.place + 1 + i];
  if (forest_.edges.size() > kMaxEdges)
    throw BadInput("the search is past the limit of 20 million hypotheses; use cube_pruning with a lower pop limit");
}

Search::Range Search::pop_items(size_t limit) {
  std::vector<Forest::Item>& items = forest_.items;
  uint32_t first = items.size();
  item_of_state_.clear(std::min<size_t>(limit, 300));
  for (size_t pops = 0, queued = 0; pops < limit;) {
    // New hypotheses enter the queue together, so that the look-ups for one need not wait for the branches of another.
    for (; queued < hypotheses_.size(); ++queued) queue_.push(hypotheses_[queued].score, queued);
    if (queue_.empty()) break;
    interrupts_.count();
    uint32_t id = queue_.pop();
    if (id & kPending) {
      if (pops == 0) front_ = best_pushed_;
      open_rule(id & ~kPending);
      continue;
    }
    front_ = hypotheses_[id].score;
    with_arity(cubes_[hypotheses_[id].cube].arity, [&](auto arity) {
      if (++pops < limit) push_neighbours(hypotheses_[id], arity);
      if (targets_.has_state()) {
        popped_.push_back(id);
      } else {
        record(hypotheses_[id], models_.key_of(hypotheses_[id].state), 0, arity);
      }
    });
    if (popped_.size() == kMaxWaiting) record_with_seams();
  }
  record_with_seams();
  sort_items(first);
  clear_cell();
  return {first, static_cast<uint32_t>(items.size())};
}

// The queue sorts faster than std::sort, whose branches cannot be predicted.
void Search::sort_items(uint32_t first) {
  std::vector<Forest::Item>& items = forest_.items;
  queue_.clear();
  unsorted_.assign(items.begin() + first, items.end());
  for (uint32_t i = 0; i < unsorted_.size(); ++i) queue_.push(unsorted_[i].score, i);
  for (uint32_t i = first; i < items.size(); ++i) items[i] = unsorted_[queue_.pop()];
}

void Search::clear_cell() {
  cubes_.clear();
  hypotheses_.clear();
  popped_.clear();
  places_.clear();
  ranges_.clear();
  queue_.clear();
  pushed_.clear(100);
  front_ = HUGE_VAL;
  best_pushed_ = -HUGE_VAL;
}

}  // namespace shardtune
