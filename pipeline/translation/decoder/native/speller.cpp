#include "pipeline/translation/decoder/native/speller.h"

namespace shardtune {

Candidates Speller::spell_out(const std::vector<Derivation>& derivations, const Functions& functions,
                              PaddedSource source, NameTable& names) {
  functions_ = &functions;
  sink_.start_listing(names);
  spans_.start_sentence(functions.of_spans, source);
  targets_.start_sentence(functions.of_targets, source.start, source.end);
  features_of_rule_.clear();
  features_of_edge_.clear();
  Candidates out;
  for (const Derivation& derivation : derivations) {
    origins_.clear();
    // The first edge is that of the goal rule, which has neither words nor features.
    add_subtree(derivation.data() + 1, forest_.items[forest_.goal()].span, out);
    add_features_of_translation(out);
    out.end_row();
    interrupts_.count(derivation.size());
  }
  return out;
}

// Adds the words and the features of the subtree that starts at `step`, and returns its end.
const uint32_t* Speller::add_subtree(const uint32_t* step, Extent span, Candidates& out) {
  const Forest::Edge& edge = forest_.edges[*step];
  add_features_of_edge(*step++, span, out);
  const Span<Symbol> symbols = forest_.rules[edge.rule].symbols;
  for (uint32_t place = 0; place < symbols.size(); ++place) {
    if (is_nonterminal(symbols[place])) {
      step = add_subtree(step, forest_.items[forest_.children[edge.children + ~symbols[place]]].span, out);
    } else {
      out.words.push_back(symbols[place]);
      origins_.push_back({edge.rule, place});
    }
  }
  return step;
}

void Speller::add_features_of_edge(uint32_t id, Extent span, Candidates& out) {
  const Forest::Edge& edge = forest_.edges[id];
  const Forest::Rule& rule = forest_.rules[edge.rule];
  add_once_listed(features_of_rule_, edge.rule, out, [&] {
    for (RuleFunction* function : functions_->of_rules) {
      function->of_group(rule, sink_);
      function->of_rule(rule, sink_);
    }
    sink_.add_all(rule.grammar->feature_names, rule.features());
    models_.of_rule(rule, sink_);
  });
  if (spans_.is_idle()) return;
  add_once_listed(features_of_edge_, id, out, [&] {
    gaps_.clear();
    for (uint32_t child : forest_.children_of(edge)) gaps_.push_back(forest_.items[child].span);
    spans_.add(rule, edge.rule, span, gaps_.data());
  });
}

void Speller::add_features_of_translation(Candidates& out) {
  const size_t begin = sink_.listed.size();
  models_.of_sentence(Span<Word>(out.words).slice(out.word_starts.back(), out.words.size()), sink_);
  if (!targets_.is_idle()) {
    Boundary so_far = targets_.sentence_start();
    for (Origin origin : origins_) targets_.append_word(so_far, forest_.rules[origin.rule], origin.place);
    targets_.append_sentence_end(so_far);
  }
  add_range(begin, sink_.listed.size(), out);
  sink_.listed.shrink(begin);
}

// Candidates share most of their rules and edges, so `list` is called only for an id that `lists` lacks.
template <class List>
void Speller::add_once_listed(FlatMap<Range>& lists, uint32_t id, Candidates& out, List list) {
  auto [range, fresh] = lists.insert(uint64_t{id} + 1);
  if (fresh) {
    range.begin = sink_.listed.size();
    list();
    range.end = sink_.listed.size();
  }
  add_range(range.begin, range.end, out);
}

void Speller::add_range(size_t begin, size_t end, Candidates& out) {
  for (size_t i = begin; i < end; ++i) row_.add(out, sink_.listed[i].id, sink_.listed[i].value);
}

}  // namespace shardtune
