#include "pipeline/translation/model/native/rule_counter.h"

namespace shardtune {
namespace {

template <class T>
Span<T> part(const std::vector<T>& all, Survey::Range range) {
  return Span<T>(all).slice(range.begin, range.end);
}

}  // namespace

Span<RuleCounter::Rule> RuleCounter::rules(const Pattern& pattern, const Survey& survey, Form form) {
  Span<Survey::Yield> early = part(survey.yields, survey.parts[form].early);
  Span<Survey::Yield> late = part(survey.yields, survey.parts[form].late);
  if (!pattern.has(form) || early.size() + late.size() == 0) return {};
  if (pattern.is_in_left_out && (pattern.survey || pattern.survey_key)) {
    auto count_before = [](Span<Survey::Yield> yields, uint64_t sentence) {
      auto is_before = [&](Survey::Yield yield) { return yield.sentence < sentence; };
      return std::partition_point(yields.begin(), yields.end(), is_before) - yields.begin();
    };
    early = early.slice(0, count_before(early, left_out_.copies[0].sentence));
    late = late.slice(count_before(late, left_out_.copies[0].sentence + 1), late.size());
  }

  votes_.assign(survey.variants.size(), 0);
  variants_.clear();
  uint32_t *const first = variants_.extend(survey.variants.size() + 1), *end = first;
  for (Span<Survey::Yield> yields : {early, late}) {
    for (Survey::Yield yield : yields) {
      *end = yield.variant;
      end += votes_[yield.variant]++ == 0;
    }
  }
  tallies_.assign(survey.sides.size(), Tally{0, 0});
  sides_.clear();
  uint32_t most = 0;
  for (uint32_t variant : Span<uint32_t>(first, end - first)) {
    const uint32_t side = survey.variants[variant].side;
    Tally& tally = tallies_[side];
    if (!tally.count) sides_.push_back(side);
    if (!tally.count || votes_[variant] > votes_[tally.best_variant]) tally.best_variant = variant;
    most = std::max(most, tally.count += votes_[variant]);
  }

  const double least = std::min(min_share_ * pattern.samples, pattern.keeps_best(form) ? most : HUGE_VAL);
  rules_.clear();
  for (uint32_t side : Span<uint32_t>(sides_.data(), sides_.size())) {
    const Tally tally = tallies_[side];
    if (tally.count < least) continue;
    rules_.push_back({tally.count, early.size() + late.size() == 1, part(survey.symbols, survey.sides[side]),
                      part(survey.links, survey.variants[tally.best_variant].links)});
  }
  return rules_;
}

}  // namespace shardtune
