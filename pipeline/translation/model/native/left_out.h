// The pair that leave-one-out takes away, and how its copies are skipped in a list of occurrences.
#pragma once

#include "pipeline/translation/model/native/index.h"

namespace shardtune {

// The first number from `from` on, up to `end`, of which `holds` is false. It must be true of all before that
// number and of none after it. The time is logarithmic in the distance from `from`.
template <class Predicate>
size_t gallop(size_t from, size_t end, Predicate holds) {
  size_t step = 1;
  while (step <= end - from && holds(from + step - 1)) {
    from += step;
    step *= 2;
  }
  for (step /= 2; step; step /= 2)
    if (step <= end - from && holds(from + step - 1)) from += step;
  return from;
}

// A sentence pair that must not count, with all its copies in the corpus. There may be none.
struct LeftOut {
  // From this many copies on, work that grows with their number is done once for the pair, and kept.
  static constexpr size_t kManyCopies = 32;

  std::vector<uint32_t> source;
  Span<PairKey> copies;  // in the order of their sentences

  bool has_many_copies() const { return copies.size() >= kManyCopies; }
  uint64_t key() const { return copies[0].key; }

  // Calls `visit` with each stretch of the list between the copies, in order, until it returns false. Some may be
  // empty. The list holds the occurrences of one pattern, so each copy has the same number of them, and a run of
  // copies can be skipped at once.
  template <class Visit>
  void each_stretch(Span<Occurrence> list, Visit visit) const {
    auto first_in = [&](uint64_t sentence, size_t from) {
      return gallop(from, list.size(), [&](size_t i) { return list[i].sentence() < sentence; });
    };
    size_t done = 0, at = 0, in_each = 0;
    if (!copies.empty()) {
      auto is_earlier = [&](const Occurrence& occurrence) { return occurrence.sentence() < copies[0].sentence; };
      at = std::partition_point(list.begin(), list.end(), is_earlier) - list.begin();
      in_each = first_in(copies[0].sentence + 1, at) - at;
    }
    for (size_t copy = 0; in_each && copy < copies.size();) {
      at = first_in(copies[copy].sentence, at);
      const size_t most = std::min(copies.size() - copy, (list.size() - at) / in_each);
      if (!most) break;  // only in a damaged index
      if (!visit(list.slice(done, at))) return;
      auto follows = [&](size_t n) { return list[at + n * in_each].sentence() == copies[copy + n].sentence; };
      const size_t run = gallop(1, most, follows);
      done = at += run * in_each;
      copy += run;
    }
    visit(list.slice(done, list.size()));
  }

  // The same stretches, in `found`. Returns the number of their occurrences.
  size_t stretches(Span<Occurrence> list, std::vector<Span<Occurrence>>& found) const {
    size_t total = 0;
    found.clear();
    each_stretch(list, [&](Span<Occurrence> stretch) {
      found.push_back(stretch);
      total += stretch.size();
      return true;
    });
    return total;
  }
};

}  // namespace shardtune
