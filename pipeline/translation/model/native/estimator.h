// Counts a language model from the target side, and writes it as ARPA.
#pragma once

#include <functional>

#include "pipeline/lm/native/count_model.h"
#include "pipeline/translation/model/native/numbered_bitext.h"

namespace shardtune {

class Estimator {
 public:
  Estimator(const Side& text, int order);
  void write_arpa(const std::function<void(Text)>& write) const;

  const FlatMap<uint64_t> words;
  CountModel model;

 private:
  std::vector<LmWord> sentence(size_t row) const;
  Ngram lookup(const LmWord* ngram, int order) const;

  const Side& text_;
  std::vector<LmWord> ids_;  // by the side's id
};

}  // namespace shardtune
