// What was costly to find for one sentence, kept for later ones in bounded memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace shardtune {

template <class Value>
class Kept {
 public:
  explicit Kept(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Drops values if there are too many. Those that `find` and `keep` return are valid until the next call of this.
  void start_sentence() {
    ++sentence_;
    if (bytes_ > max_bytes_) drop_oldest();
  }

  const Value* find(uint64_t key) {
    auto entry = entries_.find(key);
    if (entry == entries_.end()) return nullptr;
    entry->second.last_used = sentence_;
    return &entry->second.value;
  }

  // The key must be new. `bytes` is the memory that the value has allocated.
  const Value& keep(uint64_t key, Value value, size_t bytes) {
    const Entry& entry = entries_[key] = {std::move(value), bytes + sizeof(Entry) + kOverhead, sentence_};
    bytes_ += entry.bytes;
    return entry.value;
  }

 private:
  static constexpr size_t kOverhead = 64;  // of the map and the allocator

  struct Entry {
    Value value;
    size_t bytes;
    uint64_t last_used;
  };

  // Drops the values that have gone unused the longest, down to seven eighths of the limit.
  void drop_oldest() {
    std::vector<std::pair<uint64_t, uint64_t>> by_age;
    for (const auto& [key, entry] : entries_) by_age.emplace_back(entry.last_used, key);
    std::sort(by_age.begin(), by_age.end());
    for (size_t i = 0; bytes_ > max_bytes_ / 8 * 7; ++i) {
      bytes_ -= entries_[by_age[i].second].bytes;
      entries_.erase(by_age[i].second);
    }
  }

  const size_t max_bytes_;
  std::unordered_map<uint64_t, Entry> entries_;
  size_t bytes_ = 0;
  uint64_t sentence_ = 0;
};

}  // namespace shardtune
