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

// The records of a table that was read from a file, which must have it. The caller keeps `tables` alive.
template <class Record>
Span<Record> stored_records(const py::dict& tables, const char* name) {
  require_sound(tables.contains(name), name);
  const Span<Record> found = records<Record>(tables, name);
  const bool is_whole = tables[name].cast<py::array>().nbytes() % sizeof(Record) == 0;
  require_sound(is_whole && reinterpret_cast<uintptr_t>(found.begin()) % alignof(Record) == 0, name);
  return found;
}

void bind_metrics(py::module_& module);
void bind_learner(py::module_& module);
void bind_candidates(py::module_& module);
void bind_language_models(py::module_& module);
void bind_decoder(py::module_& module);
void bind_model(py::module_& module);
void bind_lists(py::module_& module);

}  // namespace shardtune
