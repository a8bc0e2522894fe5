// The templates that look beyond their rule: those of `ContextFeatures`, and four of cdec's.
#include "pipeline/translation/decoder/native/feature_function.h"

namespace shardtune {
namespace {

constexpr Label kJoin("_");

// What these templates share: their family's prefix, and the choice between words and classes.
template <class Kind>
class Template : public Kind {
 public:
  explicit Template(const FeatureSpec& spec) : spec_(spec) {}
  Template(const Template&) = delete;

 protected:
  FeatureSink& start(FeatureSink& sink) const { return sink.label(prefix_); }
  Word context(Word word) const { return through(spec_.context_classes, word); }
  Word source(Word word) const { return through(spec_.source_classes, word); }
  Word target(Word word) const { return through(spec_.target_classes, word); }

  const FeatureSpec spec_;

 private:
  static Word through(ClassMap* classes, Word word) { return classes ? classes->class_of(word) : word; }

  const Label prefix_{spec_.families.at(0)};
};

// The source word just outside an extent, and the one just inside it.
Word outside(const PaddedSource& words, Extent extent, Direction side) {
  return words[side == kBefore ? extent.begin - 1 : extent.end];
}
Word inside(const PaddedSource& words, Extent extent, Direction side) {
  return words[side == kBefore ? extent.begin : extent.end - 1];
}

// N2:a_dog. An argument replaces the underscore.
template <size_t kOrder>
class Ngrams : public Template<TargetFunction> {
 public:
  using Template::Template;
  size_t window() const override { return kOrder; }
  void of_window(Span<Word> words, FeatureSink& sink) override {
    start(sink).word(context(words[0]));
    for (size_t i = 1; i < kOrder; ++i) sink.label(separator_).word(context(words[i]));
    sink.add();
  }

