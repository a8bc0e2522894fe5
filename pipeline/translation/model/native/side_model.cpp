#include "pipeline/translation/model/native/side_model.h"

namespace shardtune {
namespace {

constexpr double kUnlinkedOdds = 0.08 / 0.92;
// Each word is taken to have so many more links, spread by the frequencies of the other side's words,
// and so many more jumps, spread like those of all words.
constexpr double kPriorLinks = 0.5, kPriorJumps = 50;
constexpr double kLeastJumpShare = 0.002;
constexpr size_t kOwnJumpRows = 1000;
constexpr uint32_t kStartRow = 0, kSharedRow = 1;

// Training starts with a mild taste for going on to the next word.
Jumps first_jumps() {
  Jumps weights;
  for (int jump = -kNear; jump <= kNear; ++jump) weights[jump + kNear] = 1.0 / (1 + std::abs(jump - 1));
  weights[kFarBack] = weights[kFarAhead] = 0.5;
  return weights;
}

}  // namespace

SideModel::SideModel(const Side& text, const std::vector<double>& totals)
    : text_(text), words_(text.vocabulary.size()), unlinked_counts_(words_.size()) {
  std::vector<size_t> counts(words_.size());
  for (uint32_t word : text.sentences.items) ++counts[word];
  std::vector<size_t> descending = counts;
  std::sort(descending.rbegin(), descending.rend());
  const size_t too_rare = descending[std::min(kOwnJumpRows, descending.size() - 1)];
  uint32_t rows = kSharedRow + 1;
  for (size_t word = 0; word < words_.size(); ++word) {
    words_[word].frequency = static_cast<double>(counts[word]) / text.sentences.items.size();
    words_[word].jump_row = counts[word] > too_rare ? rows++ : kSharedRow;
  }
  jumps_.assign(rows, first_jumps());
  jump_counts_.resize(rows);
  set_scales(totals);
  estimate_unlinked();
}

uint32_t SideModel::jump_row(Span<uint32_t> sentence, size_t place) const {
  return place == 0 ? kStartRow : words_[sentence[place - 1]].jump_row;
}

void SideModel::set_jumps(Span<uint32_t> sentence, LinkChain& chain) const {
  for (size_t place = 0; place <= sentence.size(); ++place) chain.set_jumps(place, jumps_[jump_row(sentence, place)]);
}

void SideModel::count_unlinked(Span<uint32_t> sentence, const LinkChain& generating) {
  for (size_t at = 0; at < sentence.size(); ++at)
    unlinked_counts_[sentence[at]].fetch_add(to_fixed(generating.unlinked_posterior(at)), std::memory_order_relaxed);
}

void SideModel::count_jumps(Span<uint32_t> sentence, const LinkChain& chain, JumpCounts& counts) const {
  counts.resize(jumps_.size());
  for (size_t place = 0; place <= sentence.size(); ++place) {
    auto& row = counts[jump_row(sentence, place)];
    for (int kind = 0; kind < kJumpKinds; ++kind) row[kind] += to_fixed(chain.expected_jumps(place, kind));
  }
}

void SideModel::add(const JumpCounts& counts) {
  std::lock_guard lock(jump_counts_mutex_);
  for (size_t row = 0; row < counts.size(); ++row)
    for (int kind = 0; kind < kJumpKinds; ++kind) jump_counts_[row][kind] += counts[row][kind];
}

void SideModel::update(const std::vector<double>& totals) {
  set_scales(totals);
  estimate_unlinked();
  estimate_jumps();
}

void SideModel::set_scales(const std::vector<double>& totals) {
  for (size_t word = 0; word < words_.size(); ++word) {
    words_[word].scale = 1 / (totals[word] + kPriorLinks);
    words_[word].smoothing = kPriorLinks * words_[word].scale;
  }
}

// A tenth more is spread by frequency, so that any word can go without a link.
void SideModel::estimate_unlinked() {
  const double total = std::accumulate(unlinked_counts_.begin(), unlinked_counts_.end(), int64_t{0});
  const double prior = 0.1 * total + 1;
  for (size_t word = 0; word < words_.size(); ++word) {
    const double count = unlinked_counts_[word].exchange(0) + prior * words_[word].frequency;
    words_[word].unlinked = kUnlinkedOdds * count / (total + prior);
  }
}

void SideModel::estimate_jumps() {
  JumpCounts::value_type all{};
  for (const auto& row : jump_counts_)
    for (int kind = 0; kind < kJumpKinds; ++kind) all[kind] += row[kind];
  const double total = std::accumulate(all.begin(), all.end(), int64_t{0});
  if (total == 0) return;  // the iteration was one without jumps
  for (size_t row = 0; row < jumps_.size(); ++row) {
    for (int kind = 0; kind < kJumpKinds; ++kind)
      jumps_[row][kind] = jump_counts_[row][kind] / kFixedOne + kPriorJumps * (all[kind] / total + kLeastJumpShare);
    jump_counts_[row] = {};
  }
}

}  // namespace shardtune
