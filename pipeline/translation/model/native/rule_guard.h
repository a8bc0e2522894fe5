// Keeps from the decoder those rules of a corpus that would lose, add or misplace a mask. See masks.h.
#pragma once

#include "pipeline/translation/decoder/native/rule_source.h"

namespace shardtune {

class RuleGuard {
 public:
  explicit RuleGuard(const Workspace& workspace) : workspace_(workspace) {}

  void start_sentence() {
    uint16_t seen = repeated_ = 0;
    for (Word word : workspace_.source.words) {
      repeated_ |= seen & workspace_.mask_of(word).order;
      seen |= workspace_.mask_of(word).order;
    }
  }
  void start_rules(Span<Symbol> source) { find_masks(source, true, source_); }

  // What the rule with this target crosses, or nothing if it must not be used at all.
  std::optional<Crossings> judge(Span<Symbol> target) {
    find_masks(target, false, target_);
    if (source_.size() != target_.size()) return {};
    Crossings crossings{};
    for (size_t i = 0; i < source_.size(); ++i) {
      const Mask mask = source_[i].mask;
      const int crossed = source_[i].children_before ^ target_[i].children_before;
      if (source_[i].word != target_[i].word || mask.role == Mask::kWall) return {};
      if (crossed && mask.role != Mask::kPlain) return {};
      for (int child : {0, 1}) crossings[child] |= crossed >> child & 1 ? mask.order & repeated_ : 0;
    }
    const Symbol* first_child = std::find_if(target.begin(), target.end(), is_nonterminal);
    if (first_child != target.end() && *first_child != ~0) crossings[2] = repeated_;
    return crossings;
  }

 private:
  struct Found {
    Word word;
    Mask mask;
    int children_before;  // a bit for each
  };

  // By their order, and within one as they stand.
  void find_masks(Span<Symbol> side, bool is_source, std::vector<Found>& found) const {
    found.clear();
    int children = 0;
    for (Symbol symbol : side) {
      if (is_nonterminal(symbol)) {
        children |= is_source ? children + 1 : 1 << ~symbol;
      } else if (const Mask mask = workspace_.mask_of(symbol); mask.order) {
        auto is_later = [&](const Found& other) { return other.mask.order > mask.order; };
        found.insert(std::find_if(found.begin(), found.end(), is_later), {symbol, mask, children});
      }
    }
  }

  const Workspace& workspace_;
  uint16_t repeated_ = 0;  // the orders of which the sentence has several masks; no others can get out of order
  std::vector<Found> source_, target_;
};

}  // namespace shardtune
