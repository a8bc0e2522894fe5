#pragma once

#include "pipeline/native/candidates.h"
#include "shards/native/binding.h"

namespace shardtune {

// In the order of the fields of pipeline.rows.Candidates.
inline py::tuple to_tuple(const Candidates& c) {
  return py::make_tuple(to_array(c.words), to_array(c.word_starts), to_array(c.ids), to_array(c.values),
                        to_array(c.row_starts));
}

void bind_learner(py::module_& module);
void bind_language_models(py::module_& module);
void bind_decoder(py::module_& module);
void bind_model(py::module_& module);
void bind_lists(py::module_& module);

}  // namespace shardtune
