// Sorts words into classes under which the text's bigrams are likeliest: the exchange algorithm of Kneser and
// Ney (1993). A rare word is known by its last two characters alone, like one that was never seen.
#pragma once

#include "pipeline/translation/model/native/numbered_bitext.h"

namespace shardtune {

struct WordClasses {
  WordClasses(const Side& words, uint32_t classes);

  Side text;            // with each word's class in its place
  std::string members;  // lines of `CLASS WORD logprob`
};

}  // namespace shardtune
