// Which weights a tagger has. A feature is an attribute with a target: a state, or for an edge a pair of states.
#pragma once

#include "pipeline/tagging/native/records.h"

namespace shardtune::tagging {

// The attribute that every edge has.
constexpr int32_t kTransitions = 0;

// Each attribute has a row of features, in the order of their targets. The target of a pair is
// `states * (previous + 1) + state`. A row that has every state is whole, and takes vector instructions.
struct Features {
  int32_t states;
  Span<int32_t> starts;   // of each row, and then the number of features
  Span<int32_t> targets;  // of each feature
  Span<float> units;      // what each attribute's values are divided by; empty if all are 1

  int32_t attributes() const { return starts.size() - 1; }
  // Throws unless the tables fit together.
  void check() const;
};

// Finds the features that the gold states of a corpus have.
class Census {
 public:
  Census(int32_t states, bool has_transitions);
  void count(Span<int32_t> records, int32_t attributes);
  void add(int32_t attribute, int32_t target);

  // The rows of the features that were found. Those of the most frequent attributes are made whole, for as long as
  // that adds no more than `growth` times as many features, or `least`.
  void make_rows(double growth, size_t least, std::vector<int32_t>& starts, std::vector<int32_t>& targets) const;

  std::vector<float> largest_values;  // by attribute; empty if all values are 1

 private:
  struct Seen {
    uint64_t low_targets = 0;  // a bit for each of the first 64, which spares most corpora the hash table
    int64_t occurrences = 0;   // with tokens
  };
  int32_t states_;
  std::vector<Seen> seen_;
  FlatMap<bool> high_targets_;
};

// The names of these features, each followed by NUL: the attribute, an arrow, and the target's name.
std::string feature_names(const Features& features, Text attributes, const std::vector<std::string>& state_names,
                          Span<int32_t> ids);

// The reverse. Adds each name's attribute and target to the tables, and gives their numbers there.
void split_feature_names(Text names, NameTable& attributes, NameTable& targets, std::vector<int32_t>& attribute_ids,
                         std::vector<int32_t>& target_ids);

}  // namespace shardtune::tagging
