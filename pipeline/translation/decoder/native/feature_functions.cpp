#include "pipeline/translation/decoder/native/feature_functions.h"

namespace shardtune {
namespace {

constexpr Label kColon(":"), kUnderscore("_"), kN("N"), kRuleStart("<r>"), kRuleEnd("</r>");
constexpr double kPerWord = -0.43429448190325176;  // -1 / ln 10

double words_in(Span<Symbol> side) {
  return std::count_if(side.begin(), side.end(), [](Symbol s) { return s >= 0; });
}

struct GrammarFeatures : FeatureFunction {
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    const NameTable& names = rule.grammar->feature_names;
    sink.add_all(names, rule.grammar->features(rule.id));
  }
};

struct WordPenalty : FeatureFunction {
  static constexpr Label kName{"WordPenalty"};
  void of_rule(RuleRef rule, FeatureSink& sink) override { sink.add_named(kName, kPerWord * words_in(rule.target())); }
};

struct SourceWordPenalty : FeatureFunction {
  static constexpr Label kName{"SourceWordPenalty"};
  void of_group(RuleRef rule, FeatureSink& sink) override { sink.add_named(kName, kPerWord * words_in(rule.source())); }
};

struct ArityPenalty : FeatureFunction {
  static constexpr Label kName{"Arity_"};
  void of_group(RuleRef rule, FeatureSink& sink) override { sink.label(kName).number(rule.group().arity).add(); }
};

struct NonLatinCount : FeatureFunction {
  static constexpr Label kName{"NonLatinCount"};
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    auto non_latin = [&](Symbol s) { return s >= 0 && sink.vocabulary.traits(s).non_latin; };
    sink.add_named(kName, std::count_if(rule.target().begin(), rule.target().end(), non_latin));
  }
};

// R:X:drei_NX_etwas:three_N1_something
struct RuleIdentity : FeatureFunction {
  static constexpr Label kName{"R:"};
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    Span<Symbol> source = rule.source(), target = rule.target();
    sink.label(kName).word(rule.group().category).label(kColon);
    for (size_t i = 0; i < source.size(); ++i) {
      if (i) sink.label(kUnderscore);
      source[i] < 0 ? sink.label(kN).word(~source[i]) : sink.word(source[i]);
    }
    sink.label(kColon);
    for (size_t i = 0; i < target.size(); ++i) {
      if (i) sink.label(kUnderscore);
      target[i] < 0 ? sink.label(kN).number(~target[i] + 1) : sink.word(target[i]);
    }
    sink.add();
  }
};

template <class Spell>
void add_bigrams(const Label& name, Span<Symbol> side, FeatureSink& sink, Spell spell) {
  for (size_t i = 0; i <= side.size(); ++i) {
    sink.label(name);
    i == 0 ? sink.label(kRuleStart) : spell(side[i - 1]);
    sink.label(kUnderscore);
    (i == side.size() ? sink.label(kRuleEnd) : spell(side[i])).add();
  }
}

// RBS:drei_X
struct SourceBigrams : FeatureFunction {
  static constexpr Label kName{"RBS:"};
  void of_group(RuleRef rule, FeatureSink& sink) override {
    add_bigrams(kName, rule.source(), sink, [&](Symbol s) -> FeatureSink& { return sink.word(s < 0 ? ~s : s); });
  }
};

// RBT:three_X1
struct TargetBigrams : FeatureFunction {
  static constexpr Label kName{"RBT:"};
  static Word category_of(RuleRef rule, int child) {
    return ~*std::find_if(rule.source().begin(), rule.source().end(), [&](Symbol s) { return s < 0 && !child--; });
  }
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    add_bigrams(kName, rule.target(), sink, [&](Symbol s) -> FeatureSink& {
      return s < 0 ? sink.word(category_of(rule, ~s)).number(~s + 1) : sink.word(s);
    });
  }
};

// Shape_S11100_T11100: which of words, nonterminal, words, nonterminal, words each side has.
struct RuleShape : FeatureFunction {
  static constexpr Label kSource{"Shape_S"}, kTarget{"_T"};
  static void spell(Span<Symbol> side, FeatureSink& sink) {
    bool words = false;
    int places = 1;
    for (Symbol s : side) {
      if (s < 0) sink.number(words).number(1), places += 2;
      words = s >= 0;
    }
    for (sink.number(words); places < 5; ++places) sink.number(0);
  }
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    spell(rule.source(), sink.label(kSource));
    spell(rule.target(), sink.label(kTarget));
    sink.add();
  }
};

// LT:drei:three
struct LinkedWords : FeatureFunction {
  static constexpr Label kName{"LT:"};
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    for (Link link : rule.grammar->links(rule.id))
      sink.label(kName).word(rule.source()[link.source]).label(kColon).word(rule.target()[link.target]).add();
  }
};

// LI:word on the target side, LD:word on the source side
template <bool kOnTarget>
struct UnlinkedWords : FeatureFunction {
  static constexpr Label kName{kOnTarget ? "LI:" : "LD:"};
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    Span<Symbol> side = kOnTarget ? rule.target() : rule.source();
    Span<Link> links = rule.grammar->links(rule.id);
    for (size_t i = 0; i < side.size(); ++i) {
      auto touches = [&](Link link) { return (kOnTarget ? link.target : link.source) == i; };
      if (side[i] >= 0 && std::none_of(links.begin(), links.end(), touches)) sink.label(kName).word(side[i]).add();
    }
  }
};

}  // namespace

std::unique_ptr<FeatureFunction> make_feature_function(const std::string& name) {
  if (name == "Grammar") return std::make_unique<GrammarFeatures>();
  if (name == "WordPenalty") return std::make_unique<WordPenalty>();
  if (name == "SourceWordPenalty") return std::make_unique<SourceWordPenalty>();
  if (name == "ArityPenalty") return std::make_unique<ArityPenalty>();
  if (name == "NonLatinCount") return std::make_unique<NonLatinCount>();
  if (name == "RuleIdentityFeatures") return std::make_unique<RuleIdentity>();
  if (name == "RuleSourceBigramFeatures") return std::make_unique<SourceBigrams>();
  if (name == "RuleTargetBigramFeatures") return std::make_unique<TargetBigrams>();
  if (name == "RuleShape") return std::make_unique<RuleShape>();
  if (name == "LT") return std::make_unique<LinkedWords>();
  if (name == "LI") return std::make_unique<UnlinkedWords<true>>();
  if (name == "LD") return std::make_unique<UnlinkedWords<false>>();
  throw std::invalid_argument("no feature function " + name);
}

}  // namespace shardtune
