#include "shards/native/check.h"

#include <algorithm>

namespace shardtune {
namespace {

constexpr uint64_t kHighBits = eight_times(0x80);

// The length of the character of several bytes at the start of `text`, or 0 if it is malformed.
size_t wide_character(Text text) {
  unsigned char lead = text[0];
  size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if (!is_continuation(text[i])) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  bool overlong = code < (length == 4 ? 0x10000u : length == 3 ? 0x800u : 0x80u);
  bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return overlong || is_surrogate || code > 0x10ffff ? 0 : length;
}

bool is_ascii_32(const char* bytes) {
  return !((eight_bytes(bytes) | eight_bytes(bytes + 8) | eight_bytes(bytes + 16) | eight_bytes(bytes + 24)) &
           kHighBits);
}

// Works in pieces whose counts fit into a byte, so that the compiler can count many bytes at once.
int64_t count_line_ends(Text text) {
  constexpr size_t kPiece = 224;
  int64_t total = 0;
  for (; text.size() >= kPiece; text.remove_prefix(kPiece)) {
    uint8_t count = 0;
    for (size_t i = 0; i < kPiece; ++i) count += text[i] == '\n';
    total += count;
  }
  return total + std::count(text.begin(), text.end(), '\n');
}

}  // namespace

size_t valid_utf8_prefix(Text text) {
  size_t at = 0;
  while (at < text.size()) {
    while (at + 32 < text.size() && is_ascii_32(text.data() + at)) at += 32;
    while (at + 8 < text.size() && !(eight_bytes(text.data() + at) & kHighBits)) at += 8;
    while (at < text.size() && !(text[at] & 0x80)) ++at;
    if (at == text.size()) break;
    size_t length = wide_character(text.substr(at));
    if (!length) break;
    at += length;
  }
  return at;
}

int64_t check_lines(Text text, const std::string& file, int64_t first) {
  if (text.empty()) return 0;
  size_t nul = text.find('\0');
  if (nul == Text::npos && text.size() <= kMaxLine) return count_line_ends(text) + (text.back() == '\n' ? 0 : 1);
  Lines lines(text, file, first);
  for (Text line; lines.next(line);) {
    size_t end = line.data() + line.size() - text.data();
    if (line.size() > kMaxLine) lines.fail("the line is longer than the limit of 1 MB");
    if (nul < end) lines.fail("a NUL byte: this is no text, or UTF-16 without its mark; name it with --encoding");
  }
  return lines.number() + 1 - first;
}

}  // namespace shardtune
