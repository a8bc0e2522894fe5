#pragma once

#include "pipeline/native/candidates.h"
#include "shards/native/name_table.h"

namespace shardtune {

// Feature names cannot hold the separators of cdec's formats.
inline char in_feature_name(char c) { return c == '=' || c == ';' ? '_' : c; }

// The words of both languages, and the grammar's categories.
class Vocabulary {
 public:
  struct Traits {
    TextHash in_features;
    bool non_latin;
  };

  Word add(Text text) {
    Word word = words_.add(text);
    while (traits_.size() <= static_cast<size_t>(word)) traits_.push_back(traits_of(words_[traits_.size()]));
    return word;
  }
  Text operator[](Word word) const { return words_[word]; }
  const Traits& traits(Word word) const { return traits_[word]; }
  NameTable& table() { return words_; }

 private:
  [[gnu::noinline]] static Traits traits_of(Text text) {
    std::string name(text);
    std::transform(name.begin(), name.end(), name.begin(), in_feature_name);
    return {TextHash::of(name), std::any_of(text.begin(), text.end(), [](char c) { return c & 0x80; })};
  }

  NameTable words_;
  std::vector<Traits> traits_;
};

}  // namespace shardtune
