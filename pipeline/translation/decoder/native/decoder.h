// Source words and weights in, candidates out.
#pragma once

#include <deque>

#include "pipeline/translation/decoder/native/kbest.h"
#include "pipeline/translation/decoder/native/rule_source.h"
#include "pipeline/translation/decoder/native/search.h"
#include "pipeline/translation/decoder/native/speller.h"

namespace shardtune {

struct DecoderOptions {
  std::string goal, default_category;
  bool glue, inverting_glue, pass_through;
  uint32_t pass_through_lengths;  // the largest L of PassThrough_L; 0 for none
  size_t span_limit, pop_limit;   // a pop limit of 0 is none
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

  // All are added before any rules, as they decide whether those need their links.
  void add_feature_function(const FeatureSpec& spec);
  // Makes `token` a mask of the order with this number, which is below 16.
  void add_mask(Text token, int order, Mask::Role role);
  // An empty map, which lives as long as the decoder.
  ClassMap& add_class_map(ClassMap::Format format);

  // Sets `source`, and replaces the last sentence's rules by those of `rules`, if given. They and the language
  // models that counted their corpus then leave out the pair of this sentence and the reference `without`.
  void start_sentence(Text text, RuleSource* rules = nullptr, std::optional<Text> without = std::nullopt);
  // No candidates means no parse. Their new features are added to `names`. Call `forget_names` before giving
  // another table than last time.
  Candidates decode(NameTable& names, Span<double> weights, const ListOptions& list);
  void forget_names() { features_.forget_names(); }
  bool dropped_cycle() const { return chart_.dropped_cycle; }

  Interrupts interrupts;
  LanguageModels language_models{vocabulary};
  Grammar global_rules, extra_glue_rules;

 private:
  void add_glue_rules();
  void add_inverting_glue_rules();
  bool is_in_global_rules(Word word);
  void make_pass_through_rules();
  void add_pass_through_rule(const Source::Token& token);
  void add_given_translation(Word token);
  void add_rule_for_pair();
  const Grammar::Group* opening_rule();

  DecoderOptions options_;
  Word goal_;
  Grammar glue_rules_, inverting_glue_rules_, pass_through_rules_, goal_rule_;
  std::optional<bool> global_rules_use_goal_;
  std::vector<bool> in_global_rules_;  // by word, once it is needed
  std::deque<ClassMap> class_maps_;
  FeatureSet features_;
  Chart chart_{interrupts};
  Forest forest_;
  Search search_{vocabulary, language_models, forest_, interrupts};
  KBest kbest_{forest_, interrupts};
  Speller speller_{vocabulary, language_models, forest_, interrupts};
};

}  // namespace shardtune
