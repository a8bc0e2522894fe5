// Rules as bytes that are read several times as fast as their text. They are no file format: only the program that made
// them may read them, and it must have checked that they are whole.
#pragma once

#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/decoder/native/vocabulary.h"

namespace shardtune {

std::string pack_rules(const Grammar& grammar, const Vocabulary& vocabulary);

// Adds the rules to `grammar`, as reading their text would. The vocabulary need not be the one that packed them.
void unpack_rules(Text packed, Vocabulary& vocabulary, Grammar& grammar);

}  // namespace shardtune