 private:
  const Label separator_ = spec_.arguments.empty() ? kJoin : Label(spec_.arguments[0]);
};

// LSB:hund_dog_ein, a link and then the source word beside it
template <Direction kSide>
struct LinkInSource : Template<SpanFunction> {
  using Template::Template;
  Subject part() const override { return Subject::kLink; }
  void of_link(const PaddedSource& words, Extent at, Word from, Word to, FeatureSink& sink) override {
    start(sink).word(source(from)).label(kJoin).word(target(to));
    sink.label(kJoin).word(context(outside(words, at, kSide))).add();
  }
};

// LTB:hund_dog_a, a link and then the target word beside it
template <Direction kSide>
struct LinkInTarget : Template<TargetFunction> {
  using Template::Template;
  bool needs_links() const override { return true; }
  size_t window() const override { return 2; }
  void of_neighbours(Token left, Token right, FeatureSink& sink) override {
    const Token& linked = kSide == kBefore ? right : left;
    const Token& neighbour = kSide == kBefore ? left : right;
    for (Word from : linked.sources) {
      start(sink).word(source(from)).label(kJoin).word(target(linked.word));
      sink.label(kJoin).word(context(neighbour.word)).add();
    }
  }
};

// DB:sich_er, a source word without a link and then the word beside it
template <Direction kSide>
struct Dropped : Template<SpanFunction> {
  using Template::Template;
  Subject part() const override { return Subject::kUnlinked; }
  void of_unlinked(const PaddedSource& words, Extent at, Word word, FeatureSink& sink) override {
    start(sink).word(source(word)).label(kJoin).word(context(outside(words, at, kSide))).add();
  }
};

constexpr Label kEnds[] = {Label("first_"), Label("last_")};

// EO:first_dog_ein, the rule's first or last target word and then the source word at that edge of its span
template <bool kInside>
struct SpanEdge : Template<SpanFunction> {
  using Template::Template;
  Subject part() const override { return Subject::kEdge; }
  void of_edge(const PaddedSource& words, Direction side, int32_t position, Word word, FeatureSink& sink) override {
    const bool is_after_position = kInside == (side == kBefore);
    const Word at_edge = words[is_after_position ? position : position - 1];
    start(sink).label(kEnds[side]).word(target(word)).label(kJoin).word(context(at_edge)).add();
  }
};

const Label& name_of(Order order) {
  static constexpr Label kNames[] = {Label("straight_"), Label("left_"), Label("right_"), Label("glue_")};
  return kNames[static_cast<size_t>(order)];
}

// OL:left_4, a gap's order and its length, rounded down to 1, 2, 3, 4, 6, 8 or 12
struct OrderByLength : Template<SpanFunction> {
  using Template::Template;
  Subject part() const override { return Subject::kGap; }
  void of_gap(const PaddedSource&, Extent gap, Order order, FeatureSink& sink) override {
    static constexpr uint8_t kBins[] = {0, 1, 2, 3, 4, 4, 6, 6, 8, 8, 8, 8, 12};
    start(sink).label(name_of(order)).number(kBins[std::min(gap.size(), 12)]).add();
  }
};

// OI:left_first_ein, a gap's order and the source word at each of its edges
template <bool kInside>
struct OrderByEdges : Template<SpanFunction> {
  using Template::Template;
  Subject part() const override { return Subject::kGap; }
  void of_gap(const PaddedSource& words, Extent gap, Order order, FeatureSink& sink) override {
    for (Direction side : {kBefore, kAfter}) {
      const Word at_edge = kInside ? inside(words, gap, side) : outside(words, gap, side);
      start(sink).label(name_of(order)).label(kEnds[side]).word(context(at_edge)).add();
    }
  }
};

// cdec's bins for the length of a span.
uint32_t cdec_bin(Extent span) { return static_cast<uint32_t>(std::log(span.size() + 1) / std::log(1.39)) - 1; }

// cdec's SpanFeatures: the words on both sides of each edge of a span, and the pair that surrounds it.
class CdecSpans : public Template<SpanFunction> {
 public:
  using Template::Template;
  Subject part() const override { return Subject::kSpan; }
  void of_span(const PaddedSource& words, Extent span, Word category, FeatureSink& sink) override {
    auto word = [&](int64_t position) -> FeatureSink& {
      if (position < 0) return sink.label(kStart);
      return static_cast<size_t>(position) < words.words.size() ? sink.word(context(words[position]))
                                                                : sink.label(kEnd);
    };
    auto add_pair = [&](int64_t first, int64_t second) {
      word(first).label(kJoin);
      word(second).add();
    };
    sink.label(kWordBefore);
    word(span.begin - 1).add();
    sink.label(kWordAfter);
    word(span.end).add();
    sink.label(kBeginBigram);
    add_pair(span.begin - 1, span.begin);
    sink.label(kEndBigram);
    add_pair(span.end - 1, span.end);
    const bool is_sentence = sink.vocabulary[category] == "S";
    sink.label(kAround[is_sentence]);
    add_pair(span.begin - 1, span.end);
    sink.label(kAroundByLength[is_sentence]).number(cdec_bin(span)).label(kJoin);
    add_pair(span.begin - 1, span.end);
  }

