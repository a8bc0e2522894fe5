#pragma once

#include "pipeline/native/candidates.h"
#include "pipeline/translation/decoder/native/padded_text.h"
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
  // The same for a word of a padded text. Most fit into one integer, by which they are remembered.
  Word add_padded(Text text) {
    if (text.size() > 8) return add(text);
    uint64_t bytes = padded::first_bytes(eight_bytes(text.data()), text.size());
    Recent& recent = recent_[bytes * TextHash::kBase >> (64 - kRecentBits)];
    if (recent.bytes != bytes) recent = {bytes, add(text)};
    return recent.word;
  }
  Text operator[](Word word) const { return words_[word]; }
  const Traits& traits(Word word) const { return traits_[word]; }
  NameTable& table() { return words_; }

 private:
  static constexpr int kRecentBits = 10;
  struct Recent {
    uint64_t bytes;
    Word word;
  };

  [[gnu::noinline]] static Traits traits_of(Text text) {
    std::string name(text);
    std::transform(name.begin(), name.end(), name.begin(), in_feature_name);
    return {TextHash::of(name), std::any_of(text.begin(), text.end(), [](char c) { return c & 0x80; })};
  }

  NameTable words_;
  std::vector<Traits> traits_;
  Recent recent_[1 << kRecentBits] = {};
};

}  // namespace shardtune
