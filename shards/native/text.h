// Cutting text into lines, words and numbers, for every C++ reader. Nothing here depends on the locale.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace shardtune {

// Tables are stored as they lie in memory, and the scans below find the first of eight bytes by its lowest bits.
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "shardtune needs a little-endian processor");
static_assert(sizeof(float) == 4 && sizeof(double) == 8 && std::numeric_limits<double>::is_iec559,
              "shardtune stores numbers in the formats of IEEE 754");

using Text = std::string_view;

// Becomes Python's InputError.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Whole lines of a file, each ending in LF, and the place that errors name.
class Lines {
 public:
  Lines(Text text, std::string file, int64_t first) : rest_(text), file_(std::move(file)), number_(first - 1) {}

  // Takes the next line, without its LF. Returns false at the end.
  bool next(Text& line) {
    if (rest_.empty()) return false;
    line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++number_;
    return true;
  }
  size_t bytes_left() const { return rest_.size(); }
  int64_t number() const { return number_; }
  [[noreturn]] void fail(const std::string& cause) const {
    throw BadInput(file_ + ", line " + std::to_string(number_) + ": " + cause);
  }

 private:
  Text rest_;
  std::string file_;
  int64_t number_;
};

// How many lines have some trait, and the first of them, for one warning about them all.
struct LineCount {
  int64_t count = 0;
  int64_t first = 0;  // from 1

  void add(int64_t line, int64_t lines = 1) {
    if (count == 0) first = line;
    count += lines;
  }
};

// ASCII white space, as in Python's bytes.split(). A no-break space is part of its word.
inline bool is_space(char c) { return c == ' ' || static_cast<unsigned char>(c - '\t') < 5; }
inline bool is_digit(char c) { return static_cast<unsigned char>(c - '0') < 10; }
// Whether a byte continues a character of UTF-8.
inline bool is_continuation(char c) { return (c & 0xc0) == 0x80; }
inline bool starts_with(Text text, Text start) {
  return text.size() >= start.size() && std::memcmp(text.data(), start.data(), start.size()) == 0;
}

inline void skip_spaces(Text& text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
}

inline Text trim(Text text) {
  skip_spaces(text);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

inline uint64_t eight_bytes(const char* at) {
  uint64_t bytes;
  std::memcpy(&bytes, at, 8);
  return bytes;
}

// A 64-bit word with `byte` in each of its eight places, to test eight bytes of text at once.
constexpr uint64_t eight_times(uint8_t byte) { return byte * uint64_t{0x0101010101010101}; }

// How many bytes at the start of `text` are surely no white space. It may stop up to seven bytes early.
inline size_t skip_word_bytes(Text text) {
  size_t end = 0;
  for (; end + 8 <= text.size(); end += 8) {
    uint64_t eight = eight_bytes(text.data() + end);
    // The subtraction sets the high bit of a byte that is a space or lower, and `~eight` leaves out all but ASCII.
    uint64_t low_bytes = (eight - eight_times(' ' + 1)) & ~eight & eight_times(0x80);
    if (low_bytes) return end + __builtin_ctzll(low_bytes) / 8;
  }
  return end;
}

// Takes the first word off `text`; empty if there is none.
inline Text take_word(Text& text) {
  skip_spaces(text);
  size_t end = skip_word_bytes(text);
  while (end < text.size() && !is_space(text[end])) ++end;
  Text word(text.data(), end);
  text.remove_prefix(end);
  return word;
}

inline size_t count_words(Text text) {
  size_t count = 0;
  while (!take_word(text).empty()) ++count;
  return count;
}

// Cuts `text` at each `separator` into trimmed fields.
inline void split(Text text, Text separator, std::vector<Text>& fields) {
  fields.clear();
  for (size_t at; (at = text.find(separator)) != Text::npos; text.remove_prefix(at + separator.size()))
    fields.push_back(trim(text.substr(0, at)));
  fields.push_back(trim(text));
}

// Cuts `text` at each ||| that stands between spaces or at an end, so that words may contain bars.
inline void split_at_bars(Text text, std::vector<Text>& fields) {
  fields.clear();
  size_t start = 0;
  for (size_t at = 0; (at = text.find("|||", at)) != Text::npos; ++at) {
    bool glued_before = at > 0 && !is_space(text[at - 1]);
    bool glued_after = at + 3 < text.size() && !is_space(text[at + 3]);
    if (glued_before || glued_after) continue;
    fields.push_back(trim(text.substr(start, at - start)));
    start = at + 3;
  }
  fields.push_back(trim(text.substr(start)));
}

// A piece of the input for a message, shortened at a character's boundary.
inline std::string quote(Text text) {
  size_t end = std::min<size_t>(text.size(), 60);
  while (end > 0 && end < text.size() && is_continuation(text[end])) --end;
  return "'" + std::string(text.substr(0, end)) + (end < text.size() ? "...'" : "'");
}

// Reads all of `text` as a number. Infinity and NaN are numbers here.
inline bool parse_number(Text text, double& value) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (end != text.data() + text.size() || error == std::errc::invalid_argument) return false;
  if (error == std::errc::result_out_of_range) {
    bool is_tiny = text.find("e-") != Text::npos || text.find("E-") != Text::npos;
    value = is_tiny ? 0.0 : text[0] == '-' ? -HUGE_VAL : HUGE_VAL;
  }
  return true;
}

// Reads all of `text` as a whole number from 0.
inline bool parse_index(Text text, uint32_t& value) {
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

// Reads an alignment link, such as 3-4.
inline bool parse_link(Text text, uint32_t& source, uint32_t& target) {
  size_t dash = text.find('-');
  return dash != Text::npos && parse_index(text.substr(0, dash), source) && parse_index(text.substr(dash + 1), target);
}

// The value of the feature `name`, which must be a finite number.
inline double feature_value(Text text, Text name, const Lines& lines) {
  double value;
  if (!parse_number(text, value))
    lines.fail("the value of " + quote(name) + " is " + quote(text) + ", not a number" +
               (text.find(',') != Text::npos ? "; write a decimal point, not a comma" : ""));
  if (!std::isfinite(value)) lines.fail("the value of " + quote(name) + " is " + quote(text) + ", not finite");
  return value;
}

// Appends the shortest text that reads back as exactly `value`.
template <class Number>
void append_number(std::string& out, Number value) {
  char digits[32];
  out.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
}

}  // namespace shardtune
