// What the samples of a pattern yield, in a form that serves all sentences which have the pattern.
//
// Samples are taken at even spaces among the occurrences outside the sentence that is left out. If that sentence has n
// of them, the sample of rank r is therefore occurrence r where it lies before the sentence, and occurrence r + n where
// it lies after it. A lasting survey looks at both, the early samples and the late ones. Any sentence with n
// occurrences then finds its own samples in it: the early ones before itself, and the late ones after itself.
#pragma once

#include <array>

#include "pipeline/translation/decoder/native/grammar.h"

namespace shardtune {

// An occurrence yields at most one rule of each form: bare, or with a nonterminal before it, after it, or both.
enum Form { kBare = 0, kGapBefore = 1, kGapAfter = 2, kBothGaps = 3 };
constexpr Form kForms[] = {kBare, kGapBefore, kGapAfter, kBothGaps};

struct Survey {
  struct Range {
    uint32_t begin, end;
  };
  // A target side with one alignment.
  struct Variant {
    uint32_t side;  // in `sides`
    Range links;
  };
  struct Yield {
    uint32_t sentence, variant;
  };
  // The yields of one form, each part in the order of the corpus.
  struct Parts {
    Range early, late;
  };

  void clear() { parts = {}, yields.clear(), variants.clear(), sides.clear(), symbols.clear(), links.clear(); }
  size_t bytes() const {
    return sizeof(Yield) * yields.size() + sizeof(Variant) * variants.size() + sizeof(Range) * sides.size() +
           sizeof(int32_t) * symbols.size() + sizeof(Link) * links.size();
  }

  size_t samples = 0;  // that a sentence has, whether or not they yield anything
  std::array<Parts, std::size(kForms)> parts{};
  std::vector<Yield> yields;  // without those whose target side is too rare to make a rule
  std::vector<Variant> variants;
  std::vector<Range> sides;      // in `symbols`
  std::vector<int32_t> symbols;  // words by the corpus's ids, and ~child for a nonterminal
  std::vector<Link> links;
};

}  // namespace shardtune
