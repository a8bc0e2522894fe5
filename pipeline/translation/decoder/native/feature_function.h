// The three kinds of feature functions. To add a template, derive from the first kind that sees enough, and give it a
// row in the table at the end of rule_features.cpp or context_features.cpp.
#pragma once

#include <memory>

#include "pipeline/translation/decoder/native/class_map.h"
#include "pipeline/translation/decoder/native/feature_sink.h"

namespace shardtune {

// What a line of cdec.ini asks of one template.
struct FeatureSpec {
  std::string name;  // of the template
  // How the names of its features start. The search skips a function while all such features weigh nothing.
  std::vector<std::string> families;
  std::vector<std::string> arguments;
  // With a map, names hold classes instead of words: for the context, and for the source and target words that it
  // surrounds.
  ClassMap* context_classes = nullptr;
  ClassMap* source_classes = nullptr;
  ClassMap* target_classes = nullptr;
};

class FeatureFunction {
 public:
  virtual ~FeatureFunction() = default;
  // Whether it looks at the rules' word alignments, which are otherwise not read.
  virtual bool needs_links() const { return false; }
};

// Features that a rule has wherever it is used. They are scored once in a sentence.
class RuleFunction : public FeatureFunction {
 public:
  virtual void of_group(RuleRef, FeatureSink&) {}  // those that follow from the source side alone
  virtual void of_rule(RuleRef, FeatureSink&) {}
};

// The source sentence, with markers beyond both of its ends.
struct PaddedSource {
  Span<Word> words;
  Word start, end;

  Word operator[](int64_t position) const {
    if (position < 0) return start;
    return static_cast<size_t>(position) < words.size() ? words[position] : end;
  }
};

// Where a gap's translation goes: it keeps its place among the rule's other parts, moves left or right past one of
// them, or is appended by a glue rule.
enum class Order : uint8_t { kStraight, kLeft, kRight, kGlue };
enum Direction { kBefore, kAfter };

// Features of a rule in its span. A template looks at one part of the rule, and at any source words. Few parts make
// up very many uses of rules, so each part is scored once in a sentence.
class SpanFunction : public FeatureFunction {
 public:
  // Only the method for this part is called.
  virtual Subject part() const = 0;
  bool needs_links() const override {
    return part() == Subject::kLink || part() == Subject::kUnlinked || part() == Subject::kGap;
  }

  virtual void of_span(const PaddedSource&, Extent, Word /*category*/, FeatureSink&) {}
  // A source word's extent is 1, except for a word that was split and yet passes through whole.
  virtual void of_link(const PaddedSource&, Extent, Word /*source*/, Word /*target*/, FeatureSink&) {}
  virtual void of_unlinked(const PaddedSource&, Extent, Word /*source*/, FeatureSink&) {}
  // The span's begin with the rule's first target word (kBefore), or its end with the last (kAfter).
  virtual void of_edge(const PaddedSource&, Direction, int32_t /*position*/, Word /*target*/, FeatureSink&) {}
  virtual void of_gap(const PaddedSource&, Extent, Order, FeatureSink&) {}
  // Called for each rule in each of its spans, so it must be cheap.
  virtual void of_whole_rule(const PaddedSource&, Extent, RuleRef, FeatureSink&) {}
};

// Features with state: they see neighbouring target words, whichever rules made them, from <s> to </s>.
class TargetFunction : public FeatureFunction {
 public:
  static constexpr size_t kMaxWindow = 5;
  // The number of consecutive words that it looks at. With 2, `of_neighbours` is called, otherwise `of_window`.
  virtual size_t window() const = 0;

  struct Token {
    Word word;
    Span<Word> sources;  // that are linked to it; given only if some function `needs_links`
  };
  virtual void of_window(Span<Word>, FeatureSink&) {}
  virtual void of_neighbours(Token left, Token right, FeatureSink& sink) {
    const Word words[] = {left.word, right.word};
    of_window({words, 2}, sink);
  }
};

// Each gives null for a name that is not in its table.
std::unique_ptr<FeatureFunction> make_rule_function(const FeatureSpec& spec);
std::unique_ptr<FeatureFunction> make_context_function(const FeatureSpec& spec);

// A template that `ContextFeatures` can name. The sides are "source" or "target".
struct ContextFamily {
  std::string name;
  std::string context_side;                // of the words that a `c` after the name turns into classes, if any
  std::vector<std::string> further_sides;  // of those that a second `c` does
};
std::vector<ContextFamily> context_families();

}  // namespace shardtune
