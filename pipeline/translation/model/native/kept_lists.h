// Lists of occurrences that were costly to find, kept for later sentences in bounded memory.
#pragma once

#include <unordered_map>

#include "pipeline/translation/model/native/index.h"

namespace shardtune {

class KeptLists {
 public:
  // Drops lists if there are too many. Those that `find` and `keep` return are valid until the next call of this.
  void start_sentence() {
    ++sentence_;
    if (bytes_ > kMaxBytes) drop_oldest();
  }

  const std::vector<Occurrence>* find(uint64_t key) {
    auto entry = entries_.find(key);
    if (entry == entries_.end()) return nullptr;
    entry->second.last_used = sentence_;
    return &entry->second.list;
  }

  // The key must be new.
  Span<Occurrence> keep(uint64_t key, std::vector<Occurrence> list) {
    const Entry& entry = entries_[key] = {std::move(list), sentence_};
    bytes_ += entry.bytes();
    return entry.list;
  }

 private:
  static constexpr size_t kMaxBytes = 64 << 20, kOverhead = 96;

  struct Entry {
    std::vector<Occurrence> list;
    uint64_t last_used;
    size_t bytes() const { return kOverhead + list.capacity() * sizeof(Occurrence); }
  };

  // Drops the lists that have gone unused the longest, down to seven eighths of the limit.
  void drop_oldest() {
    std::vector<std::pair<uint64_t, uint64_t>> by_age;
    for (const auto& [key, entry] : entries_) by_age.emplace_back(entry.last_used, key);
    std::sort(by_age.begin(), by_age.end());
    for (size_t i = 0; bytes_ > kMaxBytes / 8 * 7; ++i) {
      bytes_ -= entries_[by_age[i].second].bytes();
      entries_.erase(by_age[i].second);
    }
  }

  std::unordered_map<uint64_t, Entry> entries_;
  size_t bytes_ = 0;
  uint64_t sentence_ = 0;
};

}  // namespace shardtune
