// The sentence that is being translated.
#pragma once

#include "pipeline/translation/decoder/native/vocabulary.h"

namespace shardtune {

struct Source {
  static constexpr Word kGoesOn = INT32_MAX;
  // A token that begins with this byte has a given translation, and no other: its words, each after such a byte.
  static constexpr char kGiven = '\1';

  // A word of the input. In `words` it stands as itself, or as its parts.
  struct Token {
    Word word;
    uint32_t begin, end;
    bool may_pass = true;  // through, untranslated
    bool may_split = true;
  };

  void clear() { tokens.clear(), words.clear(), unsplit.clear(); }
  void add(Word word, Span<Word> parts) {
    tokens.push_back({word, uint32_t(words.size()), uint32_t(words.size() + parts.size())});
    words.insert(words.end(), parts.begin(), parts.end());
    unsplit.push_back(word);
    unsplit.resize(words.size(), kGoesOn);
  }

  std::vector<Token> tokens;
  std::vector<Word> words;
  std::vector<Word> unsplit;  // each token in the place of its first part, and kGoesOn in those of the others
};

}  // namespace shardtune
