// Hierarchical rules for one sentence, extracted on demand from the index.
#pragma once

#include <optional>

#include "pipeline/decoder/native/vocabulary.h"
#include "pipeline/model/native/lexicon.h"
#include "pipeline/model/native/rule_counter.h"

namespace shardtune {

class Extractor {
 public:
  Extractor(const Index& index, Vocabulary& vocabulary, Word category, bool with_links);
  Extractor(const Extractor&) = delete;

  // Adds the rules to `grammar`. With a reference, they are those of the corpus without any copy of this
  // pair; returns the number of copies.
  size_t extract(Text source, std::optional<Text> reference, Grammar& grammar);

 private:
  size_t sample(Span<Occurrence> occurrences);
  void add_rules(const Pattern& pattern, RuleCounter::Form form, size_t samples, Grammar& grammar);
  Word target_word(uint32_t id);

  Index index_;
  Vocabulary& vocabulary_;
  Word category_;
  NameTable source_names_, target_names_;
  std::vector<Word> target_words_;  // from the corpus's ids to the decoder's, as far as they were needed
  std::vector<double> logarithms_;
  PatternFinder finder_{index_};
  Lexicon lexicon_{index_};
  RuleCounter counter_;
  std::vector<Word> words_;
  std::vector<uint32_t> left_out_;
  std::vector<Occurrence> samples_;
  int32_t features_[7] = {};
};

}  // namespace shardtune
