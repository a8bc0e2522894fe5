#include "pipeline/learning/native/ngram_matches.h"

#include "pipeline/native/flat_map.h"

namespace shardtune {
namespace {

// An n-gram of the references, and how often it has come up in the sequence that is being read.
struct Tally {
  uint32_t most = 0, seen = 0;
  size_t reader = SIZE_MAX;

  uint32_t count(size_t sequence) {
    seen = reader == sequence ? seen + 1 : 1;
    reader = sequence;
    return seen;
  }
};

}  // namespace

std::vector<double> ngram_matches(Sequences candidates, Sequences references, size_t order) {
  FlatMap<uint32_t> trie;
  trie.clear(4 * order * references.words.size());  // sparse, as most look-ups of long n-grams miss
  std::vector<Tally> tallies(1);
  for (size_t r = 0; r < references.size(); ++r) {
    Span<Word> words = references[r];
    for (size_t start = 0; start < words.size(); ++start) {
      for (size_t n = 0, node = 0; n < order && start + n < words.size(); ++n) {
        auto [child, fresh] = trie.insert(pair_key(node, words[start + n]));
        if (fresh) child = tallies.size(), tallies.emplace_back();
        node = child;
        tallies[node].most = std::max(tallies[node].most, tallies[node].count(r));
      }
    }
  }
  std::vector<double> matches(candidates.size() * order);
  for (size_t c = 0; c < candidates.size(); ++c) {
    Span<Word> words = candidates[c];
    for (size_t start = 0; start < words.size(); ++start) {
      for (size_t n = 0, node = 0; n < order && start + n < words.size(); ++n) {
        const uint32_t* child = trie.find(pair_key(node, words[start + n]));
        if (!child) break;
        node = *child;
        matches[c * order + n] += tallies[node].count(references.size() + c) <= tallies[node].most;
      }
    }
  }
  return matches;
}

std::vector<double> bleu_statistics(Sequences candidates, Sequences references, size_t order) {
  const std::vector<double> matches = ngram_matches(candidates, references, order);
  std::vector<double> table;
  table.reserve(candidates.size() * (3 + 2 * order));
  for (size_t c = 0; c < candidates.size(); ++c) {
    double length = candidates[c].size(), first = HUGE_VAL, shortest = HUGE_VAL;
    for (size_t r = 0; r < references.size(); ++r) {
      double other = references[r].size(), nearer_by = std::abs(first - length) - std::abs(other - length);
      if (nearer_by > 0) first = shortest = other;
      if (nearer_by == 0) shortest = std::min(shortest, other);
    }
    table.insert(table.end(), {length, first});
    table.insert(table.end(), matches.begin() + c * order, matches.begin() + (c + 1) * order);
    for (size_t n = 0; n < order; ++n) table.push_back(std::max(length - n, 0.0));
    table.push_back(shortest);
  }
  return table;
}

}  // namespace shardtune
