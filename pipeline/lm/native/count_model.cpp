#include "pipeline/lm/native/count_model.h"

namespace shardtune {
namespace {

constexpr std::array<double, 4> kFixedDiscounts = {0, 0.5, 1, 1.5};
constexpr NgramCount kUnseen{};

// Words count from 0, which is no key.
uint64_t table_key(uint64_t key, int order) { return order == 0 ? 1 : order == 1 ? key + 2 : key; }

}  // namespace

CountModel::CountModel(int order, Span<Slot<uint64_t>> words, Span<Slot<NgramCount>> counts,
                       Span<CountsOfCounts> stored_histogram)
    : NgramModel(order, words),
      histogram(stored_histogram.begin(), stored_histogram.end()),
      stored_(counts),
      stored_histogram_(stored_histogram) {
  histogram.resize(order);
  estimate();
}

const NgramCount& CountModel::counts_of(uint64_t key, int order) const {
  const NgramCount* counts = changed.find(table_key(key, order));
  if (!counts && !stored_.empty()) counts = find_in(stored_, table_key(key, order));
  return counts ? *counts : kUnseen;
}

NgramCount& CountModel::edit(const LmWord* words, int order) {
  uint64_t key = table_key(order ? ngram_key(words, order) : 0, order);
  auto [counts, fresh] = changed.insert(key);
  if (const NgramCount* stored = fresh && !stored_.empty() ? find_in(stored_, key) : nullptr) counts = *stored;
  return counts;
}

void CountModel::add(const LmWord* words, int order, int64_t times) {
  NgramCount& ngram = edit(words, order);
  int64_t before = ngram.count, after = ngram.count += times;
  NgramCount& context = edit(words, order - 1);
  context.total += times;
  for (auto [count, sign] : {std::pair{before, -1}, std::pair{after, 1}}) {
    if (count > 0) context.followers[std::min<int64_t>(count, 3) - 1] += sign;
    if (count > 0 && count <= 4) histogram[order - 1][count - 1] += sign;
  }
  if (order > 1 && (before == 0 || after == 0)) add(words + 1, order - 1, before == 0 ? 1 : -1);
}

void CountModel::change(Span<LmWord> sentence, int64_t times) {
  std::vector<LmWord> words{kStart};
  words.insert(words.end(), sentence.begin(), sentence.end());
  words.push_back(kEnd);
  for (size_t end = 2; end <= words.size(); ++end) {
    int length = std::min<size_t>(order(), end);
    add(&words[end - length], length, times);
  }
}

void CountModel::estimate() {
  discounts_.assign(order() + 2, kFixedDiscounts);
  fixed_orders.clear();
  for (int n = 1; n <= order(); ++n) {
    const CountsOfCounts& seen = histogram[n - 1];
    std::array<double, 4> discounts{};
    bool sound = seen[0] && seen[1] && seen[2];
    for (int k = 1; sound && k <= 3; ++k) {
      discounts[k] = k - (k + 1) * (seen[0] / (seen[0] + 2.0 * seen[1])) * seen[k] / seen[k - 1];
      sound = discounts[k] > 0;
    }
    sound ? void(discounts_[n] = discounts) : fixed_orders.push_back(n);
  }
  const NgramCount& all = counts_of(0, 0);
  empty_ = as_context(all, 0);
  empty_.probability = 1.0 / (all.followers[0] + all.followers[1] + all.followers[2] + !counts_of(kUnknown, 1).count);
}

void CountModel::leave_out(Span<LmWord> sentence, int64_t copies) {
  if (!copies && !changed.size()) return;  // so that threads which only translate can share the model
  changed.clear(copies ? 512 : 0);
  histogram.assign(stored_histogram_.begin(), stored_histogram_.end());
  if (copies) change(sentence, -copies);
  estimate();
}

Ngram CountModel::as_context(const NgramCount& counts, int order) const {
  if (!counts.total) return {0, 0, 0, 1, 0};
  const std::array<double, 4>& discounts = discounts_[order + 1];
  double freed = 0;
  for (int k = 1; k <= 3; ++k) freed += discounts[k] * counts.followers[k - 1];
  float leftover = freed / counts.total;
  return {0, std::log10(leftover), 0, leftover, static_cast<float>(counts.total)};
}

bool CountModel::find(uint64_t key, int order, const Ngram& suffix, const Ngram& context, Ngram& found) const {
  const NgramCount& counts = counts_of(key, order);
  if (!counts.count && !(order == 1 && key <= kEnd)) return false;
  found = as_context(counts, order);
  double own = counts.count ? (counts.count - discounts_[order][std::min(counts.count, 3u)]) / context.total : 0;
  found.probability = std::min(1.0, own + double{context.leftover} * suffix.probability);
  found.logp = std::log10(found.probability);
  return true;
}

}  // namespace shardtune