 private:
  static constexpr Label kStart{"BOS"}, kEnd{"EOS"};
  static constexpr Label kWordBefore{"BS:"}, kWordAfter{"ES:"}, kBeginBigram{"BBI:"}, kEndBigram{"EBI:"};
  static constexpr Label kAround[] = {Label("S:"), Label("S_S:")}, kAroundByLength[] = {Label("LS:"), Label("S_LS:")};
};

// cdec's CMR2008ReorderingFeatures (Chiang, Marton and Resnik 2008): whether a rule swaps its two gaps.
struct CdecReordering : Template<SpanFunction> {
  static constexpr Label kNames[] = {Label("CMRMono"), Label("CMRReorder")};
  using Template::Template;
  Subject part() const override { return Subject::kWholeRule; }
  void of_whole_rule(const PaddedSource&, Extent span, RuleRef rule, FeatureSink& sink) override {
    if (rule.group().arity != 2 || sink.vocabulary[rule.group().category] == "S") return;
    const Symbol first_gap = *std::find_if(rule.target().begin(), rule.target().end(), is_nonterminal);
    const Label& name = kNames[~first_gap];
    sink.label(name).add();
    sink.label(name).label(kJoin).number(cdec_bin(span)).add();
  }
};

// cdec's RuleContextFeatures, for rules from one word to one word. The arguments are texts, and between each two of
// them either `y` for the target word or the offset of a source word.
class CdecRuleContext : public Template<SpanFunction> {
 public:
  explicit CdecRuleContext(const FeatureSpec& spec) : Template(spec) {
    for (size_t i = 0; i < spec_.arguments.size(); i += 2) texts_.emplace_back(spec_.arguments[i]);
    for (size_t i = 1; i < spec_.arguments.size(); i += 2)
      offsets_.push_back(spec_.arguments[i] == "y" ? kTargetWord : std::stoi(spec_.arguments[i]));
  }
  Subject part() const override { return Subject::kWholeRule; }
  void of_whole_rule(const PaddedSource& words, Extent span, RuleRef rule, FeatureSink& sink) override {
    if (span.size() != 1 || rule.group().arity != 0 || rule.target().size() != 1) return;
    for (size_t i = 0; i < offsets_.size(); ++i)
      sink.label(texts_[i]).word(offsets_[i] == kTargetWord ? rule.target()[0] : words[span.begin + offsets_[i]]);
    sink.label(texts_.back()).add();
  }

 private:
  static constexpr int64_t kTargetWord = INT64_MAX;
  std::vector<Label> texts_;
  std::vector<int64_t> offsets_;
};

template <class Function>
std::unique_ptr<FeatureFunction> make(const FeatureSpec& spec) {
  return std::make_unique<Function>(spec);
}

struct Row {
  ContextFamily family;
  std::unique_ptr<FeatureFunction> (*make)(const FeatureSpec&);
  bool is_from_cdec = false;  // then it has a line of its own in cdec.ini
};

const Row kTemplates[] = {
    {{"N1", "target", {}}, make<Ngrams<1>>},
    {{"N2", "target", {}}, make<Ngrams<2>>},
    {{"N3", "target", {}}, make<Ngrams<3>>},
    {{"N4", "target", {}}, make<Ngrams<4>>},
    {{"N5", "target", {}}, make<Ngrams<5>>},
    {{"LSB", "source", {"source", "target"}}, make<LinkInSource<kBefore>>},
    {{"LSA", "source", {"source", "target"}}, make<LinkInSource<kAfter>>},
    {{"LTB", "target", {"source", "target"}}, make<LinkInTarget<kBefore>>},
    {{"LTA", "target", {"source", "target"}}, make<LinkInTarget<kAfter>>},
    {{"DB", "source", {"source"}}, make<Dropped<kBefore>>},
    {{"DA", "source", {"source"}}, make<Dropped<kAfter>>},
    {{"EI", "source", {"target"}}, make<SpanEdge<true>>},
    {{"EO", "source", {"target"}}, make<SpanEdge<false>>},
    {{"OL", "", {}}, make<OrderByLength>},
    {{"OI", "source", {}}, make<OrderByEdges<true>>},
    {{"OO", "source", {}}, make<OrderByEdges<false>>},
    {{"SpanFeatures", "", {}}, make<CdecSpans>, true},
    {{"CMR2008ReorderingFeatures", "", {}}, make<CdecReordering>, true},
    {{"RuleContextFeatures", "", {}}, make<CdecRuleContext>, true},
};

}  // namespace

std::unique_ptr<FeatureFunction> make_context_function(const FeatureSpec& spec) {
  for (const Row& row : kTemplates)
    if (row.family.name == spec.name) return row.make(spec);
  return nullptr;
}

std::vector<ContextFamily> context_families() {
  std::vector<ContextFamily> families;
  for (const Row& row : kTemplates)
    if (!row.is_from_cdec) families.push_back(row.family);
  return families;
}

}  // namespace shardtune
