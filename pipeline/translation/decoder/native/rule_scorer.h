// Scores each rule once per sentence, and sorts the rules of a group, best first.
#pragma once

#include "pipeline/translation/decoder/native/forest.h"
#include "pipeline/translation/decoder/native/language_models.h"

namespace shardtune {

class RuleScorer {
 public:
  // A target is some words, and then a piece for each child. The language models have scored each run of words.
  struct Scored {
    double score;
    State words;
    uint32_t first_piece;
  };
  struct Piece {
    uint32_t child;
    State words;  // that follow it
  };
  struct Range {
    uint32_t begin, end;
  };
  enum Markers { kNoMarker = 0, kStart = 1, kEnd = 2 };

  explicit RuleScorer(LanguageModels& models) : models_(models) {}

  void start_sentence(Span<FeatureFunction*> functions, FeatureSink& sink, std::vector<Forest::Rule>& rules);
  // The rules of a group in `scored`, and at the same places in the `rules` of the sentence.
  Range score(RuleRef group, int markers, bool has_features);

  std::vector<Scored> scored;
  std::vector<Piece> pieces;

 private:
  Scored cut_into_pieces(RuleRef rule, int markers);

  LanguageModels& models_;
  Span<FeatureFunction*> functions_;
  FeatureSink* sink_ = nullptr;
  std::vector<Forest::Rule>* rules_ = nullptr;
  FlatMap<Range> groups_;
  std::vector<std::pair<Scored, int32_t>> unsorted_;
};

}  // namespace shardtune
