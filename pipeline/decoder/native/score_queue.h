#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace shardtune {

// A heap of numbers by score, the lower number first among equals. Both share one integer, so that
// finding the larger child takes no branch.
class ScoreQueue {
 public:
  bool empty() const { return size_ == 0; }
  void clear() { size_ = 0; }

  void push(double score, uint32_t number) {
    float rounded = score + 0.0;
    uint32_t bits;
    std::memcpy(&bits, &rounded, sizeof bits);
    bits ^= bits >> 31 ? UINT32_MAX : 1u << 31;
    if (++size_ == entries_.size()) grow();
    lift(size_, uint64_t{bits} << 32 | ~number);
  }

  uint32_t pop() {
    uint64_t *entries = entries_.data(), top = entries[1], last = entries[size_];
    size_t hole = 1, size = --size_;
    entries[size + 1] = 0;  // so that an only child has a sibling that never wins
    for (size_t child; (child = 2 * hole) <= size; hole = child) {
      child += entries[child + 1] > entries[child];
      entries[hole] = entries[child];
    }
    lift(hole, last);
    return ~static_cast<uint32_t>(top);
  }

 private:
  [[gnu::noinline]] void grow() { entries_.resize(2 * size_); }
  void lift(size_t hole, uint64_t entry) {
    uint64_t* entries = entries_.data();
    for (; entries[hole / 2] < entry; hole /= 2) entries[hole] = entries[hole / 2];
    entries[hole] = entry;
  }

  std::vector<uint64_t> entries_{UINT64_MAX, 0};  // from 1; entry 0 stops every lift
  size_t size_ = 0;
};

}  // namespace shardtune
