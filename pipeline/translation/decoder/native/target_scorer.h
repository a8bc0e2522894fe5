// Keeps the state of the features that see target words across rules, and shows them each window of words once it is
// complete.
#pragma once

#include <array>

#include "pipeline/translation/decoder/native/feature_function.h"

namespace shardtune {

// All that those features can see of a piece of a translation from outside it.
struct Boundary {
  static constexpr Word kNoWord = -1;
  using Words = std::array<Word, TargetFunction::kMaxWindow - 1>;

  // Each from the outside inwards, as far as the widest window reaches, or the piece does.
  Words first = {kNoWord, kNoWord, kNoWord, kNoWord};
  Words last = first;
  // The source words that are linked to the first and the last word, as numbers from the scorer; 0 for none.
  uint32_t first_sources = 0, last_sources = 0;

  bool is_empty() const { return first[0] == kNoWord; }
  // Equal for equal boundaries.
  uint64_t key() const;
};

class TargetScorer {
 public:
  explicit TargetScorer(FeatureSink& sink) : sink_(sink) {}

  void start_sentence(const std::vector<TargetFunction*>& functions, Word start_marker, Word end_marker);
  bool is_idle() const { return is_idle_; }
  bool has_state() const { return reach_ > 0; }

  // <s>, before which nothing can stand.
  Boundary sentence_start() const;
  // Each of these extends `left`, and adds the bundles that this completes to the sink. A rule has one
  // `number` throughout a sentence.
  void append(Boundary& left, const Boundary& right);
  void append_word(Boundary& left, RuleRef rule, uint32_t number, size_t place);
  void append_sentence_end(Boundary& left) { append_token(left, end_marker_, 0); }

 private:
  void append_token(Boundary& left, Word word, uint32_t sources);
  uint32_t sources_of(RuleRef rule, size_t place);
  Span<Word> sources(uint32_t number) const;
  void add_window(Span<Word> words);

  FeatureSink& sink_;
  std::vector<TargetFunction*> functions_[TargetFunction::kMaxWindow + 1];  // by their window
  bool is_idle_ = true, needs_links_ = false;
  size_t reach_ = 0;  // the widest window, less one
  Word start_marker_ = 0, end_marker_ = 0;
  // The distinct lists of linked source words, one after another.
  FlatMap<uint32_t> number_of_sources_;
  std::vector<uint32_t> source_starts_;
  std::vector<Word> source_words_;
  // The list for each place in the target of each rule that was seen.
  static constexpr uint32_t kUnseen = UINT32_MAX;
  std::vector<uint32_t> first_place_of_rule_, sources_at_;
};

}  // namespace shardtune
