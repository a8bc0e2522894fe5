// Strings numbered in the order of their first appearance.
#pragma once

#include <algorithm>
#include <numeric>
#include <tuple>

#include "shards/native/span.h"
#include "shards/native/text.h"

namespace shardtune {

// A polynomial hash. The hash of a concatenation is the sum, by `+`, of the hashes of its parts. So the decoder can
// look up a feature, or compare two translations, without spelling them out.
struct TextHash {
  static constexpr uint64_t kBase = 0x9e3779b97f4a7c15;
  uint64_t value = 0;
  uint64_t shift = 1;  // kBase to the power of the length

  static constexpr TextHash of_symbol(uint64_t symbol) { return {symbol + 1, kBase}; }
  static constexpr TextHash of(Text text) {
    TextHash hash;
    size_t i = 0;
    auto at = [&](size_t j) { return of_symbol(static_cast<unsigned char>(text[j])); };
    // Four bytes at a time, as their multiplications need not wait for each other.
    for (; i + 4 <= text.size(); i += 4) hash = hash + ((at(i) + at(i + 1)) + (at(i + 2) + at(i + 3)));
    for (; i < text.size(); ++i) hash = hash + at(i);
    return hash;
  }
  constexpr TextHash operator+(TextHash next) const { return {value * next.shift + next.value, shift * next.shift}; }
};

// Spreads a key's bits, so that any of them can choose a slot.
inline uint64_t scramble(uint64_t key) {
  key = (key ^ key >> 32) * 0xd6e8feb86659fd93;
  return key ^ key >> 32;
}

// Gives each distinct string an id, from 0 on. It holds feature names and words, for C++ and Python alike.
// The strings lie in one buffer and the slots in one array. That takes an eighth of the time of a std::unordered_map,
// for three million look-ups of a million names.
class NameTable {
 public:
  static constexpr int32_t kAbsent = -1;

  NameTable() { clear(); }
  void clear() {
    text_.clear();
    starts_.assign(1, 0);
    hashes_.clear();
    slots_.assign(64, Slot());
  }
  size_t size() const { return hashes_.size(); }
  Text operator[](size_t id) const { return {text_.data() + starts_[id], starts_[id + 1] - starts_[id] - 1}; }
  uint64_t hash(size_t id) const { return hashes_[id]; }
  // Every name in order, each followed by NUL: the form in which names cross to Python.
  Text packed() const { return text_; }

  int32_t find(Text name) const { return slots_[slot_of(name, TextHash::of(name).value)].id; }

  // Finds a name by its 64-bit hash alone.
  int32_t find_hash(uint64_t hash) const {
    return slots_[probe(hash, [&](int32_t id) { return hashes_[id] == hash; })].id;
  }

  // Starts to fetch the slot that a later look-up of this hash will need.
  void prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[first_slot(hash)]); }

  // The id of `name`, which is a new one if the name is.
  int32_t add(Text name) { return add(name, TextHash::of(name).value); }

  int32_t add(Text name, uint64_t hash) {
    Slot& slot = slots_[slot_of(name, hash)];
    if (slot.id != kAbsent) return slot.id;
    int32_t id = size();
    slot = {tag(hash), id};
    text_.append(name).push_back('\0');
    starts_.push_back(text_.size());
    hashes_.push_back(hash);
    if (2 * size() > slots_.size()) grow();
    return id;
  }

  // The ids of `names`, each of which is followed by NUL. In a large table a look-up misses the cache three times: at
  // the slot, at the name's start and at its text. So each of these is prefetched for a whole batch before the next.
  std::vector<int32_t> add_packed(Text names) {
    constexpr size_t kBatch = 32;
    std::vector<int32_t> ids;
    for (size_t count = kBatch; count == kBatch;) {
      Text batch[kBatch];
      uint64_t hashes[kBatch];
      size_t likely[kBatch];  // the id in the first slot with the right tag
      count = 0;
      for (size_t end; count < kBatch && (end = names.find('\0')) != Text::npos; names.remove_prefix(end + 1)) {
        batch[count] = names.substr(0, end);
        hashes[count] = TextHash::of(batch[count]).value;
        __builtin_prefetch(&slots_[first_slot(hashes[count])]);
        ++count;
      }
      for (size_t i = 0; i < count; ++i) {
        likely[i] = std::max(0, slots_[probe(hashes[i], [](int32_t) { return true; })].id);
        __builtin_prefetch(&starts_[likely[i]]);
      }
      for (size_t i = 0; i < count; ++i) {
        size_t start = starts_[likely[i]];
        __builtin_prefetch(text_.data() + start);
        __builtin_prefetch(text_.data() + std::min(start + 31, text_.size()));  // a comparison reads 32 bytes at once
      }
      for (size_t i = 0; i < count; ++i) ids.push_back(add(batch[i], hashes[i]));
    }
    return ids;
  }

  // The names of `ids`, each followed by NUL.
  std::string pack(Span<int32_t> ids) const {
    std::string names;
    for (int32_t id : ids) names.append((*this)[checked(id)]).push_back('\0');
    return names;
  }

  // `ids` in the byte order of their names.
  std::vector<int32_t> sorted(Span<int32_t> ids) const {
    std::vector<std::pair<Text, int32_t>> named;
    named.reserve(ids.size());
    for (int32_t id : ids) named.emplace_back((*this)[checked(id)], id);
    // A merge sort, as most of the names usually come from a sorted file.
    std::stable_sort(named.begin(), named.end(), [](auto& a, auto& b) { return a.first < b.first; });
    std::vector<int32_t> order;
    order.reserve(ids.size());
    for (auto& entry : named) order.push_back(entry.second);
    return order;
  }

 private:
  // The tag holds other bits of the hash than those that choose the slot, so most mismatches need no look at the name.
  struct Slot {
    uint32_t tag = 0;
    int32_t id = kAbsent;
  };
  static uint32_t tag(uint64_t hash) { return scramble(hash) >> 32; }

  size_t checked(int32_t id) const {
    if (static_cast<size_t>(id) >= size()) throw std::out_of_range("no name has this id");
    return id;
  }
  size_t first_slot(uint64_t hash) const { return scramble(hash) & (slots_.size() - 1); }
  // The first slot for `hash` that is free, or whose tag is right and whose id `matches`.
  template <class Matches>
  size_t probe(uint64_t hash, Matches matches) const {
    size_t mask = slots_.size() - 1;
    size_t at = first_slot(hash);
    while (slots_[at].id != kAbsent && !(slots_[at].tag == tag(hash) && matches(slots_[at].id))) at = (at + 1) & mask;
    return at;
  }
  size_t slot_of(Text name, uint64_t hash) const {
    return probe(hash, [&](int32_t id) { return (*this)[id] == name; });
  }
  void grow() {
    slots_.assign(2 * slots_.size(), Slot());
    for (size_t id = 0; id < size(); ++id) {
      __builtin_prefetch(&slots_[first_slot(hashes_[std::min(id + 16, size() - 1)])]);
      size_t free_slot = probe(hashes_[id], [](int32_t) { return false; });
      slots_[free_slot] = {tag(hashes_[id]), static_cast<int32_t>(id)};
    }
  }

  std::string text_;              // every name, followed by NUL
  std::vector<size_t> starts_;    // by id, and then the end of the text
  std::vector<uint64_t> hashes_;  // by id
  std::vector<Slot> slots_;       // a power of two, at most half of them used
};

}  // namespace shardtune
