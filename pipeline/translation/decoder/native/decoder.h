// Source words and weights in, candidates out.
#pragma once

#include "pipeline/translation/decoder/native/rule_source.h"
#include "pipeline/translation/decoder/native/search.h"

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

class Decoder : public Workspace {
 public:
  explicit Decoder(const DecoderOptions& options);
  Decoder(const Decoder&) = delete;

  // Sets `source`, and replaces the last sentence's rules by those of `rules`, if given. They and the language
  // models that counted their corpus then leave out the pair of this sentence and the reference `without`.
  void start_sentence(Text text, RuleSource* rules = nullptr, std::optional<Text> without = std::nullopt);
  // No candidates means no parse. Their new features are added to `names`.
  Candidates decode(NameTable& names, Span<double> weights, const ListOptions& list);
  bool dropped_cycle() const { return chart_.dropped_cycle; }

  LanguageModels language_models{vocabulary};
  Grammar global_rules, extra_glue_rules;

 private:
  void add_glue_rules();
  void make_pass_through_rules();
  const Grammar::Group* opening_rule();
  Candidates spell_out(const std::vector<Derivation>& derivations, NameTable& names);

  DecoderOptions options_;
  Word goal_;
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
