#include <deque>
#include <queue>

#include "pipeline/translation/decoder/native/forest.h"

namespace shardtune {
namespace {

// An edge, with the rank of a derivation for each child.
struct Path {
  double score;
  int32_t edge;
  uint32_t ranks;
  bool operator<(const Path& other) const {
    return (score < other.score) | ((score == other.score) & (order() > other.order()));
  }
  uint64_t order() const { return uint64_t{ranks} << 32 | edge; }
};

// Most queues are short, and an item's edges arrive almost sorted. Only what a long one has beyond is in a heap.
class PathQueue {
 public:
  PathQueue() { sorted_.reserve(32); }
  bool empty() const { return sorted_.empty() && heap_.empty(); }

  void push(Path path) {
    if (sorted_.size() == kMaxSorted) return heap_.push(path);
    Path* at = &sorted_.emplace_back();
    for (; at > sorted_.data() && path < at[-1]; --at) *at = at[-1];
    *at = path;
  }
  Path pop() {
    bool is_sorted = heap_.empty() || (!sorted_.empty() && heap_.top() < sorted_.back());
    Path best = is_sorted ? sorted_.back() : heap_.top();
    is_sorted ? sorted_.pop_back() : heap_.pop();
    return best;
  }

 private:
  static constexpr size_t kMaxSorted = 64;
  std::vector<Path> sorted_;  // the best last
  std::priority_queue<Path> heap_;
};

class LazyKBest {
 public:
  LazyKBest(const Forest& forest, bool unique, Interrupts& interrupts)
      : forest_(forest),
        unique_(unique),
        interrupts_(interrupts),
        lists_of_(forest.items.size()),
        best_yields_(forest.items.size(), {0, 0}) {
    ranks_.assign(64, 0);  // shared by the best path of every edge
    yields_.clear(6000);
  }

  // Whether `item` has a derivation of this rank; finds it if need be.
  bool reach(uint32_t item, uint32_t rank) {
    List& list = list_of(item);
    while (list.found.size() <= rank) {
      interrupts_.count();
      if (list.has_last) push_successors(list);
      list.has_last = !list.queue.empty();
      if (!list.has_last) return false;
      list.last = list.queue.pop();
      TextHash yield = yield_of(list.last);
      if (!unique_ || yields_.insert(chain_key(yield.value, item) | 1).second) list.found.push_back({list.last, yield});
    }
    return true;
  }

  void write(uint32_t item, uint32_t rank, Derivation& out) {
    Path path = rank ? lists_of_[item]->found[rank].path : best_path(item);
    const Forest::Edge& edge = forest_.edges[path.edge];
    out.push_back(path.edge);
    for (Symbol symbol : forest_.rules[edge.rule].symbols)
      if (symbol < 0) write(forest_.children[edge.children + ~symbol], ranks_[path.ranks + ~symbol], out);
  }

 private:
  struct Found {
    Path path;
    TextHash yield;
  };
  struct List {
    PathQueue queue;
    std::vector<Found> found;
    Path last;  // popped, but its successors are not yet in the queue
    bool has_last = false;
  };

  // The first of equal edges, as in the queue.
  Path best_path(uint32_t item) const { return {forest_.items[item].score, forest_.items[item].best_edge, 0}; }

  List& list_of(uint32_t item) {
    if (lists_of_[item]) return *lists_of_[item];
    List& list = *(lists_of_[item] = &lists_.emplace_back());
    list.found.reserve(8);
    for (int32_t id = forest_.items[item].first_edge; id != Forest::kNone; id = forest_.edges[id].next) {
      const Forest::Edge& edge = forest_.edges[id];  // most will be taken, so their parts are fetched now
      __builtin_prefetch(&forest_.rules[edge.rule]), __builtin_prefetch(forest_.children.data() + edge.children);
      list.queue.push({edge.score, id, 0});
    }
    return list;
  }

  // A rank is raised only if all later ones are 0, so each path has one predecessor.
  void push_successors(List& list) {
    Span<uint32_t> children = forest_.children_of(forest_.edges[list.last.edge]);
    for (size_t i = children.size(); i-- > 0;) {
      uint32_t rank = ranks_[list.last.ranks + i];
      if (reach(children[i], rank + 1)) {
        const std::vector<Found>& found = list_of(children[i]).found;
        Path next{list.last.score + (found[rank + 1].path.score - found[rank].path.score), list.last.edge,
                  static_cast<uint32_t>(ranks_.size())};
        for (size_t j = 0; j < children.size(); ++j) ranks_.push_back(ranks_[list.last.ranks + j] + (j == i));
        list.queue.push(next);
      }
      if (rank > 0) break;
    }
  }

  TextHash yield_of(Path path) {
    const Forest::Edge& edge = forest_.edges[path.edge];
    TextHash yield;
    for (Symbol symbol : forest_.rules[edge.rule].symbols) {
      if (symbol >= 0) {
        yield = yield + TextHash::of_symbol(scramble(symbol));
      } else {
        uint32_t child = forest_.children[edge.children + ~symbol], rank = ranks_[path.ranks + ~symbol];
        if (!rank && !best_yields_[child].shift) best_yields_[child] = yield_of(best_path(child));
        yield = yield + (rank ? lists_of_[child]->found[rank].yield : best_yields_[child]);
      }
    }
    return yield;
  }

  const Forest& forest_;
  bool unique_;
  Interrupts& interrupts_;
  std::deque<List> lists_;
  std::vector<List*> lists_of_;
  std::vector<TextHash> best_yields_;  // most items need no more than this, and so no list
  std::vector<uint32_t> ranks_;
  FlatMap<bool> yields_;
};

}  // namespace

std::vector<Derivation> best_derivations(const Forest& forest, size_t k, bool unique, Interrupts& interrupts) {
  LazyKBest lists(forest, unique, interrupts);
  std::vector<Derivation> derivations;
  Derivation derivation;
  for (size_t rank = 0; rank < k && lists.reach(forest.goal(), rank); ++rank) {
    derivation.clear();
    lists.write(forest.goal(), rank, derivation);
    derivations.push_back(derivation);
  }
  return derivations;
}

}  // namespace shardtune
