// Rules as text: `[X] ||| source ||| target ||| features ||| alignment`.
#pragma once

#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/decoder/native/vocabulary.h"

namespace shardtune {

// Alignments are read only `with_links`.
void read_rules(Lines lines, bool with_links, Vocabulary& vocabulary, Grammar& grammar);

std::string write_rules(const Grammar& grammar, const Vocabulary& vocabulary);

}  // namespace shardtune
