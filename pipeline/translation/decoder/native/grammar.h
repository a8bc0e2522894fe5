// A synchronous grammar in flat arrays, with a trie over its source sides.
#pragma once

#include "pipeline/native/candidates.h"
#include "pipeline/native/flat_map.h"
#include "pipeline/native/stack.h"
#include "pipeline/translation/decoder/native/masks.h"

namespace shardtune {

// A word, or if negative a nonterminal: ~category on the source side, ~child on the target side.
using Symbol = int32_t;

inline bool is_nonterminal(Symbol symbol) { return symbol < 0; }

// The source words from `begin` up to, but without, `end`.
struct Extent {
  int32_t begin, end;
  int32_t size() const { return end - begin; }
};

struct Link {
  uint16_t source, target;
};

struct RuleFeature {
  int32_t name;  // in Grammar::feature_names
  double value;
};

class Grammar {
 public:
  static constexpr int32_t kRoot = 0, kNone = -1;
  static constexpr size_t kMaxArity = 64;

  // The rules that share a left-hand side, a source side and their crossings.
  struct Group {
    Word category;
    uint32_t source, length, arity;
    int32_t first_rule, last_rule;
    int32_t next;  // at the same node of the trie
    Crossings crossings;
  };

  Grammar() { clear(); }

  void clear() {
    feature_names.clear();
    trie_.clear();
    first_groups_.assign(1, kNone);
    groups_.clear(), unary_groups_.clear(), sources_.clear(), targets_.clear(), features_.clear(), links_.clear();
    rules_.assign(1, Rule{0, 0, 0, kNone});
  }

  int32_t add_group(Word category, Span<Symbol> source) { return add_group(category, source, source); }
  // The chart finds the group by `path`, and features see `source`.
  int32_t add_group(Word category, Span<Symbol> source, Span<Symbol> path, Crossings crossings = {}) {
    int32_t node = kRoot;
    for (Symbol symbol : path) {
      auto [child, fresh] = trie_.insert(pair_key(node, symbol));
      if (fresh) child = first_groups_.size(), first_groups_.push_back(kNone);
      node = child;
    }
    for (int32_t id = first_groups_[node]; id != kNone; id = groups_[id].next)
      if (groups_[id].category == category && groups_[id].crossings == crossings) return id;
    uint32_t arity = std::count_if(source.begin(), source.end(), is_nonterminal);
    uint32_t start = sources_.size(), length = source.size();
    if (length == 1 && arity == 1) unary_groups_.push_back(groups_.size());
    groups_.push_back({category, start, length, arity, kNone, kNone, first_groups_[node], crossings});
    sources_.insert(sources_.end(), source.begin(), source.end());
    return first_groups_[node] = groups_.size() - 1;
  }

  // A rule is added part by part, and then ended.
  void add_target(Symbol symbol) { targets_.push_back(symbol); }
  Span<Symbol> open_target() const {
    return Span<Symbol>(targets_.data(), targets_.size()).slice(rules_.back().target, targets_.size());
  }
  void add_link(Link link) { links_.push_back(link); }
  void add_feature(int32_t name, double value) {
    features_.push_back({name, value});
    features_.shrink(features_.size() - (value == 0));  // drops a zero, without a branch that would be mispredicted
  }
  // So many from `next`, none of which may be zero.
  template <class Next>
  void add_features(size_t count, Next next) {
    std::generate_n(features_.extend(count), count, next);
  }
  void drop_feature(int32_t name) {
    size_t kept = rules_.back().features;
    for (size_t i = kept; i < features_.size(); ++i)
      if (features_[i].name != name) features_[kept++] = features_[i];
    features_.shrink(kept);
  }
  void end_rule(int32_t group_id) {
    if (std::max({targets_.size(), features_.size(), links_.size()}) > INT32_MAX)
      throw BadInput("the grammar is past the limit of 2^31 words, features or links; filter it to the input");
    Group& group = groups_[group_id];
    int32_t rule = rules_.size() - 1;
    (group.last_rule == kNone ? group.first_rule : rules_[group.last_rule].next) = rule;
    group.last_rule = rule;
    rules_.push_back({uint32_t(targets_.size()), uint32_t(features_.size()), uint32_t(links_.size()), kNone});
  }

  int32_t child(int32_t node, Symbol symbol) const {
    const int32_t* found = trie_.find(pair_key(node, symbol));
    return found ? *found : kNone;
  }
  int32_t first_group(int32_t node) const { return first_groups_[node]; }
  const std::vector<Group>& groups() const { return groups_; }
  const std::vector<int32_t>& unary_groups() const { return unary_groups_; }
  size_t size() const { return rules_.size() - 1; }  // the last is the open one
  int32_t next_rule(int32_t rule) const { return rules_[rule].next; }

  Span<Symbol> source(const Group& group) const { return {sources_.data() + group.source, group.length}; }
  Span<Symbol> target(int32_t rule) const { return part(targets_, rule, &Rule::target); }
  Span<RuleFeature> features(int32_t rule) const { return part(features_, rule, &Rule::features); }
  Span<Link> links(int32_t rule) const { return part(links_, rule, &Rule::links); }

  bool mentions(Word category) const {
    return std::count(sources_.begin(), sources_.end(), ~category) ||
           std::any_of(groups_.begin(), groups_.end(), [&](const Group& g) { return g.category == category; });
  }

  NameTable feature_names;
  bool is_glue = false;  // covers any span that starts at word 0, where others cover any up to the limit

 private:
  struct Rule {
    uint32_t target, features, links;  // each part ends where that of the rule after it starts
    int32_t next;                      // in its group
  };
  template <class T>
  Span<T> part(const Stack<T>& all, int32_t rule, uint32_t Rule::* start) const {
    return Span<T>(all.data(), all.size()).slice(rules_[rule].*start, rules_[rule + 1].*start);
  }

  FlatMap<int32_t> trie_;
  std::vector<int32_t> first_groups_, unary_groups_;
  std::vector<Group> groups_;
  std::vector<Rule> rules_;
  std::vector<Symbol> sources_;
  Stack<Symbol> targets_;
  Stack<RuleFeature> features_;
  Stack<Link> links_;
};

// One rule, or with `id` left out its group.
struct RuleRef {
  const Grammar* grammar;
  int32_t group_id;
  int32_t id = Grammar::kNone;

  const Grammar::Group& group() const { return grammar->groups()[group_id]; }
  Span<Symbol> source() const { return grammar->source(group()); }
  Span<Symbol> target() const { return grammar->target(id); }
  Span<RuleFeature> features() const { return grammar->features(id); }
  Span<Link> links() const { return grammar->links(id); }  // between words only
  // Where the source side has this child's nonterminal.
  size_t place_of_child(int32_t child) const {
    const Span<Symbol> symbols = source();
    size_t place = 0;
    while (!is_nonterminal(symbols[place]) || child-- > 0) ++place;
    return place;
  }
};

}  // namespace shardtune
