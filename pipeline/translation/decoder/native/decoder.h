// Source words and weights in, candidates out.
#pragma once

#include "pipeline/translation/decoder/native/search.h"
#include "pipeline/translation/decoder/native/source.h"

namespace shardtune {

struct DecoderOptions {
  std::string goal, default_category;
  bool glue, pass_through;
  uint32_t pass_through_lengths;  // the largest L of PassThrough_L; 0 for none
  size_t span_limit, pop_limit;   // a pop limit of 0 is none
  std::vector<std::string> feature_functions;
};

struct ListOptions {
  size_t k;
  bool unique;
  std::optional<uint64_t> sample_seed;
};

class Decoder {
 public:
  explicit Decoder(const DecoderOptions& options);
  Decoder(const Decoder&) = delete;

  // Sets `source`, and drops the last sentence's rules.
  void start_sentence(Text text);
  // No candidates means no parse. Their new features are added to `names`.
  Candidates decode(NameTable& names, Span<double> weights, const ListOptions& list);
  bool dropped_cycle() const { return chart_.dropped_cycle; }
  Word default_category() const { return default_category_; }

  Vocabulary vocabulary;
  LanguageModels language_models{vocabulary};
  Grammar global_rules, extra_glue_rules, sentence_rules;
  Source source;
  bool needs_links;

 private:
  void add_glue_rules();
  void make_pass_through_rules();
  const Grammar::Group* opening_rule();
  Candidates spell_out(const std::vector<Derivation>& derivations, NameTable& names);

  DecoderOptions options_;
  Word goal_, default_category_;
  Grammar glue_rules_, pass_through_rules_, goal_rule_;
  std::optional<bool> global_rules_use_goal_;
  std::vector<std::unique_ptr<FeatureFunction>> owned_functions_;
  std::vector<FeatureFunction*> functions_;
  Chart chart_;
  Forest forest_;
  RuleScorer rule_scorer_{language_models};
  Search search_{language_models, rule_scorer_, forest_};
  RowBuilder row_;
};

}  // namespace shardtune
