#include "pipeline/translation/model/native/extractor.h"

namespace shardtune {
namespace {

constexpr size_t kCommon = 5;         // occurrences, from which on a word is common
constexpr size_t kPlainFeatures = 7;  // the first of kFeatures, which are cdec's
constexpr Text kFeatures[] = {"EgivenFCoherent", "SampleCountF", "CountEF",       "MaxLexFgivenE",
                              "MaxLexEgivenF",   "IsSingletonF", "IsSingletonFE", "IsDoubletonFE",
                              "IsRareFE",        "UnlinkedF",    "UnlinkedE"};

uint32_t id_in(const NameTable& names, Text word) { return std::max<int32_t>(names.find(word), kNull); }

const Index& checked(const Index& index) {
  check_sizes(index);
  return index;
}

}  // namespace

Extractor::Extractor(const Index& index, Workspace& workspace, ExtractorOptions options)
    : index_(checked(index)),
      workspace_(workspace),
      options_(options),
      surveyor_(index_, starts_, options.min_rule_share, workspace.needs_links || options.extra_rule_features) {
  source_names_.add_packed({index.source_names.begin(), index.source_names.size()});
  target_names_.add_packed({index.target_names.begin(), index.target_names.size()});
  require_sound(source_names_.size() == index.source_totals.size(), "source_names");
  require_sound(target_names_.size() == index.target_totals.size(), "target_names");
  target_words_.assign(target_names_.size(), NameTable::kAbsent);
  for (size_t n = 0; n <= kMaxSamples + 1; ++n) logarithms_.push_back(std::log10(std::max<size_t>(n, 1)));
  if (options.split_unknown_words) splitter_.emplace(index_, source_names_, left_out_);
  if (options.keep_names_and_numbers) {
    keeps_capitalised_words_ = capitals_mark_names(index_, source_names_, target_names_);
    for (uint32_t id = 0; id < target_names_.size(); ++id) target_numbers_.push_back(number_in(target_names_[id]));
  }
}

size_t Extractor::extract(std::optional<Text> reference) {
  leave_out(reference);
  if (splitter_) split_unknown_words();
  std::vector<uint32_t> ids = source_ids();
  lexicon_.start_sentence(ids);
  features_.clear();
  for (size_t i = 0; i < (options_.extra_rule_features ? std::size(kFeatures) : kPlainFeatures); ++i)
    features_.push_back(workspace_.sentence_rules.feature_names.add(kFeatures[i]));

  surveys_.start_sentence();
  guard_.start_sentence();
  for (const Pattern& pattern : finder_.find(ids)) {
    const Survey& survey = survey_of(pattern);
    for (Form form : kForms) {
      const Span<RuleCounter::Rule> rules = counter_.rules(pattern, survey, form);
      if (rules.empty()) continue;
      const size_t before = workspace_.sentence_rules.size();
      add_rules(pattern, form, rules);
      if (workspace_.sentence_rules.size() == before) continue;
      const bool is_common_word = pattern.size == 1 && form == kBare && pattern.samples >= kCommon;
      if (is_common_word && !options_.pass_through_common_words) hold_back(workspace_.source.words[pattern.symbols[0]]);
    }
  }
  return left_out_.copies.size();
}

std::vector<uint32_t> Extractor::source_ids() const {
  std::vector<uint32_t> ids;
  for (Word word : workspace_.source.words) ids.push_back(id_in(source_names_, workspace_.vocabulary[word]));
  return ids;
}

void Extractor::leave_out(std::optional<Text> reference) {
  left_out_ = {source_ids(), {}};
  if (!reference) return;
  std::vector<uint32_t> target;
  for (Text word; !(word = take_word(*reference)).empty();) target.push_back(id_in(target_names_, word));
  PairKey pair{key_of_pair(left_out_.source, target), 0};
  auto [first, end] = std::equal_range(index_.pairs.begin(), index_.pairs.end(), pair);
  left_out_.copies = {first, static_cast<size_t>(end - first)};
}

void Extractor::split_unknown_words() {
  Source split;
  for (const Source::Token& token : workspace_.source.tokens) {
    std::vector<Word> parts;
    const bool is_name = keeps_capitalised_words_ && is_capitalised(workspace_.vocabulary[token.word]);
    if (token.may_split && !is_name && !splitter_->translates(left_out_.source[token.begin]))
      for (uint32_t part : splitter_->split(workspace_.vocabulary[token.word]))
        parts.push_back(workspace_.vocabulary.add(source_names_[part]));
    split.add(token.word, parts.empty() ? Span<Word>(&token.word, 1) : Span<Word>(parts));
  }
  workspace_.source = split;
}

void Extractor::hold_back(Word word) {
  if (options_.keep_names_and_numbers && number_in(workspace_.vocabulary[word])) return;
  for (Source::Token& token : workspace_.source.tokens) token.may_pass &= token.word != word;
}

Word Extractor::target_word(uint32_t id) {
  if (target_words_[id] == NameTable::kAbsent) target_words_[id] = workspace_.vocabulary.add(target_names_[id]);
  return target_words_[id];
}

const Survey& Extractor::survey_of(const Pattern& pattern) {
  if (pattern.survey) return *pattern.survey;
  const Survey& survey = surveyor_.survey(pattern);
  return pattern.survey_key ? surveys_.keep(pattern.survey_key, survey, survey.bytes()) : survey;
}

void Extractor::add_rules(const Pattern& pattern, Form form, Span<RuleCounter::Rule> rules) {
  const Word category = workspace_.default_category;
  Symbol source[kMaxSymbols + 2];
  size_t length = 0;
  if (form & kGapBefore) source[length++] = ~category;
  for (int32_t position : pattern.positions())
    source[length++] = position == Pattern::kGap ? ~category : workspace_.source.words[position];
  if (form & kGapAfter) source[length++] = ~category;
  source_side_.clear();
  for (size_t i = 0; options_.keep_names_and_numbers && i < length; ++i)
    if (uint64_t number = source[i] < 0 ? 0 : number_in(workspace_.vocabulary[source[i]]))
      source_side_.push_back(number);
  Grammar& grammar = workspace_.sentence_rules;
  const bool is_guarded = !workspace_.masks.empty();
  if (is_guarded) guard_.start_rules({source, length});
  int32_t group = Grammar::kNone;
  for (const RuleCounter::Rule& rule : rules) {
    target_.clear();
    for (int32_t symbol : rule.target) target_.push_back(symbol < 0 ? symbol : target_word(symbol));
    const std::optional<Crossings> crossings = is_guarded ? guard_.judge(target_) : Crossings{};
    const ChangedNumbers changed = changed_numbers(rule.target);
    if (!crossings || (is_guarded && changed.any() && !may_change_numbers({source, length}, rule, rules))) continue;
    if (group == Grammar::kNone || grammar.groups()[group].crossings != *crossings)
      group = grammar.add_group(category, {source, length}, {source, length}, *crossings);
    add_rule(pattern, rule);
    if (changed.small) grammar.add_feature(grammar.feature_names.add("SmallNumberChanged"), changed.small);
    if (changed.large) grammar.add_feature(grammar.feature_names.add("LargeNumberChanged"), changed.large);
    grammar.end_rule(group);
  }
}

ChangedNumbers Extractor::changed_numbers(Span<int32_t> target) {
  if (!options_.keep_names_and_numbers) return {};
  target_side_.clear();
  for (int32_t symbol : target)
    if (symbol >= 0 && target_numbers_[symbol]) target_side_.push_back(target_numbers_[symbol]);
  ChangedNumbers changed;
  changed.count_missing(source_side_, target_side_);
  changed.count_missing(target_side_, source_side_);
  changed.is_uneven = source_side_.size() != target_side_.size();
  return changed;
}

// In raw text, a number that is no mask is part of a word, as in 10月. It may become a word, or come of one, where most
// of the corpus does so. It is never dropped, and never becomes another number.
bool Extractor::may_change_numbers(Span<Symbol> source, const RuleCounter::Rule& rule, Span<RuleCounter::Rule> rivals) {
  const std::vector<uint64_t> kept = target_side_;
  for (size_t place = 0; place < source.size(); ++place) {
    const uint64_t number = source[place] < 0 ? 0 : number_in(workspace_.vocabulary[source[place]]);
    if (std::count(kept.begin(), kept.end(), number) >= std::count(source_side_.begin(), source_side_.end(), number))
      continue;
    auto makes_word = [&](Link link) { return link.source == place && !target_numbers_[rule.target[link.target]]; };
    if (number > kLargestSmall || std::none_of(rule.links.begin(), rule.links.end(), makes_word)) return false;
  }
  size_t changing = 0, all = 0;
  for (const RuleCounter::Rule& rival : rivals) {
    changing += changed_numbers(rival.target).any() ? rival.count : 0;
    all += rival.count;
  }
  return rule.count >= 2 && 2 * changing > all;
}

void Extractor::add_rule(const Pattern& pattern, const RuleCounter::Rule& rule) {
  Grammar& grammar = workspace_.sentence_rules;
  const Span<int32_t> target = rule.target;
  const size_t samples = pattern.samples;
  int unlinked_source = pattern.size - pattern.gaps, unlinked_target = 0;
  for (Symbol symbol : target_) {
    grammar.add_target(symbol);
    unlinked_target += symbol >= 0;
  }
  uint32_t linked_sources = 0, linked_targets = 0;  // a bit for each symbol
  for (Link link : rule.links) {
    grammar.add_link(link);
    linked_sources |= 1 << link.source;
    linked_targets |= 1 << link.target;
  }
  unlinked_source -= __builtin_popcount(linked_sources);
  unlinked_target -= __builtin_popcount(linked_targets);
  Lexicon::Costs costs = lexicon_.costs(pattern.positions(), target);
  const double values[] = {logarithms_[samples] - logarithms_[rule.count],
                           logarithms_[samples + 1],
                           logarithms_[rule.count + 1],
                           costs.source_given_target,
                           costs.target_given_source,
                           double(rule.is_only_yield),
                           double(rule.count == 1),
                           double(rule.count == 2),
                           double(rule.count == 3 || rule.count == 4),
                           double(unlinked_source),
                           double(unlinked_target)};
  static_assert(std::size(values) == std::size(kFeatures));
  for (size_t i = 0; i < features_.size(); ++i) grammar.add_feature(features_[i], values[i]);
}

}  // namespace shardtune
