// Spells a word that has no translation with words that have one: a compound with its parts, a form with
// another form of its stem. As in Koehn and Knight (2003), the corpus's counts choose; no language is built in.
#pragma once

#include "pipeline/translation/model/native/left_out.h"

namespace shardtune {

class WordSplitter {
 public:
  WordSplitter(const Index& index, const NameTable& names, const LeftOut& left_out);

  // Whether the word is a phrase somewhere, and so has a rule of its own.
  bool translates(uint32_t word) const;
  // The likeliest words that cover all of `text` but its hyphens; none if there are no such words.
  std::vector<uint32_t> split(Text text) const;

 private:
  struct Form {  // a word, under one of its stems
    uint32_t word, ending, next;
  };
  struct Part {
    double cost = HUGE_VAL;
    uint32_t word = kNull;
  };

  Part best_part(Text text, Span<uint32_t> offsets) const;

  const Index& index_;
  const NameTable& names_;
  const LeftOut& left_out_;
  FlatMap<uint32_t> first_forms_;  // by the hash of a stem
  std::vector<Form> forms_{1};
};

}  // namespace shardtune
