// Counts a language model from the target side, and writes it as ARPA.
#pragma once

#include <functional>

#include "pipeline/lm/native/count_model.h"
#include "pipeline/lm/native/ngram_counter.h"
#include "pipeline/translation/model/native/numbered_bitext.h"

namespace shardtune {

// Owns the tables of a new count model until `prepare` has saved them. The text must outlive it.
class Estimator {
 public:
  Estimator(const Side& text, int order);
  Estimator(const Estimator&) = delete;

  const FlatMap<uint64_t>& words() const { return words_; }
  const CountTables& tables() const { return tables_; }
  const CountModel& model() const { return model_; }
  void write_arpa(const std::function<void(Text)>& write) const;

 private:
  Ngram lookup(const LmWord* ngram, int order) const;

  const Side& text_;
  const FlatMap<uint64_t> words_;  // from `word_key` to id
  const CountTables tables_;
  const CountModel model_;
};

}  // namespace shardtune
