// Hash tables from 64-bit keys to small records, in one array that can be saved and memory-mapped.
#pragma once

#include "shards/native/name_table.h"

namespace shardtune {

template <class Value>
struct Slot {
  uint64_t key;  // 0 marks a free slot, so it is never a key
  Value value;
};

// The slot that holds `key`, or the free one where it belongs. `size` is a power of two.
template <class Value>
inline size_t slot_for(const Slot<Value>* slots, size_t size, uint64_t key) {
  size_t at = scramble(key) & (size - 1);
  while (slots[at].key != key && slots[at].key != 0) at = (at + 1) & (size - 1);
  return at;
}

template <class Value>
inline const Value* find_in(Span<Slot<Value>> slots, uint64_t key) {
  const Slot<Value>& slot = slots[slot_for(slots.begin(), slots.size(), key)];
  return slot.key ? &slot.value : nullptr;
}

template <class Value>
inline void prefetch_in(Span<Slot<Value>> slots, uint64_t key) {
  if (!slots.empty()) __builtin_prefetch(slots.begin() + (scramble(key) & (slots.size() - 1)));
}

template <class Value>
class FlatMap {
 public:
  FlatMap() : slots_(16) {}
  size_t size() const { return size_; }
  Span<Slot<Value>> slots() const { return {slots_.data(), room_}; }
  const Value* find(uint64_t key) const { return find_in(slots(), key); }

  // The value of `key`, and whether it was just made, as zero. Valid until the next insertion.
  std::pair<Value&, bool> insert(uint64_t key) {
    if (10 * size_ >= 6 * room_) rehash(2 * room_);
    Slot<Value>& slot = slots_[slot_for(slots_.data(), room_, key)];
    bool fresh = !slot.key;
    slot.key = key;
    size_ += fresh;
    return {slot.value, fresh};
  }
  Value& operator[](uint64_t key) { return insert(key).first; }

  // Empties the map and sizes it for `expected` keys; by default, as many as it held.
  void clear() { clear(size_); }
  void clear(size_t expected) {
    size_t size = 16;
    while (6 * size <= 10 * expected) size *= 2;
    slots_.resize(room_ = size);
    std::memset(static_cast<void*>(slots_.data()), 0, size * sizeof(Slot<Value>));
    size_ = 0;
  }

 private:
  [[gnu::noinline]] void rehash(size_t size) {
    std::vector<Slot<Value>> old(room_ = size);
    old.swap(slots_);
    for (const Slot<Value>& slot : old)
      if (slot.key) slots_[slot_for(slots_.data(), size, slot.key)] = slot;
  }

  std::vector<Slot<Value>> slots_;
  size_t size_ = 0, room_ = 16;
};

// A key, never 0, for two numbers.
inline uint64_t pair_key(uint32_t first, uint32_t second) { return (uint64_t{first} + 1) << 32 | second; }

// A key for a sequence, from that of its start and one more element.
inline uint64_t chain_key(uint64_t key, uint64_t element) { return scramble(key * TextHash::kBase + element + 1); }

}  // namespace shardtune
