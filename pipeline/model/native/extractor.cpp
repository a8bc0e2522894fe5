#include "pipeline/model/native/extractor.h"

namespace shardtune {
namespace {

constexpr size_t kMaxSamples = 300;
constexpr Text kFeatures[] = {"EgivenFCoherent", "SampleCountF", "CountEF",      "MaxLexFgivenE",
                              "MaxLexEgivenF",   "IsSingletonF", "IsSingletonFE"};

std::vector<uint32_t> ids_in(const NameTable& names, Text text) {
  std::vector<uint32_t> ids;
  for (Text word; !(word = take_word(text)).empty();) ids.push_back(std::max<int32_t>(names.find(word), kNull));
  return ids;
}

}  // namespace

Extractor::Extractor(const Index& index, Vocabulary& vocabulary, Word category, bool with_links)
    : index_(index), vocabulary_(vocabulary), category_(category), counter_(index_, with_links) {
  source_names_.add_packed({index.source_names.begin(), index.source_names.size()});
  target_names_.add_packed({index.target_names.begin(), index.target_names.size()});
  target_words_.assign(target_names_.size(), NameTable::kAbsent);
  for (size_t n = 0; n <= kMaxSamples + 1; ++n) logarithms_.push_back(std::log10(std::max<size_t>(n, 1)));
}

size_t Extractor::extract(Text source, std::optional<Text> reference, Grammar& grammar) {
  std::vector<uint32_t> ids = ids_in(source_names_, source);
  words_.clear(), left_out_.clear();
  for (Text word; !(word = take_word(source)).empty();) words_.push_back(vocabulary_.add(word));
  if (reference) {
    PairKey pair{key_of_pair(ids, ids_in(target_names_, *reference)), 0};
    for (auto [copy, end] = std::equal_range(index_.pairs.begin(), index_.pairs.end(), pair); copy < end; ++copy)
      left_out_.push_back(copy->sentence);
  }
  lexicon_.start_sentence(ids, left_out_);
  for (size_t i = 0; i < std::size(kFeatures); ++i) features_[i] = grammar.feature_names.add(kFeatures[i]);

  for (const Pattern& pattern : finder_.find(ids)) {
    size_t samples = sample(pattern.occurrences);
    if (!samples) continue;
    counter_.start(pattern, samples);
    for (const Occurrence& occurrence : samples_) counter_.count(occurrence);
    for (auto form : {RuleCounter::kBare, RuleCounter::kBefore, RuleCounter::kAfter, RuleCounter::kBoth})
      if (!counter_.rules[form].empty()) add_rules(pattern, form, samples, grammar);
  }
  return left_out_.size();
}

// At even spaces among the occurrences outside the pairs that are left out.
size_t Extractor::sample(Span<Occurrence> occurrences) {
  auto first_in = [&](uint64_t sentence) {
    auto is_before = [&](const Occurrence& o) { return o.start >> 8 < sentence; };
    return std::partition_point(occurrences.begin(), occurrences.end(), is_before) - occurrences.begin();
  };
  std::vector<std::pair<size_t, size_t>> holes;  // each one's start and size
  size_t total = occurrences.size();
  for (uint32_t sentence : left_out_) {
    size_t start = first_in(sentence);
    total -= holes.emplace_back(start, first_in(sentence + 1) - start).second;
  }
  size_t count = std::min(total, kMaxSamples), skipped = 0;
  samples_.clear();
  for (size_t i = 0, hole = 0; i < count; ++i) {
    size_t rank = total > kMaxSamples ? i * total / kMaxSamples : i;
    while (hole < holes.size() && holes[hole].first <= rank + skipped) skipped += holes[hole++].second;
    samples_.push_back(occurrences[rank + skipped]);
  }
  for (const Occurrence& occurrence : samples_) {  // they lie all over the corpus
    const SentenceStart& sentence = index_.sentences[occurrence.start >> 8];
    __builtin_prefetch(&index_.tokens[sentence.source + (occurrence.start & 255)]);
    __builtin_prefetch(&index_.target_words[sentence.target]);
  }
  return count;
}

Word Extractor::target_word(uint32_t id) {
  if (target_words_[id] == NameTable::kAbsent) target_words_[id] = vocabulary_.add(target_names_[id]);
  return target_words_[id];
}

void Extractor::add_rules(const Pattern& pattern, RuleCounter::Form form, size_t samples, Grammar& grammar) {
  Span<int32_t> positions(pattern.symbols, pattern.size);
  Symbol source[kMaxSymbols + 2];
  size_t length = 0;
  if (form & RuleCounter::kBefore) source[length++] = ~category_;
  for (int32_t position : positions) source[length++] = position == Pattern::kGap ? ~category_ : words_[position];
  if (form & RuleCounter::kAfter) source[length++] = ~category_;
  int32_t group = grammar.add_group(category_, {source, length});

  const std::vector<RuleCounter::Rule>& rules = counter_.rules[form];
  for (const RuleCounter::Rule& rule : rules) {
    Span<int32_t> target(&counter_.targets[rule.target], rule.length);
    for (int32_t symbol : target) grammar.add_target(symbol < 0 ? symbol : target_word(symbol));
    for (uint32_t i = 0; i < rule.link_count; ++i) grammar.add_link(counter_.links[rule.links + i]);
    Lexicon::Costs costs = lexicon_.costs(positions, target);
    const double values[] = {logarithms_[samples] - logarithms_[rule.count],
                             logarithms_[samples + 1],
                             logarithms_[rule.count + 1],
                             costs.source_given_target,
                             costs.target_given_source,
                             static_cast<double>(rules.size() == 1 && rule.count == 1),
                             static_cast<double>(rule.count == 1)};
    for (size_t i = 0; i < std::size(kFeatures); ++i) grammar.add_feature(features_[i], values[i]);
    grammar.end_rule(group);
  }
}

}  // namespace shardtune
