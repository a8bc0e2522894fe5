// Word classes, for language models and feature templates that look at classes instead of words.
#pragma once

#include "pipeline/translation/decoder/native/vocabulary.h"

namespace shardtune {

class ClassMap {
 public:
  // The columns of a file, and what stands for a word that it does not list.
  enum Format {
    kEmissions,  // CLASS WORD logprob
    kClusters,   // CLASS WORD and anything; <unk>
    kWordFirst,  // WORD CLASS; OOV
  };
  struct Member {
    Word word_class;  // its name, in the vocabulary
    double logp;      // of the word, given its class
  };

  ClassMap(Vocabulary& vocabulary, Format format);
  void read(Lines lines);
  bool empty() const { return members_.empty(); }

  // The entry for a word, or else that for the rare words with its ending, or else null.
  const Member* find(Text word) const;
  // The markers of a sentence's ends are their own classes.
  Word class_of(Word word) { return static_cast<size_t>(word) < classes_.size() ? classes_[word] : look_up(word); }

 private:
  Word look_up(Word word);

  Vocabulary& vocabulary_;
  Format format_;
  Word unknown_, start_, end_;
  NameTable words_;
  std::vector<Member> members_;  // by id in `words_`
  std::vector<Word> classes_;    // by id in the vocabulary, as far as it was needed
};

}  // namespace shardtune
