// A decoder's feature functions, and which of them the search needs under the present weights.
#pragma once

#include "pipeline/translation/decoder/native/feature_function.h"

namespace shardtune {

// Feature functions by their kind.
struct Functions {
  std::vector<RuleFunction*> of_rules;
  std::vector<SpanFunction*> of_spans;
  std::vector<TargetFunction*> of_targets;

  void add(FeatureFunction* function);
};

class FeatureSet {
 public:
  // Returns the function that it made.
  const FeatureFunction& add(const FeatureSpec& spec);
  const Functions& all() const { return all_; }
  // Without the sparse functions whose features all weigh nothing. Between calls, `names` may only grow, unless
  // `forget_names` is called.
  Functions weighted(const NameTable& names, Span<double> weights);
  void forget_names();

 private:
  // What is known of a function's features among the names. Mostly, one look shows that it still has a weight.
  struct Survey {
    size_t names_seen = 0;
    std::vector<uint32_t> ids;  // of its features among those; the last one found with a weight comes first
  };
  struct Entry {
    std::unique_ptr<FeatureFunction> function;
    std::vector<std::string> families;  // none for dense features
    bool is_of_rules;
    Survey survey;
  };

  static bool may_have_weight(Entry& entry, const NameTable& names, Span<double> weights);

  std::vector<Entry> entries_;
  Functions all_;
};

}  // namespace shardtune
