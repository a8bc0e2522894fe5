// Bitext lines in any accepted form, rewritten as `source ||| reference ...` with single spaces.
#pragma once

#include <map>

#include "shards/native/span.h"
#include "shards/native/text.h"

namespace shardtune {

// The usable lines of a block, in the clean form.
struct CleanLines {
  std::string text;
  std::vector<int64_t> ids;      // the input line of each, from 0
  std::vector<int32_t> sizes;    // bytes, with the LF
  std::vector<int32_t> lengths;  // source words
};

// Reads one bitext block by block, and counts the lines that it skips.
class BitextCleaner {
 public:
  // With `needs_source` false, as for n-best lists, a line may have an empty source.
  // With a `max_length` of 0, as for held-out text, it keeps every line up to the last that is not blank.
  BitextCleaner(size_t max_length, bool needs_source) : max_length_(max_length), needs_source_(needs_source) {}
  // `joined` says that we have put the separators between the sides ourselves, so all other bars belong to words.
  CleanLines clean(Lines lines, bool joined = false);

  LineCount blank;  // those at the end of the file are not counted
  LineCount empty_side;
  LineCount too_long;
  std::map<size_t, LineCount> tab_columns;  // in a file with tabs, the usable lines by their number of columns
  int64_t lines_read = 0;
  int64_t lines_used = 0;  // up to the last line that is not blank

 private:
  enum class Form { kUnknown, kSpacedBars, kTightBars, kTabs };
  static std::string describe(Form form);
  Form cut(Text line, const Lines& lines);
  void check_form(Form form, const Lines& lines);
  void keep(int64_t id, size_t length, bool with_empty, CleanLines& out) const;

  size_t max_length_;
  bool needs_source_;
  Form form_ = Form::kUnknown;
  int64_t form_line_ = 0;     // the line that set the form
  std::vector<Text> fields_;  // of the current line: its source and references
};

// The lines at `offsets` of an open file, joined.
std::string gather(int descriptor, Span<int64_t> offsets, Span<int32_t> sizes);

}  // namespace shardtune
