#pragma once

#include "pipeline/native/candidates.h"
#include "pipeline/native/stored.h"
#include "shards/native/binding.h"

namespace shardtune {

// In the order of the fields of pipeline.rows.Candidates.
inline py::tuple to_tuple(const Candidates& c) {
  return py::make_tuple(to_array(c.words), to_array(c.word_starts), to_array(c.ids), to_array(c.values),
                        to_array(c.row_starts));
}

// Records as an array of bytes that shares their memory, and keeps their `owner` alive.
template <class Record>
Array<uint8_t> raw_view(Span<Record> records, py::handle owner) {
  return Array<uint8_t>(records.size() * sizeof(Record), reinterpret_cast<const uint8_t*>(records.begin()), owner);
}

// The records of a table that was read from a file. The caller keeps `tables`, a dict of contiguous arrays, alive.
template <class Record>
Span<Record> stored_records(const py::dict& tables, const char* name) {
  static_assert(std::is_trivially_copyable_v<Record>, "a stored record must be plain bytes");
  require_sound(tables.contains(name), name);
  const auto raw = tables[name].cast<py::array>();
  const bool is_aligned = reinterpret_cast<uintptr_t>(raw.data()) % alignof(Record) == 0;
  require_sound(is_aligned && raw.nbytes() % sizeof(Record) == 0, name);
  return {static_cast<const Record*>(raw.data()), raw.nbytes() / sizeof(Record)};
}

void bind_metrics(py::module_& module);
void bind_learner(py::module_& module);
void bind_candidates(py::module_& module);
void bind_language_models(py::module_& module);
void bind_decoder(py::module_& module);
void bind_model(py::module_& module);
void bind_lists(py::module_& module);
void bind_tagging(py::module_& module);

}  // namespace shardtune
