#include "pipeline/translation/decoder/native/rule_scorer.h"

#include <utility>

namespace shardtune {

void RuleScorer::start_sentence(Span<RuleFunction*> functions) {
  functions_ = functions;
  scored.clear();
  pieces.clear();
  runs.clear();
  rules_.clear();
  groups_.clear();
}

RuleScorer::Range RuleScorer::score(RuleRef rule, int markers, bool has_features) {
  auto [range, fresh] = groups_.insert(reinterpret_cast<uintptr_t>(&rule.group()));
  if (!fresh) return range;
  Span<RuleFunction*> functions = has_features ? functions_ : Span<RuleFunction*>();
  sink_.score = 0;
  for (RuleFunction* function : functions) function->of_group(rule, sink_);
  double group_score = sink_.score;

  unsorted_.clear();
  for (rule.id = rule.group().first_rule; rule.id != Grammar::kNone; rule.id = rule.grammar->next_rule(rule.id)) {
    sink_.score = group_score;
    for (RuleFunction* function : functions) function->of_rule(rule, sink_);
    sink_.add_all(rule.grammar->feature_names, rule.features());
    models_.of_rule(rule, sink_);
    Scored entry = cut_into_pieces(rule, markers);
    if (!targets_.is_idle()) entry.score += score_runs(rule, markers);
    entry.score = checked(entry.score + sink_.score);
    unsorted_.emplace_back(entry, rule.id);
  }
  std::sort(unsorted_.begin(), unsorted_.end(), [](auto& a, auto& b) {
    return a.first.score != b.first.score ? a.first.score > b.first.score : a.second < b.second;
  });
  range.begin = scored.size();
  for (auto& [entry, id] : unsorted_) {
    scored.push_back(entry);
    rules_.emplace_back(RuleRef{rule.grammar, rule.group_id, id});
  }
  range.end = scored.size();
  return range;
}

RuleScorer::Scored RuleScorer::cut_into_pieces(RuleRef rule, int markers) {
  Scored entry{0, kEmptyState, static_cast<uint32_t>(pieces.size()), static_cast<uint32_t>(runs.size())};
  State* run = &entry.words;
  auto add_words = [&](Fragment words) {
    entry.score += words.score;
    if (*run != kEmptyState) entry.score += (words = models_.join(*run, words.state)).score;
    *run = words.state;
  };
  if (markers & kStart) add_words(models_.sentence_start());
  for (Symbol symbol : rule.target()) {
    if (symbol < 0) {
      run = &pieces.emplace_back(Piece{static_cast<uint32_t>(~symbol), kEmptyState}).words;
    } else {
      add_words(models_.word(symbol));
    }
  }
  if (markers & kEnd) add_words(models_.sentence_end());
  return entry;
}

// Returns the score of the features of target words that lie within the rule.
double RuleScorer::score_runs(RuleRef rule, int markers) {
  Boundary run = markers & kStart ? targets_.sentence_start() : Boundary();
  const uint32_t number = scored.size() + unsorted_.size();
  const Span<Symbol> target = rule.target();
  for (size_t place = 0; place < target.size(); ++place) {
    if (is_nonterminal(target[place])) {
      runs.push_back(std::exchange(run, Boundary()));
    } else {
      targets_.append_word(run, rule, number, place);
    }
  }
  if (markers & kEnd) targets_.append_sentence_end(run);
  runs.push_back(run);
  return sink_.take_score_of_bundles();
}

}  // namespace shardtune
