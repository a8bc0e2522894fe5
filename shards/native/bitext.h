// Bitext lines in any accepted form, rewritten as `source ||| reference ...` with single spaces.
#pragma once

#include "shards/native/span.h"
#include "shards/native/text.h"

namespace shardtune {

struct CleanLines {
  std::string text;
  std::vector<int64_t> ids;      // the input line of each, from 0
  std::vector<int32_t> sizes;    // bytes, with the LF
  std::vector<int32_t> lengths;  // source words
};

struct Skipped {
  int64_t count = 0;
  int64_t first = 0;  // line, from 1
};

class BitextCleaner {
 public:
  // With `needs_source` false, as for n-best lists, a line may have an empty source.
  BitextCleaner(size_t max_length, bool needs_source) : max_length_(max_length), needs_source_(needs_source) {}
  CleanLines clean(Lines lines);

  Skipped blank, empty_side, too_long;  // blank lines at the end are not counted
  int64_t lines_read = 0;
  int64_t lines_used = 0;  // up to the last line that is not blank

 private:
  enum class Form { kUnknown, kSpacedBars, kTightBars, kTabs };
  void cut(Text line, const Lines& lines);
  void keep(int64_t id, size_t length, CleanLines& out) const;

  size_t max_length_;
  bool needs_source_;
  Form form_ = Form::kUnknown;
  int64_t form_line_ = 0;
  std::vector<Text> fields_;
};

// The lines at `offsets` of an open file, joined.
std::string gather(int descriptor, Span<int64_t> offsets, Span<int32_t> sizes);

}  // namespace shardtune
