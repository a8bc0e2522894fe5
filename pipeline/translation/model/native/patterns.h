// Finds where the patterns of a sentence, runs of words with gaps between them, stand in the corpus (Lopez 2008),
// and draws a sample of those occurrences.
//
// A pattern occurs only where its prefix does, which is the pattern without its last word, and where its suffix
// does, which lacks the first. So its occurrences are found by looking for the missing word next to each occurrence
// of the rarer of the two. The sentence is searched from its end, so that a suffix is known when it is needed.
#pragma once

#include "pipeline/native/stack.h"
#include "pipeline/translation/model/native/coded_text.h"
#include "pipeline/translation/model/native/kept.h"
#include "pipeline/translation/model/native/left_out.h"
#include "pipeline/translation/model/native/survey.h"

namespace shardtune {

constexpr uint32_t kMaxSymbols = 5, kMaxGaps = 2;
constexpr size_t kMaxSamples = 300;

// A rule's source side without its outer nonterminals.
struct Pattern {
  static constexpr int32_t kGap = -1;

  int32_t symbols[kMaxSymbols];  // positions in the sentence, and gaps
  uint32_t size, gaps;
  bool room_before, room_after;  // in the sentence, for an outer nonterminal
  size_t samples = 0;            // at even spaces among the occurrences outside the pair that is left out
  // What they yield, if an earlier sentence has found that out. Otherwise these occurrences are yet to be surveyed.
  const Survey* survey = nullptr;
  Span<Occurrence> early = {}, late = {};
  uint64_t survey_key = 0;      // under which a lasting survey is kept; 0 if `early` are just this sentence's samples
  bool is_in_left_out = false;  // set only with `survey` or `survey_key`

  Span<int32_t> positions() const { return {symbols, size}; }
  // Whether a rule has room for the outer nonterminals of this form, and whether the sentence has too.
  bool may_have(Form form) const { return (form + 1u) / 2 <= std::min(kMaxSymbols - size, kMaxGaps - gaps); }
  bool has(Form form) const {
    return may_have(form) && (room_before || !(form & kGapBefore)) && (room_after || !(form & kGapAfter));
  }
  // A single word keeps its best rules, however rare they are.
  bool keeps_best(Form form) const { return size == 1 && form == kBare; }
};

// The extractor's search of the corpus. No result depends on what it keeps from one sentence to the next.
class PatternFinder {
 public:
  PatternFinder(const Index& index, const CompactStarts& starts, const LeftOut& left_out, Kept<Survey>& surveys)
      : index_(index), left_out_(left_out), surveys_(surveys), text_(index, starts) {}

  // The patterns that have samples, in the order in which they first stand in the sentence. `words` are the
  // corpus's ids, with kNull for an unknown word. The result is valid until the next call.
  const std::vector<Pattern>& find(Span<uint32_t> words);

 private:
  // What is known of one distinct pattern of the sentence.
  struct Node {
    Pattern pattern;
    uint64_t key, suffix_key;
    Span<Occurrence> occurrences = {};  // empty if the pattern has no samples, or is too long to be part of another
    Span<Occurrence> own = {};          // those of them that lie in the pair that is left out, if it has one copy
    size_t first_sample = 0;
    uint64_t order = UINT64_MAX;  // of its first place in the sentence
  };
  using NodeId = uint32_t;

  NodeId node_of_word(size_t position);
  std::pair<NodeId, bool> longer_node(NodeId prefix, size_t position, bool beyond_gap);
  void visit(NodeId id, size_t first, size_t last);
  bool find_without_prefix(Node& node, const Node& prefix);
  size_t count_own(const Node& prefix, Neighbour next) const;
  bool recall_survey(Node& node, size_t own);
  void find_from_prefix(Span<Occurrence> prefix, Span<NodeId> ids);
  void find_from_suffix(Span<Occurrence> suffix, Node& node);
  Neighbour last_word(const Pattern& pattern) const;
  Span<Occurrence> outside_copies(Span<Occurrence> list, uint64_t key);
  Span<Occurrence> keep(uint64_t key, std::vector<Occurrence> list);
  void take(Node& node, std::vector<Occurrence> list, size_t searched);
  void sample(Node& node, Span<Occurrence> list);
  Span<size_t> start_sample(Node& node, size_t total);

  const Index& index_;
  const LeftOut& left_out_;
  Kept<Survey>& surveys_;
  CodedText text_;
  Kept<std::vector<Occurrence>> kept_{64 << 20};
  std::vector<uint64_t> wanted_ = std::vector<uint64_t>(1 << 16);  // the keys of surveys that were lacking of late
  // Of the current sentence
  Span<uint32_t> words_;
  uint64_t root_key_ = 0;
  uint32_t visits_ = 0;
  std::vector<Node> nodes_;
  FlatMap<NodeId> node_ids_;
  std::vector<std::vector<Occurrence>> lists_;
  Stack<Occurrence> samples_;
  std::vector<Pattern> patterns_;
  // Scratch space
  Matches matches_[kMaxSpan];
  std::vector<Span<Occurrence>> stretches_, prefix_stretches_;
  size_t ranks_[kMaxSamples];
};

}  // namespace shardtune
