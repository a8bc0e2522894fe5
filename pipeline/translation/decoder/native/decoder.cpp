#include "pipeline/translation/decoder/native/decoder.h"

#include "pipeline/translation/decoder/native/feature_functions.h"

namespace shardtune {
namespace {

// A rule that keeps its children in order and has no words.
void add_joining_rule(Grammar& grammar, Word category, const std::vector<Symbol>& source) {
  for (size_t child = 0; child < source.size(); ++child) grammar.add_target(~static_cast<Symbol>(child));
  grammar.end_rule(grammar.add_group(category, source));
}

// Appends the words of the derivation at `at`, and returns its end.
const uint32_t* append_words(const Forest& forest, const uint32_t* at, std::vector<Word>& words) {
  for (Symbol symbol : forest.rules[*at++].symbols) {
    if (symbol < 0) {
      at = append_words(forest, at, words);
    } else {
      words.push_back(symbol);
    }
  }
  return at;
}

}  // namespace

Decoder::Decoder(const DecoderOptions& options) : options_(options), goal_(vocabulary.add(options.goal)) {
  default_category = vocabulary.add(options.default_category);
  options_.feature_functions.push_back("Grammar");
  for (const std::string& name : options_.feature_functions) {
    functions_.push_back(owned_functions_.emplace_back(make_feature_function(name)).get());
    needs_links |= name == "LT" || name == "LI" || name == "LD";
  }
  functions_.push_back(&language_models);
  add_joining_rule(goal_rule_, goal_, {~goal_});
  if (options.glue) add_glue_rules();
}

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
  std::vector<ChartGrammar> grammars = {{&global_rules, source.words, false},
                                        {&sentence_rules, source.words, false},
                                        {&pass_through_rules_, source.unsplit, false},
                                        {&glue_rules_, source.words, true},
                                        {&extra_glue_rules, source.words, true}};
  int32_t top = chart_.parse(grammars, options_.span_limit, goal_);
  if (top == Chart::kNone) return {};

  FeatureSink scores(vocabulary, names, weights, nullptr);
  language_models.start_sentence(names, weights);
  rule_scorer_.start_sentence(functions_, scores, forest_.rules);
  bool exact = options_.pop_limit == 0 || language_models.empty();  // without a model, a cell has one item
  search_.run(chart_, top, {exact ? SIZE_MAX : options_.pop_limit, {&goal_rule_, 0}, opening_rule()});
  return spell_out(list.sample_seed ? sample_derivations(forest_, list.k, *list.sample_seed)
                                    : best_derivations(forest_, list.k, list.unique),
                   names);
}

Candidates Decoder::spell_out(const std::vector<Derivation>& derivations, NameTable& names) {
  Candidates out;
  std::vector<Feature> features;
  FeatureSink sink(vocabulary, names, {}, &features);
  FlatMap<RuleScorer::Range> features_of;
  auto add_from = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) row_.add(out, features[i].id, features[i].value);
  };
  for (const Derivation& derivation : derivations) {
    append_words(forest_, derivation.data(), out.words);
    for (uint32_t rule : Span<uint32_t>(derivation).slice(1, derivation.size())) {  // the first is the goal rule
      auto [range, fresh] = features_of.insert(rule + 1);
      if (fresh) {
        range.begin = features.size();
        for (FeatureFunction* function : functions_) {
          function->of_group(forest_.rules[rule], sink);
          function->of_rule(forest_.rules[rule], sink);
        }
        range.end = features.size();
      }
      add_from(range.begin, range.end);
    }
    size_t begin = features.size();
    language_models.of_sentence(Span<Word>(out.words).slice(out.word_starts.back(), out.words.size()), sink);
    add_from(begin, features.size());
    out.end_row();
  }
  return out;
}

}  // namespace shardtune
