// The templates that look at a rule alone.
#include "pipeline/translation/decoder/native/feature_function.h"

namespace shardtune {
namespace {

constexpr Label kColon(":"), kUnderscore("_"), kN("N"), kRuleStart("<r>"), kRuleEnd("</r>");
constexpr double kPerWord = -0.43429448190325176;  // -1 / ln 10

// Each side of a rule has each of its nonterminals once.
double words_in(Span<Symbol> side, RuleRef rule) { return side.size() - rule.group().arity; }

struct WordPenalty : RuleFunction {
  static constexpr Label kName{"WordPenalty"};
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    sink.add_named(kName, kPerWord * words_in(rule.target(), rule));
  }
};

struct SourceWordPenalty : RuleFunction {
  static constexpr Label kName{"SourceWordPenalty"};
  void of_group(RuleRef rule, FeatureSink& sink) override {
    sink.add_named(kName, kPerWord * words_in(rule.source(), rule));
  }
};

struct ArityPenalty : RuleFunction {
  static constexpr Label kName{"Arity_"};
  void of_group(RuleRef rule, FeatureSink& sink) override { sink.label(kName).number(rule.group().arity).add(); }
};

struct NonLatinCount : RuleFunction {
  static constexpr Label kName{"NonLatinCount"};
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    auto non_latin = [&](Symbol s) { return s >= 0 && sink.vocabulary.traits(s).non_latin; };
    sink.add_named(kName, std::count_if(rule.target().begin(), rule.target().end(), non_latin));
  }
};

// R:X:drei_NX_etwas:three_N1_something
struct RuleIdentity : RuleFunction {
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
struct SourceBigrams : RuleFunction {
  static constexpr Label kName{"RBS:"};
  void of_group(RuleRef rule, FeatureSink& sink) override {
    add_bigrams(kName, rule.source(), sink, [&](Symbol s) -> FeatureSink& { return sink.word(s < 0 ? ~s : s); });
  }
};

// RBT:three_X1
struct TargetBigrams : RuleFunction {
  static constexpr Label kName{"RBT:"};
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    add_bigrams(kName, rule.target(), sink, [&](Symbol s) -> FeatureSink& {
      return s < 0 ? sink.word(~rule.source()[rule.place_of_child(~s)]).number(~s + 1) : sink.word(s);
    });
  }
};

// Shape_S11100_T11100: which of words, nonterminal, words, nonterminal, words each side has.
struct RuleShape : RuleFunction {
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
struct LinkedWords : RuleFunction {
  static constexpr Label kName{"LT:"};
  bool needs_links() const override { return true; }
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    for (Link link : rule.links())
      sink.label(kName).word(rule.source()[link.source]).label(kColon).word(rule.target()[link.target]).add();
  }
};

// LI:word on the target side, LD:word on the source side
template <bool kOnTarget>
struct UnlinkedWords : RuleFunction {
  static constexpr Label kName{kOnTarget ? "LI:" : "LD:"};
  bool needs_links() const override { return true; }
  void of_rule(RuleRef rule, FeatureSink& sink) override {
    Span<Symbol> side = kOnTarget ? rule.target() : rule.source();
    Span<Link> links = rule.links();
    for (size_t i = 0; i < side.size(); ++i) {
      auto touches = [&](Link link) { return (kOnTarget ? link.target : link.source) == i; };
      if (side[i] >= 0 && std::none_of(links.begin(), links.end(), touches)) sink.label(kName).word(side[i]).add();
    }
  }
};

template <class Function>
std::unique_ptr<FeatureFunction> make() {
  return std::make_unique<Function>();
}

// By their names in cdec.ini, where `LexicalFeatures` stands for the last three.
const std::pair<Text, std::unique_ptr<FeatureFunction> (*)()> kRuleTemplates[] = {
    {"WordPenalty", make<WordPenalty>},
    {"SourceWordPenalty", make<SourceWordPenalty>},
    {"ArityPenalty", make<ArityPenalty>},
    {"NonLatinCount", make<NonLatinCount>},
    {"RuleIdentityFeatures", make<RuleIdentity>},
    {"RuleSourceBigramFeatures", make<SourceBigrams>},
    {"RuleTargetBigramFeatures", make<TargetBigrams>},
    {"RuleShape", make<RuleShape>},
    {"LT", make<LinkedWords>},
    {"LI", make<UnlinkedWords<true>>},
    {"LD", make<UnlinkedWords<false>>},
};

}  // namespace

std::unique_ptr<FeatureFunction> make_rule_function(const FeatureSpec& spec) {
  for (const auto& [name, make_function] : kRuleTemplates)
    if (name == spec.name) return make_function();
  return nullptr;
}

}  // namespace shardtune
