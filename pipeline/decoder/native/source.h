// The sentence that is being translated.
#pragma once

#include "pipeline/decoder/native/vocabulary.h"

namespace shardtune {

struct Source {
  // A word of the input, and the words that stand for it in the chart: itself, or its parts.
  struct Token {
    Word word;
    uint32_t begin, end;
    bool may_pass = true;  // through, untranslated
  };

  void clear() { tokens.clear(), words.clear(); }
  void add(Word word, Span<Word> parts) {
    tokens.push_back({word, uint32_t(words.size()), uint32_t(words.size() + parts.size())});
    words.insert(words.end(), parts.begin(), parts.end());
  }
  Span<Word> parts_of(const Token& token) const { return Span<Word>(words).slice(token.begin, token.end); }

  std::vector<Token> tokens;
  std::vector<Word> words;
};

}  // namespace shardtune
