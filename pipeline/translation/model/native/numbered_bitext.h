// The training pairs as numbers, and their word alignment.
#pragma once

#include <functional>

#include "pipeline/native/flat_map.h"

namespace shardtune {

// An index keeps a word's place as sentence << 8 | offset, with room for a rule's span before the next.
constexpr size_t kMaxModelWords = 240, kMaxModelSentences = (1 << 24) - 1;
constexpr uint32_t kNull = 0;  // the word that unaligned words link to

// Rows of different lengths, one per sentence.
template <class T>
struct Rows {
  std::vector<T> items;
  std::vector<uint64_t> starts{0};

  size_t size() const { return starts.size() - 1; }
  Span<T> operator[](size_t row) const { return Span<T>(items).slice(starts[row], starts[row + 1]); }
  void end_row() { starts.push_back(items.size()); }
};

struct Point {
  uint8_t source, target;
  bool operator<(Point other) const { return std::tie(source, target) < std::tie(other.source, other.target); }
  bool operator==(Point other) const { return source == other.source && target == other.target; }
};
using Alignment = Rows<Point>;  // each row is sorted

struct Side {
  Side() { vocabulary.add(" "); }  // kNull, which no word can be
  // The same text with each word under another name. Words may come to share one.
  Side renamed(const std::function<std::string(Text)>& name_of) const;

  NameTable vocabulary;
  Rows<uint32_t> sentences;
};

struct NumberedBitext {
  // Cleaned lines, with their input line numbers. Only the first reference is used.
  void add(Text lines, Span<int64_t> line_ids);
  size_t size() const { return ids.size(); }

  Side source, target;
  std::vector<int64_t> ids;
  size_t too_long = 0;
};

// A bitext's target side, followed by more text of its language.
class JoinedText {
 public:
  explicit JoinedText(const Side& target);
  // Adds the lines that are not sentences of the target side, and returns how many were.
  size_t add(Text lines);

  Side text;

 private:
  FlatMap<bool> target_sentences_;  // by their keys
};

// Reads a user's alignment, which has a line for each line of the bitext, skipped ones included.
class AlignmentReader {
 public:
  AlignmentReader(const NumberedBitext& bitext, int64_t input_lines) : bitext_(bitext), input_lines_(input_lines) {}
  void read(Lines lines);
  Alignment finish(const std::string& file);

 private:
  const NumberedBitext& bitext_;
  int64_t input_lines_, lines_read_ = 0;
  Alignment alignment_;
};

std::string write_alignment(const NumberedBitext& bitext, const Alignment& alignment, int64_t input_lines);

}  // namespace shardtune
