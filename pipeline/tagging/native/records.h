// Sentences whose attributes have become numbers: the form in which they are stored, trained on and tagged.
#pragma once

#include "pipeline/native/stored.h"

namespace shardtune::tagging {

// A view of one record. It has these fields in this order, four bytes to a number, and a length in place of a pointer.
struct Record {
  int32_t tokens, entries;
  int32_t edges_per_token;
  const int32_t* gold;        // each token's state
  const int32_t* ends;        // where each token's entries end
  const int32_t* edges;       // each token's attributes of edges; -1 for one that is unknown
  const int32_t* attributes;  // of the entries
  const int32_t* values;      // of the entries, as the bits of floats; null if all are 1

  static constexpr int kHead = 4;  // tokens, entries, edges per token, and whether there are values

  int32_t start(int t) const { return t ? ends[t - 1] : 0; }
  Span<int32_t> edges_of(int t) const { return {edges + t * edges_per_token, static_cast<size_t>(edges_per_token)}; }
  float value(int entry) const {
    float number;
    std::memcpy(&number, values + entry, sizeof number);
    return number;
  }
};

// Whether each of the numbers is at least `low` and below `high`.
inline bool all_within(const int32_t* numbers, size_t count, int32_t low, int32_t high) {
  uint32_t most = 0;
  for (size_t i = 0; i < count; ++i) most = std::max(most, static_cast<uint32_t>(numbers[i]) - low);
  return count == 0 || most < static_cast<uint32_t>(high) - low;
}

// Calls `visit` with each of the records, which must name only so many attributes and states.
template <class Visit>
inline void for_each_record(Span<int32_t> words, int32_t attributes, int32_t states, Visit visit) {
  for (const int32_t* at = words.begin(); at < words.end();) {
    require_sound(words.end() - at >= Record::kHead && at[0] > 0 && all_within(at + 1, 3, 0, INT32_MAX), "records");
    const int64_t tokens = at[0], entries = at[1], edges = tokens * at[2];
    const int64_t size = Record::kHead + 2 * tokens + edges + (at[3] ? 2 : 1) * entries;
    require_sound(size <= words.end() - at, "records");
    const int32_t *gold = at + Record::kHead, *ends = gold + tokens, *ids = ends + tokens + edges;
    require_sound(all_within(gold, tokens, 0, states) && all_within(ends, tokens, 0, entries + 1) &&
                      all_within(ends + tokens, edges, -1, attributes) && all_within(ids, entries, 0, attributes),
                  "records");
    visit(Record{at[0], at[1], at[2], gold, ends, ends + tokens, ids, at[3] ? ids + entries : nullptr});
    at += size;
  }
}

}  // namespace shardtune::tagging
