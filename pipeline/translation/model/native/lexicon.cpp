#include "pipeline/translation/model/native/lexicon.h"

namespace shardtune {
namespace {

constexpr uint32_t kAny = UINT32_MAX - 1;
constexpr size_t kMaxKeptSlots = 1 << 20;  // 16 MB

// A sum of -log10 p, with 99 for a p of 0.
class Cost {
 public:
  void add(double probability) {
    if (probability > 0) {
      product_ *= probability;
    } else {
      ++zeros_;
    }
  }
  double total() const { return 99 * zeros_ - std::log10(product_); }

 private:
  double product_ = 1, zeros_ = 0;
};

}  // namespace

void Lexicon::start_sentence(Span<uint32_t> source) {
  source_.assign(source.begin(), source.end());
  known_.clear();
  if (!left_out_.has_many_copies()) {
    of_few_copies_.clear();
    count_links_of_copies(of_few_copies_);
    removed_ = &of_few_copies_;
    return;
  }
  if (kept_slots_ > kMaxKeptSlots) {
    of_many_copies_.clear();
    kept_slots_ = 0;
  }
  auto [entry, fresh] = of_many_copies_.try_emplace(left_out_.key());
  removed_ = &entry->second;
  if (!fresh) return;
  count_links_of_copies(entry->second);
  kept_slots_ += removed_->slots().size();
}

// Copies have the same words, but a user's alignment may link each of them differently.
void Lexicon::count_links_of_copies(LinkCounts& counts) const {
  const Span<PairKey> copies = left_out_.copies;
  for (size_t copy = 0; copy < copies.size();) {
    const Span<Point> links = index_.links_of(copies[copy].sentence);
    auto differs = [&](const PairKey& other) {
      const Span<Point> others = index_.links_of(other.sentence);
      return !std::equal(links.begin(), links.end(), others.begin(), others.end());
    };
    const size_t alike = std::find_if(&copies[copy] + 1, copies.end(), differs) - &copies[copy];
    each_word_link(left_out_.source, index_.target_of(copies[copy].sentence), links,
                   [&](uint32_t source, uint32_t target) {
                     counts[pair_key(source, target)] += alike;
                     counts[pair_key(source, kAny)] += alike;
                     counts[pair_key(kAny, target)] += alike;
                   });
    copy += alike;
  }
}

double Lexicon::remaining(uint64_t count, uint32_t source, uint32_t target) const {
  const uint64_t* removed = removed_->find(pair_key(source, target));
  return count - (removed ? *removed : 0);
}

Lexicon::Probabilities Lexicon::probabilities(uint32_t source, uint32_t target) {
  auto [both, fresh] = known_.insert(pair_key(source, target));
  if (!fresh) return both;
  const uint64_t* stored = find_in(index_.link_counts, pair_key(source, target));
  const double count = stored ? remaining(*stored, source, target) : 0;
  if (count) {
    both.target_given_source = count / remaining(index_.source_totals[source], source, kAny);
    both.source_given_target = count / remaining(index_.target_totals[target], kAny, target);
  }
  return both;
}

// Each word is explained by the word of the other side, or kNull, that gives it the highest probability.
Lexicon::Costs Lexicon::costs(Span<int32_t> positions, Span<int32_t> target) {
  uint32_t words[kMaxSpan];
  double best_for_word[kMaxSpan];
  size_t count = 0;
  for (int32_t position : positions) {
    if (position < 0) continue;
    words[count] = source_[position];
    best_for_word[count++] = probabilities(source_[position], kNull).source_given_target;
  }
  Cost of_target, of_source;
  for (int32_t symbol : target) {
    if (symbol < 0) continue;
    double best = probabilities(kNull, symbol).target_given_source;
    for (size_t i = 0; i < count; ++i) {
      const Probabilities link = probabilities(words[i], symbol);
      best = std::max(best, link.target_given_source);
      best_for_word[i] = std::max(best_for_word[i], link.source_given_target);
    }
    of_target.add(best);
  }
  for (size_t i = 0; i < count; ++i) of_source.add(best_for_word[i]);
  return {of_target.total(), of_source.total()};
}

}  // namespace shardtune
