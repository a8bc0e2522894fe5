#include "pipeline/translation/decoder/native/kbest.h"

namespace shardtune {
namespace {

constexpr TextHash kUnknownYield{0, 0};  // no text has a shift of 0

}  // namespace

void KBest::PathQueue::clear() {
  sorted_.clear();
  heap_.clear();
}

void KBest::PathQueue::push(Path path) {
  if (sorted_.size() == kMaxSorted) {
    heap_.push_back(path);
    std::push_heap(heap_.begin(), heap_.end());
    return;
  }
  Path* at = &sorted_.emplace_back();
  for (; at > sorted_.data() && path < at[-1]; --at) *at = at[-1];
  *at = path;
}

KBest::Path KBest::PathQueue::pop() {
  const bool is_sorted = heap_.empty() || (!sorted_.empty() && heap_.front() < sorted_.back());
  if (!is_sorted) std::pop_heap(heap_.begin(), heap_.end());
  std::vector<Path>& paths = is_sorted ? sorted_ : heap_;
  const Path best = paths.back();
  paths.pop_back();
  return best;
}

Derivations KBest::find(size_t k, bool unique) {
  unique_ = unique;
  lists_used_ = 0;
  lists_of_.assign(forest_.items.size(), nullptr);
  best_yields_.assign(forest_.items.size(), kUnknownYield);
  ranks_.assign(Grammar::kMaxArity, 0);  // shared by the best path of every edge
  yields_.clear(25 * std::min<size_t>(k, 1000));
  Derivations derivations;
  for (size_t rank = 0; rank < k && reach(forest_.goal(), rank); ++rank) write(forest_.goal(), rank, derivations);
  return derivations;
}

bool KBest::search(uint32_t item, uint32_t rank) {
  List& list = list_of(item);
  while (list.found.size() <= rank) {
    interrupts_.count();
    if (list.has_last) push_successors(list);
    list.has_last = !list.queue.empty();
    if (!list.has_last) return false;
    list.last = list.queue.pop();
    const TextHash yield = yield_of(list.last);
    if (!unique_ || yields_.insert(chain_key(yield.value, item) | 1).second) list.found.push_back({list.last, yield});
  }
  return true;
}

KBest::List& KBest::list_of(uint32_t item) {
  if (lists_of_[item]) return *lists_of_[item];
  if (lists_used_ == lists_.size()) lists_.emplace_back();
  List& list = lists_[lists_used_++];
  lists_of_[item] = &list;
  list.queue.clear();
  list.found.clear();
  list.has_last = false;
  // Following the edges would wait for memory at each. Most lie between the best one and the last.
  const int32_t last = forest_.items[item].first_edge;
  for (int32_t id = std::max(forest_.items[item].best_edge, last - 200); id < last; id += 2)
    __builtin_prefetch(&forest_.edges[id]);
  for (int32_t id = last; id != Forest::kNone; id = forest_.edges[id].next) {
    const Forest::Edge& edge = forest_.edges[id];
    // Most edges will be taken, so their parts are fetched now.
    __builtin_prefetch(&forest_.rules[edge.rule]);
    __builtin_prefetch(forest_.children.data() + edge.children);
    list.queue.push({edge.score, uint64_t(id)});
  }
  return list;
}

// A rank is raised only if all later ones are 0, so each path has one predecessor.
void KBest::push_successors(List& list) {
  const Span<uint32_t> children = forest_.children_of(forest_.edges[list.last.edge()]);
  for (size_t i = children.size(); i-- > 0;) {
    const uint32_t rank = ranks_[list.last.ranks() + i];
    if (reach(children[i], rank + 1)) {
      const std::vector<Found>& found = lists_of_[children[i]]->found;
      const double change = found[rank + 1].path.score - found[rank].path.score;
      list.queue.push({list.last.score + change, ranks_.size() << 32 | list.last.edge()});
      for (size_t j = 0; j < children.size(); ++j) ranks_.push_back(ranks_[list.last.ranks() + j] + (j == i));
    }
    if (rank > 0) break;
  }
}

TextHash KBest::yield_of(Path path) {
  const Forest::Edge& edge = forest_.edges[path.edge()];
  const Forest::Rule& rule = forest_.rules[edge.rule];
  for (size_t i = 0; i < rule.arity; ++i) {
    const uint32_t child = forest_.children[edge.children + i];
    if (best_yields_[child].shift == kUnknownYield.shift) best_yields_[child] = yield_of(best_path(child));
  }
  // The children's yields, after a place for the word at hand. So the kind of a symbol takes no branch.
  for (size_t i = 0; i < rule.arity; ++i) {
    const uint32_t child = forest_.children[edge.children + i], rank = ranks_[path.ranks() + i];
    parts_[1 + i] = rank ? lists_of_[child]->found[rank].yield : best_yields_[child];
  }
  TextHash yield;
  for (Symbol symbol : rule.symbols) {
    parts_[0] = TextHash::of_symbol(scramble(symbol));
    yield = yield + parts_[std::max(0, -symbol)];
  }
  return yield;
}

void KBest::write(uint32_t item, uint32_t rank, Derivations& out) {
  const Path path = rank ? lists_of_[item]->found[rank].path : best_path(item);
  const Forest::Edge& edge = forest_.edges[path.edge()];
  out.push_back(path.edge());
  for (Symbol symbol : forest_.rules[edge.rule].symbols)
    if (is_nonterminal(symbol)) write(forest_.children[edge.children + ~symbol], ranks_[path.ranks() + ~symbol], out);
}

}  // namespace shardtune
