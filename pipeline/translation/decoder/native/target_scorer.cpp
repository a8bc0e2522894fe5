#include "pipeline/translation/decoder/native/target_scorer.h"

#include <utility>

namespace shardtune {
namespace {

// Fills the places that `words` has left, up to `reach`, from the start of `more`.
void fill_up(Boundary::Words& words, const Boundary::Words& more, size_t reach) {
  size_t size = 0;
  while (size < reach && words[size] != Boundary::kNoWord) ++size;
  for (size_t i = size; i < reach; ++i) words[i] = more[i - size];
}

}  // namespace

uint64_t Boundary::key() const {
  uint64_t key = pair_key(first_sources, last_sources);
  for (size_t i = 0; i < first.size() && first[i] != kNoWord; ++i) key = chain_key(key, pair_key(first[i], last[i]));
  return key;
}

void TargetScorer::start_sentence(const std::vector<TargetFunction*>& functions, Word start_marker, Word end_marker) {
  for (auto& of_window : functions_) of_window.clear();
  is_idle_ = functions.empty();
  needs_links_ = false;
  reach_ = 0;
  for (TargetFunction* function : functions) {
    functions_[function->window()].push_back(function);
    needs_links_ |= function->needs_links();
    reach_ = std::max(reach_, function->window() - 1);
  }
  start_marker_ = start_marker;
  end_marker_ = end_marker;
  number_of_sources_.clear();
  source_starts_.assign(2, 0);
  source_words_.clear();
  first_place_of_rule_.clear();
  sources_at_.clear();
}

// Its first words are never looked at. They are all set, so that no others take their places and split the state.
Boundary TargetScorer::sentence_start() const {
  Boundary start;
  std::fill_n(start.first.begin(), reach_, start_marker_);
  std::fill_n(start.last.begin(), std::min<size_t>(reach_, 1), start_marker_);
  return start;
}

void TargetScorer::append(Boundary& left, const Boundary& right) {
  if (right.is_empty()) return;
  if (left.is_empty()) {
    left = right;
    return;
  }
  if (!functions_[2].empty()) {
    const uint64_t words = pair_key(left.last[0], right.first[0]);
    sink_.add_bundle(Subject::kNeighbours, words, pair_key(left.last_sources, right.first_sources), [&] {
      for (TargetFunction* function : functions_[2])
        function->of_neighbours({left.last[0], sources(left.last_sources)},
                                {right.first[0], sources(right.first_sources)}, sink_);
    });
  }
  if (reach_ > 1) {
    Word line[2 * TargetFunction::kMaxWindow];
    Word* const seam = line + TargetFunction::kMaxWindow;
    for (size_t before = 1; before <= reach_ && left.last[before - 1] != Boundary::kNoWord; ++before) {
      *(seam - before) = left.last[before - 1];
      for (size_t after = 1; before + after <= reach_ + 1 && right.first[after - 1] != Boundary::kNoWord; ++after) {
        seam[after - 1] = right.first[after - 1];
        if (before + after > 2) add_window({seam - before, before + after});
      }
    }
  }
  fill_up(left.first, right.first, reach_);
  const Boundary::Words earlier = std::exchange(left.last, right.last);
  fill_up(left.last, earlier, reach_);
  left.last_sources = right.last_sources;
}

void TargetScorer::append_word(Boundary& left, RuleRef rule, uint32_t number, size_t place) {
  const Span<Symbol> target = rule.target();
  if (!needs_links_) return append_token(left, target[place], 0);
  if (number >= first_place_of_rule_.size()) first_place_of_rule_.resize(number + 1, kUnseen);
  if (first_place_of_rule_[number] == kUnseen) {
    first_place_of_rule_[number] = sources_at_.size();
    for (size_t i = 0; i < target.size(); ++i) sources_at_.push_back(sources_of(rule, i));
  }
  append_token(left, target[place], sources_at_[first_place_of_rule_[number] + place]);
}

void TargetScorer::append_token(Boundary& left, Word word, uint32_t sources) {
  add_window({&word, 1});
  if (!has_state()) return;
  Boundary token;
  token.first[0] = token.last[0] = word;
  token.first_sources = token.last_sources = sources;
  append(left, token);
}

void TargetScorer::add_window(Span<Word> words) {
  const std::vector<TargetFunction*>& functions = functions_[words.size()];
  if (functions.empty()) return;
  uint64_t key = words.size();
  for (Word word : words.slice(1, words.size())) key = chain_key(key, word);
  sink_.add_bundle(Subject::kWindow, key, words[0], [&] {
    for (TargetFunction* function : functions) function->of_window(words, sink_);
  });
}

uint32_t TargetScorer::sources_of(RuleRef rule, size_t place) {
  uint64_t key = 0;
  for (Link link : rule.links()) {
    if (link.target != place) continue;
    source_words_.push_back(rule.source()[link.source]);
    key = chain_key(key, source_words_.back());
  }
  if (source_words_.size() == source_starts_.back()) return 0;
  auto [number, fresh] = number_of_sources_.insert(key | 1);
  if (fresh) {
    number = source_starts_.size() - 1;
    source_starts_.push_back(source_words_.size());
  }
  source_words_.resize(source_starts_.back());
  return number;
}

Span<Word> TargetScorer::sources(uint32_t number) const {
  return Span<Word>(source_words_).slice(source_starts_[number], source_starts_[number + 1]);
}

}  // namespace shardtune
