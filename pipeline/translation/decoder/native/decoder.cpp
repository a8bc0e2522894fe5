#include "pipeline/translation/decoder/native/decoder.h"

namespace shardtune {
namespace {

// A rule that keeps its children in order and has no words.
void add_joining_rule(Grammar& grammar, Word category, const std::vector<Symbol>& source) {
  for (size_t child = 0; child < source.size(); ++child) grammar.add_target(~static_cast<Symbol>(child));
  grammar.end_rule(grammar.add_group(category, source));
}

}  // namespace

Decoder::Decoder(const DecoderOptions& options) : options_(options), goal_(vocabulary.add(options.goal)) {
  default_category = vocabulary.add(options.default_category);
  glue_rules_.is_glue = true;
  extra_glue_rules.is_glue = true;
  add_joining_rule(goal_rule_, goal_, {~goal_});
  if (options.glue) add_glue_rules();
}

void Decoder::add_feature_function(const FeatureSpec& spec) { needs_links |= features_.add(spec).needs_links(); }

ClassMap& Decoder::add_class_map(ClassMap::Format format) { return class_maps_.emplace_back(vocabulary, format); }

void Decoder::add_glue_rules() {
  if (goal_ != default_category) add_joining_rule(glue_rules_, goal_, {~default_category});
  glue_rules_.add_feature(glue_rules_.feature_names.add("Glue"), 1);
  add_joining_rule(glue_rules_, goal_, {~goal_, ~default_category});
}

// A word that was split passes through whole, or not at all.
void Decoder::make_pass_through_rules() {
  Grammar& rules = pass_through_rules_;
  rules.clear();
  FlatMap<bool> seen;
  for (const Source::Token& token : source.tokens) {
    if (!token.may_pass || !seen.insert(pair_key(0, token.word)).second) continue;
    rules.add_target(token.word);
    rules.add_link({0, 0});
    rules.add_feature(rules.feature_names.add("PassThrough"), 1);
    if (source.words[token.begin] != token.word) rules.add_feature(rules.feature_names.add("Unsplit"), 1);
    if (options_.pass_through_lengths) {
      Text text = vocabulary[token.word];
      size_t characters = text.size() - std::count_if(text.begin(), text.end(), is_continuation);
      uint32_t length = std::min<uint32_t>(options_.pass_through_lengths, std::log(characters) / std::log(1.6) + 1);
      rules.add_feature(rules.feature_names.add("PassThrough_" + std::to_string(length)), 1);
    }
    Span<Word> path = Span<Word>(source.unsplit).slice(token.begin, token.end);
    rules.end_rule(rules.add_group(default_category, {&token.word, 1}, path));
  }
}

// S -> X opens every derivation, unless other rules than our glue make or use S.
const Grammar::Group* Decoder::opening_rule() {
  if (!global_rules_use_goal_)
    global_rules_use_goal_ = global_rules.mentions(goal_) || extra_glue_rules.mentions(goal_);
  bool opens =
      options_.glue && goal_ != default_category && !*global_rules_use_goal_ && !sentence_rules.mentions(goal_);
  return opens ? &glue_rules_.groups()[0] : nullptr;
}

void Decoder::start_sentence(Text text, RuleSource* rules, std::optional<Text> without) {
  source.clear();
  sentence_rules.clear();
  for (Text token; !(token = take_word(text)).empty();) {
    Word word = vocabulary.add(token);
    source.add(word, {&word, 1});
  }
  if (rules) language_models.leave_out(without.value_or(""), rules->extract(without));
}

Candidates Decoder::decode(NameTable& names, Span<double> weights, const ListOptions& list) {
  if (options_.pass_through) make_pass_through_rules();
  const std::vector<ChartGrammar> grammars = {{&global_rules, source.words},
                                              {&sentence_rules, source.words},
                                              {&pass_through_rules_, source.unsplit},
                                              {&glue_rules_, source.words},
                                              {&extra_glue_rules, source.words}};
  const int32_t top = chart_.parse(grammars, options_.span_limit, goal_);
  if (top == Chart::kNone) return {};

  const PaddedSource padded{source.words, vocabulary.add("<s>"), vocabulary.add("</s>")};
  const Functions weighted = features_.weighted(names, weights);
  search_.start_sentence(weighted, padded, names, weights);
  search_.run(chart_, top, {options_.pop_limit, {&goal_rule_, 0}, opening_rule()});
  const Derivations derivations = list.sample_seed ? sample_derivations(forest_, list.k, *list.sample_seed, interrupts)
                                                   : kbest_.find(list.k, list.unique);
  return speller_.spell_out(derivations, features_.all(), padded, names);
}

}  // namespace shardtune
