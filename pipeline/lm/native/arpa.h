#pragma once

#include "pipeline/lm/native/backoff_model.h"

namespace shardtune {

// Reads an ARPA file block by block.
class ArpaReader {
 public:
  ArpaReader();
  void read(Lines lines);
  void finish(const std::string& file);

  int order() const { return announced_.size(); }
  bool has_unknown = false;
  BackoffTables tables;

 private:
  void read_count(Text line, const Lines& lines);
  void start_section(Text line, const Lines& lines);
  void read_ngram(Text line, const Lines& lines);
  Stored ensure(const LmWord* words, int order);

  bool in_data_ = false, ended_ = false;
  int section_ = 0;
  uint64_t seen_ = 0;
  int64_t last_line_ = 0;
  std::vector<uint64_t> announced_;
};

}  // namespace shardtune
