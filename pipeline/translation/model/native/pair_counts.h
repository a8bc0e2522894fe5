// How often a source word and a target word are linked, for the pairs of words that may be translations.
#pragma once

#include <atomic>

#include "pipeline/translation/model/native/numbered_bitext.h"

namespace shardtune {

enum { kSourceSide, kTargetSide };
constexpr int kSides[] = {kSourceSide, kTargetSide};

// Expected counts are summed as integers in this unit, so that the number of threads cannot change a sum.
constexpr float kFixedOne = 1 << 24;
inline int64_t to_fixed(float count) { return count * kFixedOne; }

// A pair is listed under the rarer of its words. That keeps all lists short, and a sentence pair finds its pairs by
// reading the lists of its words. Hash tables took four times as long on long sentences.
class PairCounts {
 public:
  // A listed pair, where it occurs in a sentence pair.
  struct Match {
    size_t pair;
    float count;
    uint8_t positions[2];  // by side
  };

  // Finds the matches of one sentence pair after another, for one thread.
  class Matcher {
   public:
    explicit Matcher(const PairCounts& counts);
    void match(Span<uint32_t> source, Span<uint32_t> target);
    Span<Match> matches() const { return matches_; }

   private:
    void match_lists(int side, Span<uint32_t> words, Span<uint32_t> others);

    const PairCounts& counts_;
    std::vector<Match> matches_;
    std::vector<uint8_t> last_positions_;  // by word of the other side, from 1; 0 if the sentence lacks it
  };

  // Starts with a guess, from how often the words share a sentence pair.
  PairCounts(const Side& source, const Side& target);

  // Adds to the pair's next count. Threads may call this at once.
  void expect(size_t pair, float count) { expected_[pair].fetch_add(to_fixed(count), std::memory_order_relaxed); }
  // The next counts become the counts, and pairs that are hardly ever linked are dropped.
  void update();

  std::vector<double> totals[2];  // of the counts, by side and word

 private:
  struct Entry {
    uint32_t partner;
    float count;
  };

  void guess_lists(int side, const Rows<uint32_t>& sentences, const Rows<uint32_t>& partners,
                   const Rows<uint32_t>& partners_sentences);
  void sum_totals();

  std::vector<Entry> entries_;
  std::vector<size_t> starts_[2];  // of the lists in `entries_`, by side and word, and one past the last
  std::vector<std::atomic<int64_t>> expected_;
};

}  // namespace shardtune
