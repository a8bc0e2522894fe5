#include "pipeline/lm/native/fragment_scorer.h"

namespace shardtune {

FragmentScorer::FragmentScorer(std::shared_ptr<const NgramModel> model) : model_(std::move(model)) { reset(); }

void FragmentScorer::reset() {
  nodes_.assign(1, Node{0, model_->empty(), kUnknown, kRoot, kRoot, 0});
  extensions_.clear(std::max<size_t>(extensions_.size(), 1 << 12));
  junctions_.assign(1 << kCacheBits, Junction{0, {0, kEmptyState}});  // true of two empty fragments
}

// The node of `suffix` with one more word before it, or kNone if the model lacks that n-gram.
template <class Action>
FragmentScorer::NodeId FragmentScorer::extend(NodeId suffix, LmWord first, NodeId context, Action before_look_up) {
  auto [id, fresh] = extensions_.insert(pair_key(suffix, first));
  if (!fresh) return id;
  before_look_up();
  const Node& shorter = nodes_[suffix];
  Node node{suffix == kRoot ? first : extend_key(shorter.key, first), {}, first, suffix, context, shorter.order + 1};
  id = kNone;
  if (model_->find(node.key, node.order, shorter.ngram, nodes_[context].ngram, node.ngram)) {
    id = nodes_.size();
    nodes_.push_back(node);
  }
  return id;
}

FragmentScorer::NodeId FragmentScorer::unigram(LmWord word) {
  return extend(kRoot, word, kRoot, [] {});
}

// Prefetches the n-grams that `node` makes with the first words of these contexts, put before it one by one.
void FragmentScorer::prefetch(NodeId node, const NodeId* contexts, int count) const {
  uint64_t key = nodes_[node].key;
  for (int j = 0; j < std::min(count, model_->order() - nodes_[node].order); ++j) {
    key = extend_key(key, nodes_[contexts[j]].first);
    model_->prefetch(key);
  }
}

Fragment FragmentScorer::word(LmWord word) {
  NodeId node = unigram(knows(word) ? word : kUnknown);
  NodeId visible = model_->order() > 1 ? node : kRoot;
  return {nodes_[node].ngram.logp, state(visible, model_->order() <= 2, visible)};
}

Fragment FragmentScorer::sentence_start() {
  return {0, (word(model_->sentence_start()).state & kSuffixBits) | state(kRoot, true, kRoot)};
}

// Each word of the right prefix was scored without the left fragment. Scores it again, with as much of the
// left suffix as the model holds before it.
FragmentScorer::Junction FragmentScorer::compute(uint64_t key) {
  const NodeId left = key >> 32, right = (key & ~kSuffixBits) >> 1;
  const int longest = model_->order() - 1, left_words = nodes_[left].order, right_words = nodes_[right].order;
  NodeId contexts[kMaxOrder], prefixes[kMaxOrder];  // contexts[j] reaches j + 1 words into the left fragment
  for (NodeId node = left; node != kRoot; node = nodes_[node].suffix) contexts[nodes_[node].order - 1] = node;
  for (NodeId node = right; node != kRoot; node = nodes_[node].context) prefixes[nodes_[node].order - 1] = node;

  double gain = 0;
  NodeId prefix = left, suffix = left;
  int reach = left_words, i = 0;
  for (; i < right_words && reach > 0; ++i) {
    NodeId node = prefixes[i];
    int found = 0;
    // A look-up in the model waits for memory, so the longer n-grams that may follow it are fetched meanwhile.
    bool has_prefetched = false;
    auto prefetch_longer = [&] {
      if (!has_prefetched) prefetch(node, contexts + found, reach - found);
      has_prefetched = true;
    };
    while (found < reach) {
      const NodeId longer = extend(node, nodes_[contexts[found]].first, contexts[found], prefetch_longer);
      if (longer == kNone) break;
      node = longer;
      contexts[found++] = longer;  // the context of the next word
    }
    gain += double{nodes_[node].ngram.logp} - nodes_[prefixes[i]].ngram.logp;
    for (int j = found; j < reach; ++j) gain += nodes_[contexts[j]].ngram.backoff;
    bool fits = nodes_[node].order <= longest;
    if (found == left_words && fits) prefix = node;
    suffix = fits ? node : nodes_[node].suffix;
    reach = fits ? found : found - 1;
  }
  if (i < right_words) suffix = right;
  if (left == kRoot) prefix = right;
  // The word after the prefix backed off from it, and so from each longer context too.
  if (key & 1)
    for (int j = 0; j < reach; ++j) gain += nodes_[contexts[j]].ngram.backoff;
  bool goes_on = (key & 1) || nodes_[prefix].order < left_words + right_words ||
                 (prefix != kRoot && nodes_[prefix].order == longest);
  return {key, {gain, state(prefix, goes_on, suffix)}};
}

}  // namespace shardtune
