// What the code that maps stored tables into memory relies on.
#pragma once

#include <type_traits>

#include "pipeline/native/flat_map.h"

namespace shardtune {

// Whether a record can be stored as its bytes, and has the size that existing files gave it.
template <class Record>
constexpr bool is_stored_in(size_t bytes) {
  return std::is_trivially_copyable_v<Record> && std::is_standard_layout_v<Record> && sizeof(Record) == bytes;
}

// Refuses stored tables unless they are `sound`. The caller in Python adds the file's name.
inline void require_sound(bool sound, const char* table) {
  if (!sound) throw BadInput(std::string("its table '") + table + "' is damaged; copy or prepare it again");
}

// What `find_in` needs to stay within the table. It costs nothing to check.
template <class Value>
void check_size(Span<Slot<Value>> slots, const char* table) {
  require_sound(!slots.empty() && (slots.size() & (slots.size() - 1)) == 0, table);
}

}  // namespace shardtune
