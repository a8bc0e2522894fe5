// Scores pieces of a sentence, and what changes when two of them are joined.
//
// A fragment's state is all that its neighbours can see of it: its longest prefix and its longest suffix that
// the model holds (Heafield et al. 2011). Both are nodes of a small trie that is grown from the model as
// the sentence asks, so a state is one integer, and a join is mostly one look-up in a cache.
#pragma once

#include <memory>

#include "pipeline/lm/native/ngram_model.h"

namespace shardtune {

using State = uint64_t;  // suffix << 32 | prefix << 1 | whether the fragment goes on after that prefix
constexpr State kEmptyState = 0;

// A piece of a sentence: its log probability as far as it can be known, and its state.
struct Fragment {
  double score;
  State state;
};

// One for each language model of a decoder, as it holds the states of the current sentence.
class FragmentScorer {
 public:
  explicit FragmentScorer(std::shared_ptr<const NgramModel> model);
  const NgramModel& model() const { return *model_; }

  // Forgets all states. The model may change between this call and the next look-up.
  void reset();

  bool knows(LmWord word) { return word != kUnknown && unigram(word) != kNone; }
  Fragment word(LmWord word);
  Fragment sentence_start();
  Fragment sentence_end() { return word(model_->sentence_end()); }

  // The state of `left` followed by `right`, and what that adds to the sum of their scores.
  Fragment join(State left, State right) {
    uint64_t key = (left & kSuffixBits) | (right & ~kSuffixBits);
    Junction& junction = junctions_[key * TextHash::kBase >> (64 - kCacheBits)];
    if (junction.key != key) junction = compute(key);
    State suffix = right & 1 ? right : junction.joined.state, prefix = left & 1 ? left : junction.joined.state;
    return {junction.joined.score, (suffix & kSuffixBits) | (prefix & ~kSuffixBits)};
  }

 private:
  using NodeId = uint32_t;
  static constexpr NodeId kRoot = 0, kNone = UINT32_MAX;
  static constexpr uint64_t kSuffixBits = ~uint64_t{0} << 32;
  static constexpr int kCacheBits = 14;

  struct Node {
    uint64_t key;
    Ngram ngram;
    LmWord first;
    NodeId suffix, context;  // without its first, and without its last word
    int order;
  };
  struct Junction {
    uint64_t key;
    Fragment joined;  // the state holds as far as neither fragment goes on
  };

  static State state(NodeId prefix, bool goes_on, NodeId suffix) { return State{suffix} << 32 | prefix << 1 | goes_on; }
  template <class Action>
  NodeId extend(NodeId suffix, LmWord first, NodeId context, Action before_look_up);
  NodeId unigram(LmWord word);
  void prefetch(NodeId node, const NodeId* contexts, int count) const;
  Junction compute(uint64_t key);

  std::shared_ptr<const NgramModel> model_;
  std::vector<Node> nodes_;
  FlatMap<NodeId> extensions_;
  std::vector<Junction> junctions_;
};

template <class Scorer>
Fragment append(Scorer& scorer, Fragment left, Fragment right) {
  Fragment joined = scorer.join(left.state, right.state);
  return {left.score + right.score + joined.score, joined.state};
}

}  // namespace shardtune
