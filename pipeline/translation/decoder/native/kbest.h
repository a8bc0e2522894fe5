// The k best derivations of a forest, found lazily (Huang and Chiang 2005, algorithm 3).
#pragma once

#include <deque>

#include "pipeline/translation/decoder/native/forest.h"

namespace shardtune {

// Keeps its memory from one sentence to the next.
class KBest {
 public:
  KBest(const Forest& forest, Interrupts& interrupts) : forest_(forest), interrupts_(interrupts) {}

  // The k best, or with `unique` the best of each of the k best translations.
  Derivations find(size_t k, bool unique);

 private:
  // An edge, with the rank of a derivation for each child.
  struct Path {
    double score;
    uint64_t order;  // ranks << 32 | edge

    int32_t edge() const { return static_cast<int32_t>(order); }
    uint32_t ranks() const { return order >> 32; }  // the first, in `ranks_`
    // Whether this one is worse. Of equals, that is the one which was made later.
    bool operator<(const Path& other) const {
      return (score < other.score) | ((score == other.score) & (order > other.order));
    }
  };

  // Most queues are short, and an item's edges arrive almost sorted. So the first paths are kept in a sorted array,
  // and only those that a long queue has beyond them in a heap.
  class PathQueue {
   public:
    bool empty() const { return sorted_.empty() && heap_.empty(); }
    void clear();
    void push(Path path);
    Path pop();

   private:
    static constexpr size_t kMaxSorted = 64;
    std::vector<Path> sorted_;  // the best last
    std::vector<Path> heap_;
  };

  struct Found {
    Path path;
    TextHash yield;  // of its translation
  };
  // An item's best derivations, as far as they were needed.
  struct List {
    PathQueue queue;
    std::vector<Found> found;
    Path last;  // popped, but its successors are not yet in the queue
    bool has_last = false;
  };

  // Whether `item` has a derivation of this rank; finds it if need be.
  bool reach(uint32_t item, uint32_t rank) {
    return (lists_of_[item] && rank < lists_of_[item]->found.size()) || search(item, rank);
  }
  bool search(uint32_t item, uint32_t rank);
  List& list_of(uint32_t item);
  void push_successors(List& list);
  // The first of equal edges, as in the queue.
  Path best_path(uint32_t item) const { return {forest_.items[item].score, uint64_t(forest_.items[item].best_edge)}; }
  TextHash yield_of(Path path);
  void write(uint32_t item, uint32_t rank, Derivations& out);

  const Forest& forest_;
  Interrupts& interrupts_;
  bool unique_ = false;
  std::deque<List> lists_;
  size_t lists_used_ = 0;
  std::vector<List*> lists_of_;        // by item
  std::vector<TextHash> best_yields_;  // by item; most need no more than this, and so no list
  TextHash parts_[1 + Grammar::kMaxArity];
  std::vector<uint32_t> ranks_;
  FlatMap<bool> yields_;  // each item with each translation that it has had
};

}  // namespace shardtune
