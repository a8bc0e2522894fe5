#pragma once

#include <cstddef>
#include <vector>

namespace shardtune {

// A vector for the innermost loops: it grows by several records with one check, and leaves them to be filled in.
template <class T>
class Stack {
 public:
  size_t size() const { return size_; }
  void clear() { size_ = 0; }
  void shrink(size_t size) { size_ = size; }
  T& operator[](size_t i) { return items_[i]; }
  const T& operator[](size_t i) const { return items_[i]; }
  const T* data() const { return items_.data(); }

  // The first of the new records. Earlier pointers are void after this.
  T* extend(size_t count) {
    size_ += count;
    if (size_ >= room_) grow();
    return items_.data() + (size_ - count);
  }
  void push_back(T item) { *extend(1) = item; }

 private:
  [[gnu::noinline]] void grow() { items_.resize(room_ = size_ + size_ / 2 + 16); }

  std::vector<T> items_;
  size_t size_ = 0, room_ = 0;
};

}  // namespace shardtune
