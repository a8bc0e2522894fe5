#include "pipeline/translation/model/native/patterns.h"

namespace shardtune {
namespace {

constexpr size_t kWorthKeeping = 200;  // occurrences in the shorter of two lists
constexpr size_t kMaxKeptBytes = 64 << 20, kBytesPerList = 96;

// The first occurrence from `at` on that starts at `start` or later, in time logarithmic in the distance.
const Occurrence* gallop(const Occurrence* at, const Occurrence* end, uint32_t start) {
  ptrdiff_t step = 1;
  for (; step < end - at && at[step - 1].start < start; step *= 2) at += step;
  return std::partition_point(at, at + std::min(step, end - at), [&](const Occurrence& o) { return o.start < start; });
}

// The occurrences of a pattern that go on with a word: right away, or after a gap, as the run `chunk`.
std::vector<Occurrence> intersect(Span<Occurrence> starts, Span<Occurrence> words, uint32_t chunk) {
  std::vector<Occurrence> found;
  const Occurrence *start = starts.begin(), *word = words.begin();
  while (start < starts.end() && (word = gallop(word, words.end(), start->start + 1)) < words.end()) {
    if (word->start - start->start >= kMaxSpan) {
      start = gallop(start + 1, starts.end(), word->start - kMaxSpan + 1);
      continue;
    }
    for (const Occurrence* next = word; next < words.end() && next->start - start->start < kMaxSpan; ++next) {
      uint8_t offset = next->start - start->start;
      if (chunk ? offset <= start->length : offset != start->length) continue;
      Occurrence& longer = found.emplace_back(*start);
      if (chunk) longer.chunks[chunk] = offset;
      longer.length = offset + 1;
    }
    ++start;
  }
  return found;
}

}  // namespace

const std::vector<Pattern>& PatternFinder::find(Span<uint32_t> words) {
  words_ = words, ++sentence_;
  patterns_.clear(), places_.clear(), lists_.clear();
  if (kept_bytes_ > kMaxKeptBytes) evict();
  for (size_t first = 0; first < words.size(); ++first) grow(Pattern{}, first, first, false);
  return patterns_;
}

void PatternFinder::grow(const Pattern& start, size_t first, size_t position, bool after_gap) {
  if (words_[position] == kNull) return;
  uint64_t key = chain_key(start.key, 2 * uint64_t{words_[position]} + after_gap) | 1;
  auto [place, fresh] = places_.insert(key);
  if (fresh) {
    place = patterns_.size();
    Pattern& longer = patterns_.emplace_back(start);
    longer.occurrences = occurrences_of(start, words_[position], after_gap, key);
    longer.key = key;
    longer.room_before = longer.room_after = false;
    if (after_gap) longer.symbols[longer.size++] = Pattern::kGap, ++longer.gaps;
    longer.symbols[longer.size++] = position;
  }
  patterns_[place].room_before |= first > 0;
  patterns_[place].room_after |= position + 1 < words_.size();
  const Pattern pattern = patterns_[place];
  if (pattern.occurrences.empty()) return;
  size_t end = std::min<size_t>(words_.size(), first + kMaxSpan);
  if (pattern.size < kMaxSymbols && position + 1 < end) grow(pattern, first, position + 1, false);
  if (pattern.size + 2 <= kMaxSymbols && pattern.gaps < kMaxGaps)
    for (size_t next = position + 2; next < end; ++next) grow(pattern, first, next, true);
}

Span<Occurrence> PatternFinder::occurrences_of(const Pattern& start, uint32_t word, bool after_gap, uint64_t key) {
  Span<Occurrence> of_word = index_.occurrences_of(word);
  if (start.size == 0) return of_word;
  uint32_t chunk = after_gap ? start.gaps + 1 : 0;
  if (std::min(start.occurrences.size(), of_word.size()) < kWorthKeeping)
    return lists_.emplace_back(intersect(start.occurrences, of_word, chunk));
  auto [entry, fresh] = kept_.try_emplace(key);
  Kept& kept = entry->second;
  if (fresh) {
    kept.occurrences = intersect(start.occurrences, of_word, chunk);
    kept.occurrences.shrink_to_fit();
    kept_bytes_ += kBytesPerList + kept.occurrences.size() * sizeof(Occurrence);
  }
  kept.last_used = sentence_;
  return kept.occurrences;
}

// Drops the lists that have gone unused the longest, down to three quarters of the limit.
void PatternFinder::evict() {
  std::vector<std::pair<uint64_t, uint64_t>> by_age;
  for (const auto& [key, kept] : kept_) by_age.emplace_back(kept.last_used, key);
  std::sort(by_age.begin(), by_age.end());
  for (size_t i = 0; kept_bytes_ > kMaxKeptBytes / 4 * 3; ++i) {
    kept_bytes_ -= kBytesPerList + kept_[by_age[i].second].occurrences.size() * sizeof(Occurrence);
    kept_.erase(by_age[i].second);
  }
}

}  // namespace shardtune
