#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace shardtune {

using Word = int32_t;

// One sentence's candidates: their words, and their features as a CSR matrix.
struct Candidates {
  std::vector<Word> words;
  std::vector<int64_t> word_starts{0};
  std::vector<int32_t> ids;
  std::vector<double> values;
  std::vector<int64_t> row_starts{0};

  void end_row() {
    word_starts.push_back(words.size());
    row_starts.push_back(ids.size());
  }
};

// Builds the last row of a matrix, and sums the values of a feature that is added again.
class RowBuilder {
 public:
  void add(Candidates& out, int32_t id, double value) {
    if (static_cast<size_t>(id) >= places_.size()) places_.resize(id + id / 2 + 1);
    size_t at = out.row_starts.back() + places_[id];
    if (at < out.ids.size() && out.ids[at] == id) {
      out.values[at] += value;
      return;
    }
    places_[id] = out.ids.size() - out.row_starts.back();
    out.ids.push_back(id);
    out.values.push_back(value);
  }

 private:
  std::vector<uint32_t> places_;  // never cleared: a stale place points at another feature
};

}  // namespace shardtune
