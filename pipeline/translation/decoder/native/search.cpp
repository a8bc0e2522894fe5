#include "pipeline/translation/decoder/native/search.h"

namespace shardtune {
namespace {

constexpr size_t kMaxEdges = 20'000'000;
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

void Search::run(const Chart& chart, int32_t top, const SearchOptions& options) {
  chart_ = &chart, options_ = options;
  forest_.items.clear(), forest_.edges.clear(), forest_.children.clear();
  clear_cell();
  hope_ = kHope * models_.total_weight(), ahead_ = kAhead * models_.total_weight();
  items_of_.assign(chart.cells.size(), Range{0, 0});
  fill(top);
  int markers = options.opening_rule ? RuleScorer::kEnd : RuleScorer::kStart | RuleScorer::kEnd;
  start_cube(rules_.score(options.goal_rule, markers, false), {&top, 1});
  pop_items(SIZE_MAX, true);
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
  each_cube([&](RuleRef rules, Span<int32_t> children) {
    bool opens = &rules.group() == options_.opening_rule;
    start_cube(rules_.score(rules, opens ? RuleScorer::kStart : RuleScorer::kNoMarker, true), children);
    if (opens) push_all_children(cubes_.size() - 1);
  });
  items_of_[cell] = pop_items(options_.pop_limit, false);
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
      cube.best_rest = std::max(cube.best_rest, push(place, id, arity) - rules_.scored[rule].score);
      if (cube.next_rule == end) return;
      double hoped = rules_.scored[cube.next_rule].score + cube.best_rest + (arity ? hope_ : 0);
      if (hoped <= front_ - ahead_) return queue_.push(hoped, id | kPending);
    }
  });
}

template <class Arity>
[[gnu::always_inline]] inline double Search::push(uint32_t place, uint32_t cube, Arity arity) {
  const RuleScorer::Scored& rule = rules_.scored[places_[place]];
  const uint32_t* children = places_.data() + place + 1;
  const Forest::Item* items = forest_.items.data();
  const RuleScorer::Piece* pieces = rules_.pieces.data() + rule.first_piece;
  Fragment whole{0, rule.words};
  for (size_t i = 0; i < arity; ++i) {
    const Fragment child = items[children[pieces[i].child]];
    whole = i == 0 && whole.state == kEmptyState ? child : append(models_, whole, child);
    if (pieces[i].words != kEmptyState) whole = append(models_, whole, {0, pieces[i].words});
  }
  const double score = rule.score + whole.score;
  queue_.push(score, hypotheses_.size());
  hypotheses_.push_back({score, whole.state, place, cube});
  best_pushed_ = std::max(best_pushed_, score);
  return score;
}

// For a cube of one unary rule. Its child's order says little of what fits after <s>, so all are tried.
void Search::push_all_children(uint32_t cube) {
  Range rules = ranges_[cubes_[cube].ranges], &items = ranges_[cubes_[cube].ranges + 1];
  for (uint32_t item = items.begin + 1; item < items.end; ++item) {
    places_.push_back(rules.begin), places_.push_back(item);
    push(places_.size() - 2, cube, size_t{1});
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
    if (!has_other_way || pushed_.insert(scramble(key) | 1).second) push(place, from.cube, arity);
  }
}

template <class Arity>
void Search::record(const Hypothesis& hypothesis, State state, Arity arity) {
  auto [id, fresh] = item_of_state_.insert(models_.key_of(state));
  if (fresh) id = forest_.items.size(), forest_.items.push_back({{hypothesis.score, state}, Forest::kNone, 0});
  Forest::Item& item = forest_.items[id];
  if (fresh || hypothesis.score > item.score) item.score = hypothesis.score, item.best_edge = forest_.edges.size();
  const uint32_t children = forest_.children.size();
  forest_.edges.push_back({hypothesis.score, places_[hypothesis.place], children, item.first_edge});
  item.first_edge = forest_.edges.size() - 1;
  uint32_t* child = forest_.children.extend(arity);
  for (size_t i = 0; i < arity; ++i) child[i] = places_[hypothesis.place + 1 + i];
  if (forest_.edges.size() > kMaxEdges)
    throw BadInput("the search is past the limit of 20 million hypotheses; use cube_pruning with a lower pop limit");
}

Search::Range Search::pop_items(size_t limit, bool is_goal) {
  std::vector<Forest::Item>& items = forest_.items;
  uint32_t first = items.size();
  item_of_state_.clear(std::min<size_t>(limit, 300));
  for (size_t pops = 0; pops < limit && !queue_.empty();) {
    uint32_t id = queue_.pop();
    if (id & kPending) {
      if (pops == 0) front_ = best_pushed_;
      open_rule(id & ~kPending);
      continue;
    }
    front_ = hypotheses_[id].score;
    with_arity(cubes_[hypotheses_[id].cube].arity, [&](auto arity) {
      record(hypotheses_[id], is_goal ? kEmptyState : hypotheses_[id].state, arity);
      if (++pops < limit) push_neighbours(hypotheses_[id], arity);
    });
  }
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
  cubes_.clear(), hypotheses_.clear(), places_.clear(), ranges_.clear(), queue_.clear();
  pushed_.clear(100);
  front_ = HUGE_VAL, best_pushed_ = -HUGE_VAL;
}

}  // namespace shardtune
