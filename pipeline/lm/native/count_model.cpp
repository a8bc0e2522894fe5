#include "pipeline/lm/native/count_model.h"

namespace shardtune {
namespace {

constexpr std::array<double, 4> kFixedDiscounts = {0, 0.5, 1, 1.5};

}  // namespace

CountModel::CountModel(int order, Span<Slot<uint64_t>> words, StoredCounts counts, Span<CountsOfCounts> histogram)
    : NgramModel(order, words),
      stored_(counts),
      stored_histogram_(histogram),
      histogram_(histogram.begin(), histogram.end()) {
  require_sound(histogram.size() == static_cast<size_t>(order), "histogram");
  estimate();
}

NgramCount CountModel::counts_of(uint64_t key, int order) const {
  const NgramCount* counts = changed_.find(table_key(key, order));
  return counts ? *counts : stored_.find(table_key(key, order));
}

// The result is valid until the next call.
NgramCount& CountModel::edit(const LmWord* words, int order) {
  const uint64_t key = table_key(order ? ngram_key(words, order) : 0, order);
  auto [counts, fresh] = changed_.insert(key);
  if (fresh) counts = stored_.find(key);
  return counts;
}

void CountModel::take_away(const LmWord* words, int order, int64_t times) {
  NgramCount& ngram = edit(words, order);
  const int64_t before = ngram.count, after = before - times;
  ngram.count = after;
  NgramCount& context = edit(words, order - 1);
  context.total -= times;
  for (auto [count, sign] : {std::pair{before, -1}, std::pair{after, 1}}) {
    if (count > 0) context.followers[std::min<int64_t>(count, 3) - 1] += sign;
    if (count > 0 && count <= 4) histogram_[order - 1][count - 1] += sign;
  }
  if (order > 1 && after == 0) take_away(words + 1, order - 1, 1);  // its suffix has one word fewer before it
}

void CountModel::leave_out(Span<LmWord> sentence, int64_t copies) {
  if (!copies && !changed_.size()) return;  // so that threads which only translate can share the model
  changed_.clear(copies ? 512 : 0);
  histogram_.assign(stored_histogram_.begin(), stored_histogram_.end());
  std::vector<LmWord> words{kSentenceStart};
  words.insert(words.end(), sentence.begin(), sentence.end());
  words.push_back(kSentenceEnd);
  for (size_t end = 2; copies && end <= words.size(); ++end) {
    const int length = std::min<size_t>(order(), end);
    take_away(&words[end - length], length, copies);
  }
  estimate();
}

// Sets the discounts, and the n-gram of no words.
void CountModel::estimate() {
  discounts_.assign(order() + 2, kFixedDiscounts);
  fixed_orders_.clear();
  for (int n = 1; n <= order(); ++n) {
    const CountsOfCounts& seen = histogram_[n - 1];
    Discounts discounts{};
    bool sound = seen[0] && seen[1] && seen[2];
    for (int k = 1; sound && k <= 3; ++k) {
      discounts[k] = k - (k + 1) * (seen[0] / (seen[0] + 2.0 * seen[1])) * seen[k] / seen[k - 1];
      sound = discounts[k] > 0;
    }
    if (sound) {
      discounts_[n] = discounts;
    } else {
      fixed_orders_.push_back(n);
    }
  }
  const NgramCount all = counts_of(0, 0);
  const uint32_t seen_words = all.followers[0] + all.followers[1] + all.followers[2];
  const bool has_seen_unknown = counts_of(kUnknown, 1).count;
  empty_ = as_context(all, 0);
  empty_.probability = 1.0 / (has_seen_unknown ? seen_words : seen_words + 1);
}

Ngram CountModel::as_context(const NgramCount& counts, int order) const {
  if (!counts.total) return {0, 0, 0, 1, 0};
  const Discounts& discounts = discounts_[order + 1];
  double freed = 0;
  for (int k = 1; k <= 3; ++k) freed += discounts[k] * counts.followers[k - 1];
  float leftover = freed / counts.total;
  return {0, std::log10(leftover), 0, leftover, static_cast<float>(counts.total)};
}

bool CountModel::find(uint64_t key, int order, const Ngram& suffix, const Ngram& context, Ngram& found) const {
  const NgramCount counts = counts_of(key, order);
  if (!counts.count && !(order == 1 && key <= kSentenceEnd)) return false;
  found = as_context(counts, order);
  double own = counts.count ? (counts.count - discounts_[order][std::min(counts.count, 3u)]) / context.total : 0;
  found.probability = std::min(1.0, own + double{context.leftover} * suffix.probability);
  found.logp = std::log10(found.probability);
  return true;
}

}  // namespace shardtune
