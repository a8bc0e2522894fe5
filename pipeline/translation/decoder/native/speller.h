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
  Candidates spell_out(const std::vector<Derivation>& derivations, const Functions& functions, PaddedSource source,
                       NameTable& names);

 private:
  struct Range {
    uint32_t begin, end;  // in the sink's list
  };
  // Where a word of a translation comes from.
  struct Origin {
    uint32_t rule, place;
  };

  const uint32_t* add_subtree(const uint32_t* step, Extent span, Candidates& out);
  void add_features_of_edge(uint32_t id, Extent span, Candidates& out);
  void add_features_of_translation(Candidates& out);
  template <class List>
  void add_once_listed(FlatMap<Range>& lists, uint32_t id, Candidates& out, List list);
  void add_range(size_t begin, size_t end, Candidates& out);

  LanguageModels& models_;
  const Forest& forest_;
  Interrupts& interrupts_;
  const Functions* functions_ = nullptr;
  FeatureSink sink_;
  SpanScorer spans_{sink_};
  TargetScorer targets_{sink_};
  RowBuilder row_;
  FlatMap<Range> features_of_rule_, features_of_edge_;
  std::vector<Origin> origins_;  // of the words of the candidate at hand
  std::vector<Extent> gaps_;
};

}  // namespace shardtune
