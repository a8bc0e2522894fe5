#pragma once

#include "shards/native/text.h"

namespace shardtune {

// What a class map calls the words that it does not list: `<rare>` and their last two characters.
inline std::string rare_name(Text word) {
  size_t at = word.size();
  for (int characters = 0; at > 0 && characters < 2;) characters += !is_continuation(word[--at]);
  return "<rare>" + std::string(word.substr(at));
}

}  // namespace shardtune
