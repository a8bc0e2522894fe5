#include "pipeline/decoder/native/rule_scorer.h"

namespace shardtune {

void RuleScorer::start_sentence(Span<FeatureFunction*> functions, FeatureSink& sink, std::vector<RuleRef>& rules) {
  functions_ = functions, sink_ = &sink, rules_ = &rules;
  scored.clear(), pieces.clear(), rules.clear(), groups_.clear();
}

RuleScorer::Range RuleScorer::score(RuleRef rule, int markers, bool has_features) {
  auto [range, fresh] = groups_.insert(reinterpret_cast<uintptr_t>(&rule.group()));
  if (!fresh) return range;
  Span<FeatureFunction*> functions = has_features ? functions_ : Span<FeatureFunction*>();
  sink_->score = 0;
  for (FeatureFunction* function : functions) function->of_group(rule, *sink_);
  double group_score = sink_->score;

  unsorted_.clear();
  for (rule.id = rule.group().first_rule; rule.id != Grammar::kNone; rule.id = rule.grammar->next_rule(rule.id)) {
    sink_->score = group_score;
    for (FeatureFunction* function : functions) function->of_rule(rule, *sink_);
    Scored entry = cut_into_pieces(rule, markers);
    entry.score += sink_->score;
    if (!(std::abs(entry.score) < 1e300)) throw std::overflow_error("a rule's score is not finite");
    unsorted_.emplace_back(entry, rule.id);
  }
  std::sort(unsorted_.begin(), unsorted_.end(), [](auto& a, auto& b) {
    return a.first.score != b.first.score ? a.first.score > b.first.score : a.second < b.second;
  });
  range.begin = scored.size();
  for (auto& [entry, id] : unsorted_) {
    scored.push_back(entry);
    rules_->push_back({rule.grammar, rule.group_id, id});
  }
  range.end = scored.size();
  return range;
}

RuleScorer::Scored RuleScorer::cut_into_pieces(RuleRef rule, int markers) {
  Scored entry{0, static_cast<uint32_t>(pieces.size()), 0};
  auto add_words = [&](Fragment words) {
    entry.score += words.score;
    if (pieces.size() == entry.first_piece || pieces.back().child >= 0) return pieces.push_back({words.state, -1});
    Fragment joined = models_.join(pieces.back().state, words.state);
    entry.score += joined.score;
    pieces.back().state = joined.state;
  };
  if (markers & kStart) add_words(models_.sentence_start());
  for (Symbol symbol : rule.target()) symbol < 0 ? pieces.push_back({0, ~symbol}) : add_words(models_.word(symbol));
  if (markers & kEnd) add_words(models_.sentence_end());
  if (pieces.size() == entry.first_piece) add_words({0, kEmptyState});
  entry.last_piece = pieces.size() - 1;
  return entry;
}

}  // namespace shardtune
