// Hierarchical rules for one sentence, extracted on demand from the index.
#pragma once

#include <optional>

#include "pipeline/translation/decoder/native/rule_source.h"
#include "pipeline/translation/model/native/lexicon.h"
#include "pipeline/translation/model/native/names_and_numbers.h"
#include "pipeline/translation/model/native/rule_counter.h"
#include "pipeline/translation/model/native/rule_guard.h"
#include "pipeline/translation/model/native/surveyor.h"
#include "pipeline/translation/model/native/word_splitter.h"

namespace shardtune {

// The keys of cdec.ini with these names.
struct ExtractorOptions {
  bool split_unknown_words, pass_through_common_words, extra_rule_features;
  double min_rule_share;
  bool keep_names_and_numbers = false;
};

// The decoder's source of rules for a prepared translation model. It finds the sentence's patterns in the corpus,
// counts the rules that samples of them yield, and gives each rule its features.
class Extractor : public RuleSource {
 public:
  Extractor(const Index& index, Workspace& workspace, ExtractorOptions options);
  Extractor(const Extractor&) = delete;

  size_t extract(std::optional<Text> reference) override;

 private:
  std::vector<uint32_t> source_ids() const;
  void leave_out(std::optional<Text> reference);
  void split_unknown_words();
  void hold_back(Word word);
  const Survey& survey_of(const Pattern& pattern);
  void add_rules(const Pattern& pattern, Form form, Span<RuleCounter::Rule> rules);
  void add_rule(const Pattern& pattern, const RuleCounter::Rule& rule);
  ChangedNumbers changed_numbers(Span<int32_t> target);
  bool may_change_numbers(Span<Symbol> source, const RuleCounter::Rule& rule, Span<RuleCounter::Rule> rivals);
  Word target_word(uint32_t id);

  Index index_;
  Workspace& workspace_;
  ExtractorOptions options_;
  NameTable source_names_, target_names_;
  std::vector<Word> target_words_;  // from the corpus's ids to the decoder's, as far as they were needed
  std::vector<double> logarithms_;
  LeftOut left_out_;
  CompactStarts starts_{index_};
  Kept<Survey> surveys_{32 << 20};
  PatternFinder finder_{index_, starts_, left_out_, surveys_};
  Lexicon lexicon_{index_, left_out_};
  Surveyor surveyor_;
  RuleCounter counter_{left_out_, options_.min_rule_share};
  std::optional<WordSplitter> splitter_;
  std::vector<int32_t> features_;
  RuleGuard guard_{workspace_};
  std::vector<Symbol> target_;  // of the rule at hand, in the decoder's words

  // For keep_names_and_numbers
  bool keeps_capitalised_words_ = false;
  std::vector<uint64_t> target_numbers_;             // `number_in` each of the corpus's target words
  std::vector<uint64_t> source_side_, target_side_;  // the numbers of the rule at hand
};

}  // namespace shardtune
