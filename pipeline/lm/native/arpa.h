// ARPA files: counts after \data\, a section of `logprob words [backoff]` lines for each order, and \end\.
#pragma once

#include "pipeline/lm/native/backoff_model.h"

namespace shardtune {

// Reads an ARPA file block by block into the tables of a BackoffModel. Words are taken as bytes.
class ArpaReader {
 public:
  ArpaReader();
  void read(Lines lines);
  // Refuses a file that is not complete.
  void finish(const std::string& file);

  int order() const { return announced_.size(); }
  bool has_unknown = false;
  LineCount repeated;  // lines whose n-gram stood before; the last counts
  BackoffTables tables;

 private:
  void read_preamble(Text line, const Lines& lines);
  void read_count(Text line, const Lines& lines);
  void start_section(Text line, const Lines& lines);
  void read_ngram(Text line, const Lines& lines);
  LmWord read_word(Text& line, const Lines& lines);
  Stored ensure(const LmWord* words, int order);

  bool in_data_ = false;  // after \data\ has been read
  bool ended_ = false;    // after \end\ has been read
  int section_ = 0;       // the order of the current section, or 0 among the counts
  uint64_t seen_ = 0;     // lines of that section
  int64_t last_line_ = 0;
  std::vector<uint64_t> announced_;  // the header's counts, by order - 1
};

}  // namespace shardtune
