#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace shardtune {

// A heap of numbers by score, the lower number first among equals. Both share one integer, so that finding the
// larger child takes no branch. The top stays vacant after a pop, as the next push mostly belongs near it.
class ScoreQueue {
 public:
  bool empty() const { return size_ == is_vacant_; }
  void clear() { size_ = 0, is_vacant_ = false; }

  void push(double score, uint32_t number) {
    float rounded = score + 0.0;  // infinite beyond its range, which keeps the order
    uint32_t bits;
    std::memcpy(&bits, &rounded, sizeof bits);
    bits ^= bits >> 31 ? UINT32_MAX : 1u << 31;
    const uint64_t entry = uint64_t{bits} << 32 | ~number;
    if (is_vacant_) return sink(entry);
    if (++size_ + 1 >= entries_.size()) grow();
    lift(size_, entry);
  }

  uint32_t pop() {
    if (is_vacant_) sink(entries_[size_--]);
    is_vacant_ = true;
    return ~static_cast<uint32_t>(entries_[1]);
  }

 private:
  [[gnu::noinline]] void grow() { entries_.resize(2 * size_ + 2); }
  void lift(size_t hole, uint64_t entry) {
    uint64_t* entries = entries_.data();
    for (; entries[hole / 2] < entry; hole /= 2) entries[hole] = entries[hole / 2];
    entries[hole] = entry;
  }
  void sink(uint64_t entry) {
    uint64_t* entries = entries_.data();
    size_t hole = 1, size = size_;
    entries[size + 1] = 0;  // so that an only child has a sibling that never wins
    for (size_t child; (child = 2 * hole) <= size; hole = child) {
      uint64_t left = entries[child], right = entries[child + 1], larger = std::max(left, right);
      if (larger < entry) break;
      child += right > left;
      entries[hole] = larger;
    }
    entries[hole] = entry;
    is_vacant_ = false;
  }

  std::vector<uint64_t> entries_{UINT64_MAX};  // from 1; entry 0 stops every lift
  uint32_t size_ = 0;
  bool is_vacant_ = false;
};

}  // namespace shardtune
