#pragma once

#include <cstddef>
#include <vector>

namespace shardtune {

// A read-only view of an array that lives elsewhere, often in a memory-mapped file.
template <class T>
class Span {
 public:
  Span() = default;
  Span(const T* data, size_t size) : data_(data), size_(size) {}
  Span(const std::vector<T>& items) : Span(items.data(), items.size()) {}

  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T& operator[](size_t i) const { return data_[i]; }
  Span slice(size_t from, size_t to) const { return {data_ + from, to - from}; }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace shardtune
