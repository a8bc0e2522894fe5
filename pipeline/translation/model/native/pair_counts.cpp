#include "pipeline/translation/model/native/pair_counts.h"

#include <utility>

namespace shardtune {
namespace {

// At the start, a pair must be in this share of the sentences of its rarer word, of which a sample is looked at.
constexpr double kLeastShare = 0.03;
constexpr size_t kMostSamples = 500;
// Later, its count must pass this number, or this share of the total of the word that lists it.
constexpr double kLeastCount = 0.05, kLeastCountShare = 0.002;

// Each sentence's words without repeats.
Rows<uint32_t> distinct_words(const Side& side) {
  Rows<uint32_t> distinct;
  std::vector<size_t> last_row(side.vocabulary.size(), SIZE_MAX);
  for (size_t row = 0; row < side.sentences.size(); ++row) {
    for (uint32_t word : side.sentences[row])
      if (std::exchange(last_row[word], row) != row) distinct.items.push_back(word);
    distinct.end_row();
  }
  return distinct;
}

// For each word, the sentences that hold it.
Rows<uint32_t> sentences_by_word(const Rows<uint32_t>& distinct, size_t words) {
  Rows<uint32_t> sentences;
  sentences.starts.assign(words + 1, 0);
  for (uint32_t word : distinct.items) ++sentences.starts[word + 1];
  std::partial_sum(sentences.starts.begin(), sentences.starts.end(), sentences.starts.begin());
  sentences.items.resize(distinct.items.size());
  std::vector<uint64_t> next = sentences.starts;
  for (size_t row = 0; row < distinct.size(); ++row)
    for (uint32_t word : distinct[row]) sentences.items[next[word]++] = row;
  return sentences;
}

}  // namespace

PairCounts::PairCounts(const Side& source, const Side& target) {
  const Rows<uint32_t> source_words = distinct_words(source), target_words = distinct_words(target);
  const Rows<uint32_t> source_sentences = sentences_by_word(source_words, source.vocabulary.size());
  const Rows<uint32_t> target_sentences = sentences_by_word(target_words, target.vocabulary.size());
  guess_lists(kSourceSide, source_sentences, target_words, target_sentences);
  guess_lists(kTargetSide, target_sentences, source_words, source_sentences);
  entries_.shrink_to_fit();
  sum_totals();
  expected_ = std::vector<std::atomic<int64_t>>(entries_.size());
}

// Counts for one word at a time, so that the many pairs which meet by chance are never stored. The guess is the
// number of shared sentences times Dice's coefficient. Of two words in equally many sentences, the source lists the
// pair.
void PairCounts::guess_lists(int side, const Rows<uint32_t>& sentences, const Rows<uint32_t>& partners,
                             const Rows<uint32_t>& partners_sentences) {
  std::vector<uint16_t> shared(partners_sentences.size());
  std::vector<uint32_t> met(partners_sentences.size() + 1);
  starts_[side].push_back(entries_.size());
  for (size_t word = 0; word < sentences.size(); ++word) {
    const size_t own = sentences[word].size(), samples = std::min(own, kMostSamples);
    size_t met_count = 0;
    for (size_t sample = 0; sample < samples; ++sample) {
      for (uint32_t partner : partners[sentences[word][sample * own / samples]]) {
        met[met_count] = partner;
        met_count += shared[partner]++ == 0;
      }
    }
    for (uint32_t partner : Span<uint32_t>(met).slice(0, met_count)) {
      const double share = static_cast<double>(std::exchange(shared[partner], 0)) / samples;
      if (share < kLeastShare) continue;
      const size_t other = partners_sentences[partner].size();
      if (other < own || (other == own && side == kTargetSide)) continue;
      const double both = share * own;
      entries_.push_back({partner, static_cast<float>(both * 2 * both / (own + other))});
    }
    starts_[side].push_back(entries_.size());
  }
}

void PairCounts::sum_totals() {
  for (int side : kSides) totals[side].assign(starts_[side].size() - 1, 0);
  for (int side : kSides) {
    for (size_t word = 0; word < totals[side].size(); ++word) {
      for (size_t pair = starts_[side][word]; pair < starts_[side][word + 1]; ++pair) {
        totals[side][word] += entries_[pair].count;
        totals[1 - side][entries_[pair].partner] += entries_[pair].count;
      }
    }
  }
}

void PairCounts::update() {
  for (size_t pair = 0; pair < entries_.size(); ++pair) {
    entries_[pair].count = expected_[pair].load(std::memory_order_relaxed) / kFixedOne;
    expected_[pair].store(0, std::memory_order_relaxed);
  }
  sum_totals();
  size_t kept = 0;
  for (int side : kSides) {
    for (size_t word = 0; word < totals[side].size(); ++word) {
      const double least = std::min(kLeastCount, kLeastCountShare * totals[side][word]);
      for (size_t pair = std::exchange(starts_[side][word], kept); pair < starts_[side][word + 1]; ++pair)
        if (entries_[pair].count > least) entries_[kept++] = entries_[pair];
    }
    starts_[side].back() = kept;
  }
  entries_.resize(kept);
}

PairCounts::Matcher::Matcher(const PairCounts& counts)
    : counts_(counts),
      last_positions_(std::max(counts.totals[kSourceSide].size(), counts.totals[kTargetSide].size())) {}

void PairCounts::Matcher::match(Span<uint32_t> source, Span<uint32_t> target) {
  matches_.clear();
  for (uint32_t word : source) __builtin_prefetch(counts_.entries_.data() + counts_.starts_[kSourceSide][word]);
  for (uint32_t word : target) __builtin_prefetch(counts_.entries_.data() + counts_.starts_[kTargetSide][word]);
  match_lists(kSourceSide, source, target);
  match_lists(kTargetSide, target, source);
}

void PairCounts::Matcher::match_lists(int side, Span<uint32_t> words, Span<uint32_t> others) {
  uint8_t earlier[kMaxModelWords + 1];  // by position, the one before it that has the same word
  uint8_t* last_positions = last_positions_.data();
  for (size_t at = 1; at <= others.size(); ++at) earlier[at] = std::exchange(last_positions[others[at - 1]], at);
  const Entry* entries = counts_.entries_.data();
  for (size_t position = 0; position < words.size(); ++position) {
    const size_t begin = counts_.starts_[side][words[position]], end = counts_.starts_[side][words[position] + 1];
    size_t found[kMaxModelWords + 1], found_count = 0;
    for (size_t pair = begin; pair < end; ++pair) {  // without a branch, which could not be predicted
      found[found_count] = pair;
      found_count += last_positions[entries[pair].partner] != 0;
    }
    for (size_t pair : Span<size_t>(found, found_count)) {
      for (uint8_t at = last_positions[entries[pair].partner]; at; at = earlier[at]) {
        Match& match = matches_.emplace_back();
        match.pair = pair;
        match.count = entries[pair].count;
        match.positions[side] = position;
        match.positions[1 - side] = at - 1;
      }
    }
  }
  for (uint32_t word : others) last_positions[word] = 0;
}

}  // namespace shardtune
