#include "pipeline/decoder/native/search.h"

namespace shardtune {
namespace {

constexpr size_t kMaxEdges = 20'000'000;

// A score and an index in one integer that sorts as the score does, earlier indices first.
uint64_t queue_entry(double score, uint32_t index) {
  float rounded = std::clamp(score, -1e38, 1e38) + 0.0;
  uint32_t bits;
  std::memcpy(&bits, &rounded, sizeof bits);
  bits ^= bits >> 31 ? UINT32_MAX : 1u << 31;
  return uint64_t{bits} << 32 | ~index;
}

}  // namespace

void Search::run(const Chart& chart, int32_t top, const SearchOptions& options) {
  chart_ = &chart, options_ = options;
  forest_.items.clear(), forest_.edges.clear(), forest_.children.clear();
  hypotheses_.clear(), places_.clear(), ranges_.clear(), queue_.clear();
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
    int markers = &rules.group() == options_.opening_rule ? RuleScorer::kStart : RuleScorer::kNoMarker;
    start_cube(rules_.score(rules, markers, true), children);
  });
  items_of_[cell] = pop_items(options_.pop_limit, false);
}

void Search::start_cube(Range rules, Span<int32_t> children) {
  uint32_t place = places_.size(), ranges = ranges_.size();
  places_.push_back(rules.begin);
  ranges_.push_back(rules);
  for (int32_t child : children) {
    places_.push_back(items_of_[child].begin);
    ranges_.push_back(items_of_[child]);
  }
  push(place, ranges, children.size());
}

void Search::push(uint32_t place, uint32_t ranges, uint32_t arity) {
  const RuleScorer::Scored& rule = rules_.scored[places_[place]];
  auto fragment_of = [&](const RuleScorer::Piece& piece) {
    if (piece.child < 0) return Fragment{0, piece.state};
    const Forest::Item& item = forest_.items[places_[place + 1 + piece.child]];
    return Fragment{item.score, item.state};
  };
  Fragment whole = fragment_of(rules_.pieces[rule.first_piece]);
  for (uint32_t i = rule.first_piece; i < rule.last_piece;)
    whole = append(models_, whole, fragment_of(rules_.pieces[++i]));
  queue_.push_back(queue_entry(rule.score + whole.score, hypotheses_.size()));
  std::push_heap(queue_.begin(), queue_.end());
  hypotheses_.push_back({rule.score + whole.score, whole.state, place, ranges, arity});
}

// A dimension advances only if all later ones are at their start, so each corner has one predecessor.
void Search::push_neighbours(Hypothesis from) {
  for (uint32_t i = from.arity + 1; i-- > 0;) {
    uint32_t at = places_[from.place + i];
    if (at + 1 < ranges_[from.ranges + i].end) {
      uint32_t place = places_.size();
      for (uint32_t j = 0; j <= from.arity; ++j) places_.push_back(places_[from.place + j] + (j == i));
      push(place, from.ranges, from.arity);
    }
    if (i > 0 && at != ranges_[from.ranges + i].begin) break;
  }
}

Search::Range Search::pop_items(size_t limit, bool is_goal) {
  std::vector<Forest::Item>& items = forest_.items;
  uint32_t first = items.size();
  item_of_state_.clear(std::min<size_t>(limit, 300));
  for (size_t pops = 1; !queue_.empty(); ++pops) {
    std::pop_heap(queue_.begin(), queue_.end());
    Hypothesis best = hypotheses_[~static_cast<uint32_t>(queue_.back())];
    queue_.pop_back();

    auto [id, fresh] = item_of_state_.insert(is_goal ? 1 : best.state + 1);
    if (fresh) id = items.size(), items.push_back({best.score, best.state, Forest::kNone});
    Forest::Item& item = items[id];
    item.score = std::max(item.score, best.score);
    forest_.edges.push_back(
        {best.score, places_[best.place], static_cast<uint32_t>(forest_.children.size()), item.first_edge});
    item.first_edge = forest_.edges.size() - 1;
    for (uint32_t i = 1; i <= best.arity; ++i) forest_.children.push_back(places_[best.place + i]);

    if (pops == limit) break;
    if (forest_.edges.size() > kMaxEdges)
      throw BadInput(
          "the search is past the limit of 20 million hypotheses; use cube_pruning with a lower pop limit");
    push_neighbours(best);
  }
  std::sort(items.begin() + first, items.end(), [](const Forest::Item& a, const Forest::Item& b) {
    return a.score != b.score ? a.score > b.score : a.first_edge < b.first_edge;
  });
  hypotheses_.clear(), places_.clear(), ranges_.clear(), queue_.clear();
  return {first, static_cast<uint32_t>(items.size())};
}

}  // namespace shardtune
