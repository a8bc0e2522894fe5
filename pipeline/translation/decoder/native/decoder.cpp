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
  if (options.inverting_glue) add_inverting_glue_rules();
}

void Decoder::add_feature_function(const FeatureSpec& spec) { needs_links |= features_.add(spec).needs_links(); }

void Decoder::add_mask(Text token, int order, Mask::Role role) {
  const size_t word = vocabulary.add(token);
  masks.resize(std::max(masks.size(), word + 1));
  masks[word] = {static_cast<uint16_t>(1 << order), role};
}

ClassMap& Decoder::add_class_map(ClassMap::Format format) { return class_maps_.emplace_back(vocabulary, format); }

void Decoder::add_glue_rules() {
  if (goal_ != default_category) add_joining_rule(glue_rules_, goal_, {~default_category});
  glue_rules_.add_feature(glue_rules_.feature_names.add("Glue"), 1);
  add_joining_rule(glue_rules_, goal_, {~goal_, ~default_category});
}

// X -> X X, in order or swapped (He, Meng and Yu 2010). Like a grammar's rules, these keep to the span limit, and the
// features of a gap's order learn when to swap.
void Decoder::add_inverting_glue_rules() {
  Grammar& rules = inverting_glue_rules_;
  const std::vector<Symbol> pair = {~default_category, ~default_category};
  rules.add_feature(rules.feature_names.add("StraightGlue"), 1);
  add_joining_rule(rules, default_category, pair);
  for (Symbol child : {~1, ~0}) rules.add_target(child);
  rules.add_feature(rules.feature_names.add("InvertedGlue"), 1);
  const Crossings swaps_any_masks = {0, 0, UINT16_MAX};
  rules.end_rule(rules.add_group(default_category, pair, pair, swaps_any_masks));
}

void Decoder::make_pass_through_rules() {
  pass_through_rules_.clear();
  FlatMap<bool> seen;
  for (const Source::Token& token : source.tokens) {
    if (!seen.insert(pair_key(0, token.word)).second) continue;
    if (vocabulary[token.word][0] == Source::kGiven) {
      add_given_translation(token.word);
    } else if (mask_of(token.word).order || (options_.pass_through && token.may_pass)) {
      add_pass_through_rule(token);
    }
  }
  add_rule_for_pair();
}

// A word that was split passes through whole, or not at all.
void Decoder::add_pass_through_rule(const Source::Token& token) {
  Grammar& rules = pass_through_rules_;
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

void Decoder::add_given_translation(Word token) {
  Grammar& rules = pass_through_rules_;
  std::string words(vocabulary[token]);
  std::replace(words.begin(), words.end(), Source::kGiven, ' ');
  for (Text rest = words, word; !(word = take_word(rest)).empty();) rules.add_target(vocabulary.add(word));
  if (!rules.open_target().empty()) rules.add_link({0, 0});
  rules.end_rule(rules.add_group(default_category, {&token, 1}));
}

// Lets a pair of masks move with its content, also where the corpus has no such pair.
void Decoder::add_rule_for_pair() {
  auto first = [&](Mask::Role role) {
    return std::find_if(source.words.begin(), source.words.end(),
                        [&](Word word) { return mask_of(word).role == role; });
  };
  const auto opening = first(Mask::kOpening), closing = first(Mask::kClosing);
  if (opening == source.words.end() || closing == source.words.end()) return;
  Grammar& rules = pass_through_rules_;
  for (Symbol symbol : {*opening, ~0, *closing}) rules.add_target(symbol);
  for (Link link : {Link{0, 0}, Link{2, 2}}) rules.add_link(link);
  rules.add_feature(rules.feature_names.add("PassThrough"), 2);
  const Symbol pair[] = {*opening, ~default_category, *closing};
  rules.end_rule(rules.add_group(default_category, {pair, 3}));
}

bool Decoder::is_in_global_rules(Word word) {
  if (in_global_rules_.empty()) {
    in_global_rules_.resize(vocabulary.table().size());
    for (const Grammar::Group& group : global_rules.groups())
      for (Symbol symbol : global_rules.source(group))
        if (!is_nonterminal(symbol)) in_global_rules_[symbol] = true;
  }
  return static_cast<size_t>(word) < in_global_rules_.size() && in_global_rules_[word];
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
    source.tokens.back().may_split =
        rules && token[0] != Source::kGiven && !mask_of(word).order && !is_in_global_rules(word);
  }
  if (rules) language_models.leave_out(without.value_or(""), rules->extract(without));
}

Candidates Decoder::decode(NameTable& names, Span<double> weights, const ListOptions& list) {
  make_pass_through_rules();
  std::vector<Mask> of_words;
  for (size_t i = 0; !masks.empty() && i < source.words.size(); ++i) of_words.push_back(mask_of(source.words[i]));
  const std::vector<ChartGrammar> grammars = {
      {&global_rules, source.words},          {&sentence_rules, source.words}, {&pass_through_rules_, source.unsplit},
      {&inverting_glue_rules_, source.words}, {&glue_rules_, source.words},    {&extra_glue_rules, source.words}};
  const int32_t top = chart_.parse(grammars, of_words, options_.span_limit, goal_);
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
