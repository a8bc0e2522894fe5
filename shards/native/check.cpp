#include "shards/native/check.h"

#include <algorithm>

namespace shardtune {
namespace {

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
