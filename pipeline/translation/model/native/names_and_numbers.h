// What `keep_names_and_numbers` knows of words. A corpus's rare numbers and names are often aligned wrongly, and the
// rules that come of it would change them.
#pragma once

#include "pipeline/translation/model/native/index.h"

namespace shardtune {

// A word's digits, read as one number, plus 1; or 0 if it has none. So 1,000 equals 1000, and 4th equals 4.
inline uint64_t number_in(Text word) {
  uint64_t value = 0;
  bool has_digits = false;
  for (char character : word) {
    if (!is_digit(character)) continue;
    value = value * 10 + (character - '0');
    has_digits = true;
  }
  return has_digits ? value + 1 : 0;
}

constexpr uint64_t kLargestSmall = 100;  // as `number_in` gives it

// The numbers that only one side of a rule has. A small one may rightly become a word, as in "three" or "August".
struct ChangedNumbers {
  int small = 0, large = 0;
  bool is_uneven = false;  // one side has more numbers, though perhaps no others

  bool any() const { return small || large || is_uneven; }
  void count_missing(Span<uint64_t> numbers, Span<uint64_t> others) {
    for (uint64_t number : numbers)
      if (std::find(others.begin(), others.end(), number) == others.end()) ++(number <= kLargestSmall ? small : large);
  }
};

inline bool is_capitalised(Text word) { return !word.empty() && word[0] >= 'A' && word[0] <= 'Z'; }

// Whether a capital marks a name in the source. In German it does not: a fifth of all words have one, and are not
// copied into the target.
inline bool capitals_mark_names(const Index& index, const NameTable& source_names, const NameTable& target_names) {
  constexpr double kMostTranslated = 0.12;
  size_t translated = 0, all = 0;
  for (uint32_t word = kNull + 1; word < source_names.size(); ++word) {
    const size_t count = index.occurrences_of(word).size();
    all += count;
    if (is_capitalised(source_names[word]) && target_names.find(source_names[word]) < 0) translated += count;
  }
  return translated <= kMostTranslated * all;
}

}  // namespace shardtune
