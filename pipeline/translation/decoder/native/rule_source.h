// How rules that are made afresh for each sentence reach the decoder.
#pragma once

#include <optional>

#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/decoder/native/source.h"

namespace shardtune {

// All that a source of rules may read and write. The decoder owns it, and resets it for each sentence.
struct Workspace {
  Mask mask_of(Word word) const { return static_cast<size_t>(word) < masks.size() ? masks[word] : Mask(); }

  Vocabulary vocabulary;
  Source source;  // a source of rules may split its words, or keep them from passing through
  Grammar sentence_rules;
  Word default_category = 0;
  bool needs_links = false;  // whether any feature looks at the rules' word alignments
  std::vector<Mask> masks;   // by word; there are none unless the text is raw
};

class RuleSource {
 public:
  virtual ~RuleSource() = default;
  // Adds the rules for the workspace's sentence. With a reference, they must be made as if no copy of this pair had
  // been seen. Returns the number of those copies, which the language models then leave out too.
  virtual size_t extract(std::optional<Text> reference) = 0;
};

}  // namespace shardtune
