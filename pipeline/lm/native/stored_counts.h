// The counts of a language model's n-grams, in the two layouts that files have.
//
// Layout 1 is a FlatMap of whole records, which takes about 65 bytes for an n-gram. Layout 2, which is written now,
// takes 15: nearly all counts fit into 32 bits, and its table can be fuller, as the slots are sorted by their
// hashes and so a search for an absent n-gram ends early (Amble and Knuth 1974).
#pragma once

#include <array>
#include <cstddef>

#include "pipeline/lm/native/ngram_model.h"

namespace shardtune {

// The ids of the markers in a count model. Its other words follow them.
constexpr LmWord kSentenceStart = 1, kSentenceEnd = 2;

struct NgramCount {
  uint32_t count;         // occurrences at the highest order and after <s>; else the distinct words before it
  uint32_t total;         // of the counts of its continuations
  uint32_t followers[3];  // continuations with a count of 1, 2, and more
  uint32_t padding;
};
using CountsOfCounts = std::array<int64_t, 4>;  // one order's n-grams with a count of 1 to 4

// An n-gram's key in the tables, from its `ngram_key`. That of a word may be 0, which marks a free slot.
inline uint64_t table_key(uint64_t key, int order) {
  if (order == 0) return 1;
  return order == 1 ? key + 2 : key;
}

// A slot of layout 2.
struct PackedSlot {
  // With this bit, the other bits of `counts` are a place in the table of large counts. Without it, they hold
  // count, total and followers[0] in 7 bits each, then the other followers in 5 bits each.
  static constexpr uint32_t kLarge = 1u << 31;

  uint32_t hash_low, hash_high;  // of `scramble(key)`, which is one to one; 0 in a free slot
  uint32_t counts;

  uint64_t hash() const { return uint64_t{hash_high} << 32 | hash_low; }
  static bool fits(const NgramCount& c) {
    return (c.count | c.total | c.followers[0]) < 128 && (c.followers[1] | c.followers[2]) < 32;
  }
  static uint32_t pack(const NgramCount& c) {
    return c.count | c.total << 7 | c.followers[0] << 14 | c.followers[1] << 21 | c.followers[2] << 26;
  }
  NgramCount unpack() const {
    return {counts & 127, counts >> 7 & 127, {counts >> 14 & 127, counts >> 21 & 31, counts >> 26}, 0};
  }
};

// The table "layout" of a file. Files of layout 1 have none.
struct CountLayout {
  static constexpr uint64_t kVersion = 2;

  uint64_t version;
  uint64_t homes;  // the slots at which a search can begin; a few more follow, of which the last is free

  // Higher hashes come first, so that a free slot ends a search like any lower hash.
  size_t home_of(uint64_t hash) const { return __extension__(static_cast<unsigned __int128>(~hash) * homes) >> 64; }
};

static_assert(is_stored_in<NgramCount>(24) && offsetof(NgramCount, total) == 4 && offsetof(NgramCount, followers) == 8);
static_assert(is_stored_in<Slot<NgramCount>>(32) && is_stored_in<CountsOfCounts>(32));
static_assert(is_stored_in<PackedSlot>(12) && offsetof(PackedSlot, counts) == 8);
static_assert(is_stored_in<CountLayout>(16) && offsetof(CountLayout, homes) == 8);

// A view of the tables of either layout, in which the count model looks up a `table_key`.
class StoredCounts {
 public:
  explicit StoredCounts(Span<Slot<NgramCount>> whole);
  StoredCounts(Span<CountLayout> layout, Span<PackedSlot> packed, Span<NgramCount> large);

  // All zeros for an n-gram that is absent.
  NgramCount find(uint64_t key) const {
    if (packed_.empty()) {
      const NgramCount* counts = find_in(whole_, key);
      return counts ? *counts : NgramCount{};
    }
    const uint64_t hash = scramble(key);
    const PackedSlot* slot = &packed_[layout_.home_of(hash)];
    while (slot->hash() > hash) ++slot;
    return slot->hash() == hash ? counts_in(*slot) : NgramCount{};
  }

  // A search often runs on into the next cache line, so that is fetched too.
  void prefetch(uint64_t key) const {
    const uint64_t hash = scramble(key);
    const void* home = packed_.empty() ? static_cast<const void*>(&whole_[hash & (whole_.size() - 1)])
                                       : static_cast<const void*>(&packed_[layout_.home_of(hash)]);
    __builtin_prefetch(home);
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(home) + 48));
  }

 private:
  NgramCount counts_in(const PackedSlot& slot) const {
    if (slot.counts < PackedSlot::kLarge) return slot.unpack();
    require_sound(slot.counts - PackedSlot::kLarge < large_.size(), "large");
    return large_[slot.counts - PackedSlot::kLarge];
  }

  Span<Slot<NgramCount>> whole_;
  CountLayout layout_{};
  Span<PackedSlot> packed_;
  Span<NgramCount> large_;
};

}  // namespace shardtune
