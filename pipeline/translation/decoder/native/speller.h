// Turns the derivations that the search found into candidates: their words, and all their features by name.
#pragma once

#include "pipeline/translation/decoder/native/feature_set.h"
#include "pipeline/translation/decoder/native/forest.h"
#include "pipeline/translation/decoder/native/language_models.h"
#include "pipeline/translation/decoder/native/span_scorer.h"
#include "pipeline/translation/decoder/native/target_scorer.h"

namespace shardtune {

class Speller {
 public:
  Speller(const Vocabulary& vocabulary, LanguageModels& models, const Forest& forest, Interrupts& interrupts)
      : models_(models), forest_(forest), interrupts_(interrupts), sink_(vocabulary) {}

  // New features are added to `names`.
  Candidates spell_out(const Derivations& derivations, const Functions& functions, PaddedSource source,
                       NameTable& names);

 private:
  struct Range {
    size_t begin, end;  // in the sink's `bundles`
  };
  // Where a word of a translation comes from.
  struct Origin {
    uint32_t rule, place;
  };
  // A feature of a bundle, with a number for its name that is small, so that rows are summed within the cache.
  struct Entry {
    int32_t id;
    uint32_t column;
    double value;
  };

  const uint32_t* add_subtree(const uint32_t* step, Extent span, std::vector<Word>& words);
  void add_bundles_of_edge(uint32_t id, Extent span);
  void add_bundles_of_translation(size_t number, Span<Word> words);
  void sum_into_rows(Candidates& out);

  LanguageModels& models_;
  const Forest& forest_;
  Interrupts& interrupts_;
  const Functions* functions_ = nullptr;
  FeatureSink sink_;
  SpanScorer spans_{sink_};
  TargetScorer targets_{sink_};
  FlatMap<Range> bundles_of_edge_;
  std::vector<size_t> bundle_ends_;  // of each candidate, in the sink's `bundles`
  std::vector<Origin> origins_;      // of the words of the candidate at hand
  std::vector<Extent> gaps_;
  FlatMap<uint32_t> column_of_id_;
  std::vector<Entry> entries_;
  std::vector<int64_t> places_;  // where in the matrix each column was last written
};

}  // namespace shardtune
