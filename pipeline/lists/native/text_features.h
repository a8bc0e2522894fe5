// Features of a list that follow from its words alone.
#pragma once

#include "pipeline/learning/native/ngram_matches.h"
#include "shards/native/name_table.h"

namespace shardtune {

// For each candidate, the share of the other candidates that hold one of its n-grams, as a mean over its
// n-grams and over n = 1..4.
std::vector<double> agreement(Sequences list);

// For each candidate, the first with the same words.
std::vector<int32_t> twins(Sequences list);

// Counts of unigrams and bigrams, as PREFIXa and PREFIXa_b.
Candidates ngram_features(Sequences list, const NameTable& words, Text prefix, NameTable& names);

// PREFIXsource:target, for each source word and each target word at about the same relative place.
Candidates pair_features(Sequences list, Span<Word> source, const NameTable& words, Text prefix, NameTable& names);

}  // namespace shardtune
