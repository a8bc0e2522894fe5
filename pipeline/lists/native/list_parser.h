// Collects candidates into lists. Reads the formats of cdec, Joshua, Moses and Marian itself.
#pragma once

#include <utility>

#include "pipeline/native/candidates.h"
#include "shards/native/name_table.h"

namespace shardtune {

constexpr size_t kMaxListSize = 100'000;

// Consecutive candidates of one sentence. There are none if all were skipped.
struct ParsedList {
  uint32_t id;
  int64_t line;  // of the first
  Candidates candidates;
  std::vector<double> totals;   // NaN where there is none
  std::vector<int64_t> places;  // among all candidates of the file
};

// Numbers the words and feature names in the two tables that it is given. Python takes the lists after each block.
class ListParser {
 public:
  ListParser(NameTable& words, NameTable& names) : words_(words), names_(names) {}

  // Reads lines of the form `id ||| words ||| features ||| total`.
  void read(Lines lines);
  // Adds a candidate of a format that Python reads. Each of `names` is followed by NUL.
  void add(const Lines& place, uint32_t id, Text words, Text names, Span<double> values, double total);
  // Adds a candidate without words, whose features are SVMlight's `index:value`.
  void add_indexed(const Lines& place, uint32_t id, Text grade, Text features);
  // How many there have been, those that were skipped included.
  int64_t candidates() const { return candidates_; }

  // The lists so far. Without `all`, the last one stays, as it may go on in the next block.
  std::vector<ParsedList> take(bool all);
  // The candidates that were left out since the last call, because their total is -inf.
  LineCount take_skipped() { return std::exchange(skipped_, {}); }
  // The labels that have several values, as in `TM0= -1 -2`, and how many each has.
  std::vector<std::pair<std::string, size_t>> groups() const;

 private:
  // A name in the features of a line, before its one or more values.
  struct Label {
    int64_t line;              // where it first stood
    std::vector<int32_t> ids;  // of the features that its values are
  };

  ParsedList& list_for(uint32_t id, const Lines& lines);
  void skip(const Lines& lines);
  void end_candidate(ParsedList& list, double total);
  void read_line(Text line, const Lines& lines);
  size_t features_field() const;
  bool has_span_marks(Text words, Text features);
  void read_words(Text field, bool without_marks, const Lines& lines, Candidates& out);
  void read_features(Text field, const Lines& lines, Candidates& out);
  void end_label(Text label, const Lines& lines, Candidates& out);

  NameTable& words_;
  NameTable& names_;
  NameTable label_names_;
  std::vector<Label> labels_;  // by their ids in `label_names_`
  std::vector<ParsedList> lists_;
  LineCount skipped_;
  int64_t candidates_ = 0;
  bool had_totals_ = false;
  bool had_span_marks_ = false;
  RowBuilder row_;
  std::vector<Text> fields_;    // of the current line, after its id
  std::vector<double> values_;  // of the current label
};

}  // namespace shardtune
