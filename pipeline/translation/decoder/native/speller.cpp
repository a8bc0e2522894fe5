#include "pipeline/translation/decoder/native/speller.h"

namespace shardtune {

Candidates Speller::spell_out(const Derivations& derivations, const Functions& functions, PaddedSource source,
                              NameTable& names) {
  functions_ = &functions;
  sink_.start_listing(names);
  spans_.start_sentence(functions.of_spans, source);
  targets_.start_sentence(functions.of_targets, source.start, source.end);
  bundles_of_edge_.clear();
  bundle_ends_.clear();
  Candidates out;
  for (const uint32_t* step = derivations.data(); step < derivations.data() + derivations.size();) {
    origins_.clear();
    // The first edge is that of the goal rule, which has neither words nor features.
    step = add_subtree(step + 1, forest_.items[forest_.goal()].span, out.words);
    const Span<Word> words = Span<Word>(out.words).slice(out.word_starts.back(), out.words.size());
    add_bundles_of_translation(bundle_ends_.size(), words);
    out.word_starts.push_back(out.words.size());
    bundle_ends_.push_back(sink_.bundles.size());
    interrupts_.count(1 + words.size());
  }
  sum_into_rows(out);
  return out;
}

// Adds the words and the features of the subtree that starts at `step`, and returns its end.
const uint32_t* Speller::add_subtree(const uint32_t* step, Extent span, std::vector<Word>& words) {
  const Forest::Edge& edge = forest_.edges[*step];
  add_bundles_of_edge(*step++, span);
  const Span<Symbol> symbols = forest_.rules[edge.rule].symbols;
  for (uint32_t place = 0; place < symbols.size(); ++place) {
    if (is_nonterminal(symbols[place])) {
      step = add_subtree(step, forest_.items[forest_.children[edge.children + ~symbols[place]]].span, words);
    } else {
      words.push_back(symbols[place]);
      origins_.push_back({edge.rule, place});
    }
  }
  return step;
}

void Speller::add_bundles_of_edge(uint32_t id, Extent span) {
  auto [range, fresh] = bundles_of_edge_.insert(uint64_t{id} + 1);
  if (!fresh) {  // as for most edges, since the candidates are much alike
    for (size_t i = range.begin; i < range.end; ++i) sink_.bundles.push_back(sink_.bundles[i]);
    return;
  }
  range.begin = sink_.bundles.size();
  const Forest::Edge& edge = forest_.edges[id];
  const Forest::Rule& rule = forest_.rules[edge.rule];
  sink_.add_bundle(Subject::kRule, edge.rule, 0, [&] {
    for (RuleFunction* function : functions_->of_rules) {
      function->of_group(rule, sink_);
      function->of_rule(rule, sink_);
    }
    sink_.add_all(rule.grammar->feature_names, rule.features());
    models_.of_rule(rule, sink_);
  });
  if (!spans_.is_idle()) {
    gaps_.clear();
    for (uint32_t child : forest_.children_of(edge)) gaps_.push_back(forest_.items[child].span);
    spans_.add(rule, edge.rule, span, gaps_.data());
  }
  range.end = sink_.bundles.size();
}

void Speller::add_bundles_of_translation(size_t number, Span<Word> words) {
  sink_.add_bundle(Subject::kTranslation, number, 0, [&] { models_.of_sentence(words, sink_); });
  if (targets_.is_idle()) return;
  Boundary so_far = targets_.sentence_start();
  for (Origin origin : origins_) targets_.append_word(so_far, forest_.rules[origin.rule], origin.rule, origin.place);
  targets_.append_sentence_end(so_far);
}

// A row has each feature once, at the place where it first occurs.
void Speller::sum_into_rows(Candidates& out) {
  column_of_id_.clear();
  entries_.clear();
  for (const FeatureSink::Feature& feature : sink_.name_features()) {
    auto [column, fresh] = column_of_id_.insert(feature.id + uint64_t{1});
    if (fresh) column = column_of_id_.size() - 1;
    entries_.push_back({feature.id, column, feature.value});
  }
  places_.assign(column_of_id_.size(), -1);

  const Span<FeatureSink::Bundle> bundles(sink_.bundles.data(), sink_.bundles.size());
  size_t most = 0;
  for (FeatureSink::Bundle bundle : bundles) most += sink_.start_of(bundle + 1) - sink_.start_of(bundle);
  out.ids.resize(most);
  out.values.resize(most);
  int64_t size = 0;
  size_t next = 0;
  for (size_t end : bundle_ends_) {
    const int64_t row_start = size;
    for (; next < end; ++next) {
      const size_t last = sink_.start_of(bundles[next] + 1);
      for (size_t i = sink_.start_of(bundles[next]); i < last; ++i) {
        // Without a branch, as it is hard to predict whether the row has the feature already. Values start at 0.
        const Entry entry = entries_[i];
        const bool is_new = places_[entry.column] < row_start;
        const int64_t place = places_[entry.column] = is_new ? size : places_[entry.column];
        out.ids[place] = entry.id;
        out.values[place] += entry.value;
        size += is_new;
      }
    }
    out.row_starts.push_back(size);
  }
  out.ids.resize(size);
  out.values.resize(size);
}

}  // namespace shardtune
