// The relative frequencies of word links, between one sentence's source words and any target word.
#pragma once

#include "pipeline/translation/model/native/left_out.h"

namespace shardtune {

class Lexicon {
 public:
  struct Costs {
    double target_given_source, source_given_target;
  };

  explicit Lexicon(const Index& index) : index_(index) {}

  void start_sentence(Span<uint32_t> source, const LeftOut& left_out) {
    source_.assign(source.begin(), source.end());
    source_.push_back(kNull);
    rows_.clear(), probabilities_.clear(), removed_.clear();
    for (auto [key, sentence] : left_out.copies) {
      const SentenceStart &start = index_.sentences[sentence], &end = index_.sentences[sentence + 1];
      each_word_link(left_out.source, index_.target_words.slice(start.target, end.target),
                     index_.links.slice(start.links, end.links), [&](uint32_t f, uint32_t e) {
                       ++removed_[pair_key(f, e)], ++removed_[pair_key(f, kAny)], ++removed_[pair_key(kAny, e)];
                     });
    }
    source_totals_.clear();
    for (uint32_t f : source_) source_totals_.push_back(left(index_.source_totals[f], f, kAny));
  }

  // MaxLexEgivenF and MaxLexFgivenE. Negative positions and words are nonterminals.
  Costs costs(Span<int32_t> positions, Span<int32_t> target) {
    Cost forward, backward;
    double best_for_source[kMaxSpan] = {};
    auto visit = [&](uint32_t e) {
      const Costs* row = row_of(e);
      double best = row[source_.size() - 1].target_given_source;
      for (size_t i = 0; i < positions.size(); ++i) {
        if (positions[i] < 0) continue;
        best = std::max(best, row[positions[i]].target_given_source);
        best_for_source[i] = std::max(best_for_source[i], row[positions[i]].source_given_target);
      }
      return best;
    };
    visit(kNull);
    for (int32_t e : target)
      if (e >= 0) forward.add(visit(e));
    for (size_t i = 0; i < positions.size(); ++i)
      if (positions[i] >= 0) backward.add(best_for_source[i]);
    return {forward.total(), backward.total()};
  }

 private:
  static constexpr uint32_t kAny = UINT32_MAX - 1;

  // A sum of -log10 p, with 99 for a p of 0.
  struct Cost {
    double product = 1, zeros = 0;
    void add(double p) { p > 0 ? product *= p : ++zeros; }
    double total() const { return 99 * zeros - std::log10(product); }
  };

  double left(uint64_t count, uint32_t f, uint32_t e) const {
    const uint64_t* removed = removed_.find(pair_key(f, e));
    return count - (removed ? *removed : 0);
  }

  // Both probabilities of `e` with each source word, and last with kNull.
  const Costs* row_of(uint32_t e) {
    auto [row, fresh] = rows_.insert(pair_key(0, e));
    if (fresh) {
      row = probabilities_.size();
      double target_total = left(index_.target_totals[e], kAny, e);
      for (size_t i = 0; i < source_.size(); ++i) {
        const uint64_t* stored = find_in(index_.link_counts, pair_key(source_[i], e));
        double count = stored ? left(*stored, source_[i], e) : 0;
        probabilities_.push_back(count ? Costs{count / source_totals_[i], count / target_total} : Costs{0, 0});
      }
    }
    return &probabilities_[row];
  }

  const Index& index_;
  std::vector<uint32_t> source_;
  std::vector<double> source_totals_;
  FlatMap<uint64_t> removed_;
  FlatMap<uint32_t> rows_;
  std::vector<Costs> probabilities_;
};

}  // namespace shardtune
