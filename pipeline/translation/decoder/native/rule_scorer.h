// Scores each rule once per sentence, and sorts the rules of a group, best first.
#pragma once

#include "pipeline/translation/decoder/native/forest.h"
#include "pipeline/translation/decoder/native/language_models.h"
#include "pipeline/translation/decoder/native/target_scorer.h"

namespace shardtune {

// Refuses a score so large that a sum of such scores could overflow.
inline double checked(double score) {
  if (!(std::abs(score) < 1e300)) throw std::overflow_error("a score is not finite");
  return score;
}

class RuleScorer {
 public:
  // A target is some words, and then a piece for each child. The language models have scored each run of words.
  struct Scored {
    double score;
    State words;
    uint32_t first_piece;
    uint32_t first_run;  // in `runs`, which has one more for it than it has pieces
  };
  struct Piece {
    uint32_t child;
    State words;  // that follow it
  };
  struct Range {
    uint32_t begin, end;
  };
  enum Markers { kNoMarker = 0, kStart = 1, kEnd = 2 };

  RuleScorer(LanguageModels& models, TargetScorer& targets, FeatureSink& sink, std::vector<Forest::Rule>& rules)
      : models_(models), targets_(targets), sink_(sink), rules_(rules) {}

  void start_sentence(Span<RuleFunction*> functions);
  // The rules of a group in `scored`, and at the same places in the `rules` of the sentence.
  Range score(RuleRef group, int markers, bool has_features);

  std::vector<Scored> scored;
  std::vector<Piece> pieces;
  Stack<Boundary> runs;  // the runs of words again, if features of target words have state

 private:
  Scored cut_into_pieces(RuleRef rule, int markers);
  double score_runs(RuleRef rule, int markers);

  LanguageModels& models_;
  TargetScorer& targets_;
  FeatureSink& sink_;
  std::vector<Forest::Rule>& rules_;
  Span<RuleFunction*> functions_;
  FlatMap<Range> groups_;
  std::vector<std::pair<Scored, int32_t>> unsorted_;
};

}  // namespace shardtune
