// Collects candidates into lists. Reads the formats of cdec, Joshua, Moses and Marian itself.
#pragma once

#include "pipeline/native/candidates.h"
#include "shards/native/name_table.h"

namespace shardtune {

constexpr size_t kMaxListSize = 100'000;

// Consecutive candidates of one sentence.
struct ParsedList {
  uint32_t id;
  int64_t line;  // of the first
  Candidates candidates;
  std::vector<double> totals;  // NaN where there is none
};

class ListParser {
 public:
  ListParser(NameTable& words, NameTable& names) : words_(words), names_(names) {}

  void read(Lines lines);
  // For the formats that Python reads. `names` are packed.
  void add(const Lines& place, uint32_t id, Text words, Text names, Span<double> values, double total);
  // The lists so far; without `all`, the last stays, as it may go on.
  std::vector<ParsedList> take(bool all);

 private:
  struct Label {
    int64_t line;              // where it first stood
    std::vector<int32_t> ids;  // of the features that its values are
  };

  ParsedList& list_for(uint32_t id, const Lines& lines);
  void read_line(Text line, const Lines& lines);
  void read_features(Text field, const Lines& lines, Candidates& out);
  void end_label(Text label, const Lines& lines, Candidates& out);

  NameTable &words_, &names_, label_names_;
  std::vector<Label> labels_;
  std::vector<ParsedList> lists_;
  std::vector<Text> fields_;
  std::vector<double> values_;
  RowBuilder row_;
  bool has_totals_ = false;
};

}  // namespace shardtune
