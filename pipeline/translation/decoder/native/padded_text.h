// Reading eight bytes at a time, from a line that is followed by a space and then by kPadding bytes of anything.
#pragma once

#include <algorithm>

#include "shards/native/text.h"

namespace shardtune::padded {

constexpr size_t kPadding = 32;

// The first `count` of eight bytes; the others become 0.
inline uint64_t first_bytes(uint64_t eight, size_t count) { return eight & ~(~uint64_t{0} << 4 * count << 4 * count); }

// A start of a text, prepared for comparing.
class Prefix {
 public:
  explicit Prefix(Text text = {}) : text_(text) {
    std::copy_n(text.data(), std::min(size(), sizeof bytes_), reinterpret_cast<char*>(bytes_));
    std::memset(masks_, 0xff, std::min(size(), sizeof masks_));
  }
  size_t size() const { return text_.size(); }
  bool starts(Text line) const {
    if (size() > sizeof bytes_) return starts_with(line, text_);
    uint64_t differ = 0;
    for (size_t i = 0; i < std::size(bytes_); ++i) differ |= (eight_bytes(line.data() + 8 * i) ^ bytes_[i]) & masks_[i];
    return !differ && size() < line.size();
  }

 private:
  Text text_;
  uint64_t bytes_[3] = {}, masks_[3] = {};
};

struct Digits {
  uint64_t value;
  size_t count;
};

// Up to eight digits, without a branch.
inline Digits leading_digits(const char* at) {
  uint64_t eight = eight_bytes(at) ^ 0x3030303030303030;
  uint64_t others = ((eight + 0x7676767676767676) | eight) & 0x8080808080808080;
  size_t count = (__builtin_ctzll(others >> 7 | uint64_t{1} << 63) + 1) / 8;
  eight = eight << (32 - 4 * count) << (32 - 4 * count);
  eight = (eight * 10 + (eight >> 8)) & 0x00ff00ff00ff00ff;  // pairs, then fours, then all
  eight = (eight * 100 + (eight >> 16)) & 0x0000ffff0000ffff;
  return {(eight * 10000 + (eight >> 32)) & 0xffffffff, count};
}

// Reads a plain decimal of up to 15 digits, and returns its end. Both operands of the division are exact, so the
// result is rounded correctly (Clinger 1990). Anything else gives null, and is left to the general parser.
inline const char* read_decimal(const char* at, double& value) {
  static constexpr int64_t kPowers[] = {1,           10,           100,           1000,           10000,
                                        100000,      1000000,      10000000,      100000000,      1000000000,
                                        10000000000, 100000000000, 1000000000000, 10000000000000, 100000000000000};
  const bool negative = *at == '-';
  const char* first = at += negative;
  uint64_t digits = 0;
  for (; is_digit(*at); ++at) digits = digits * 10 + (*at - '0');
  size_t whole = at - first, fraction = 0;
  if (*at == '.') {
    Digits high = leading_digits(++at), low = leading_digits(at + high.count);
    digits = (digits * kPowers[high.count] + high.value) * kPowers[low.count] + low.value;
    at += fraction = high.count + low.count;
  }
  if (whole == 0 || whole + fraction > 15 || !is_space(*at)) return nullptr;
  value = static_cast<int64_t>(digits) / static_cast<double>(negative ? -kPowers[fraction] : kPowers[fraction]);
  return at;
}

}  // namespace shardtune::padded
