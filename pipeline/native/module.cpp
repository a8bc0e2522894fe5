#include "pipeline/native/bindings.h"

using namespace shardtune;

PYBIND11_MODULE(_native, module) {
  py::module_::import("mixing._native");  // registers NameTable
  translate_bad_input();
  bind_metrics(module);
  bind_learner(module);
  bind_candidates(module);
  bind_language_models(module);
  bind_decoder(module);
  bind_model(module);
  bind_lists(module);
  bind_tagging(module);
}
