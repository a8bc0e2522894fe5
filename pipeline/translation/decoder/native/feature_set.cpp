#include "pipeline/translation/decoder/native/feature_set.h"

namespace shardtune {
namespace {

// Scoring a rule's own features is cheaper than checking more weights than this, and gives the same result.
constexpr size_t kMaxChecksForRules = 5000;

}  // namespace

void Functions::add(FeatureFunction* function) {
  if (auto* of_rule = dynamic_cast<RuleFunction*>(function)) of_rules.push_back(of_rule);
  if (auto* of_span = dynamic_cast<SpanFunction*>(function)) of_spans.push_back(of_span);
  if (auto* of_target = dynamic_cast<TargetFunction*>(function)) of_targets.push_back(of_target);
}

const FeatureFunction& FeatureSet::add(const FeatureSpec& spec) {
  std::unique_ptr<FeatureFunction> function = make_rule_function(spec);
  const bool is_of_rules = function != nullptr;
  if (!function) function = make_context_function(spec);
  if (!function) throw std::invalid_argument("no feature function " + spec.name);
  all_.add(function.get());
  entries_.push_back({std::move(function), spec.families, is_of_rules, {}});
  return *entries_.back().function;
}

Functions FeatureSet::weighted(const NameTable& names, Span<double> weights) {
  Functions needed;
  for (Entry& entry : entries_)
    if (entry.families.empty() || may_have_weight(entry, names, weights)) needed.add(entry.function.get());
  return needed;
}

void FeatureSet::forget_names() {
  for (Entry& entry : entries_) entry.survey = {};
}

bool FeatureSet::may_have_weight(Entry& entry, const NameTable& names, Span<double> weights) {
  size_t& names_seen = entry.survey.names_seen;
  std::vector<uint32_t>& ids = entry.survey.ids;
  if (entry.is_of_rules && ids.size() > kMaxChecksForRules) return true;
  auto find_next_feature = [&] {
    while (names_seen < std::min(names.size(), weights.size())) {
      const size_t id = names_seen++;
      auto starts_name = [&](const std::string& family) { return starts_with(names[id], family); };
      if (std::any_of(entry.families.begin(), entry.families.end(), starts_name)) {
        ids.push_back(id);
        return true;
      }
    }
    return false;
  };
  for (size_t i = 0; i < ids.size() || find_next_feature(); ++i) {
    if (ids[i] < weights.size() && weights[ids[i]] != 0) {
      std::swap(ids[0], ids[i]);
      return true;
    }
  }
  return false;
}

}  // namespace shardtune
