// What the code that maps stored tables into memory relies on.
#pragma once

#include <type_traits>

#include "pipeline/native/flat_map.h"

// Tables are written and mapped as plain bytes, so a machine of the other byte order would misread them.
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "shardtune's binary files are little-endian");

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

// Reads a whole stored FlatMap. Each key must be found where it is, and some slot must be free. A run of free slots
// in which 38 keys were to be expected has a chance below 1e-16, and so is a stretch that was zeroed. A map that grew
// to its size is at least 30% full; one that was `presized` may be emptier.
template <class Value>
void check_slots(Span<Slot<Value>> slots, const char* table, bool presized = false) {
  check_size(slots, table);
  auto is_free = [](const Slot<Value>& slot) { return slot.key == 0; };
  require_sound(std::any_of(slots.begin(), slots.end(), is_free), table);
  const double load = presized ? 1 - 1.0 * std::count_if(slots.begin(), slots.end(), is_free) / slots.size() : 0.3;
  size_t free_in_a_row = 0;
  for (const Slot<Value>& slot : slots) {
    free_in_a_row = is_free(slot) ? free_in_a_row + 1 : 0;
    require_sound(free_in_a_row * load < 38 && (is_free(slot) || find_in(slots, slot.key) == &slot.value), table);
  }
}

}  // namespace shardtune
