#include "pipeline/translation/decoder/native/span_scorer.h"

namespace shardtune {
namespace {

uint64_t key_of(Extent extent) { return pair_key(extent.begin, extent.end); }

// `pairs` are the places in source and target of all of the rule's links and gaps.
Order order_of(Link gap, const std::vector<Link>& pairs, bool is_glue) {
  Order order = is_glue ? Order::kGlue : Order::kStraight;
  for (Link other : pairs) {
    if (other.source < gap.source && other.target > gap.target) return Order::kLeft;
    if (other.source > gap.source && other.target < gap.target) order = Order::kRight;
  }
  return order;
}

}  // namespace

void SpanScorer::start_sentence(const std::vector<SpanFunction*>& functions, PaddedSource source) {
  for (auto& of_part : functions_) of_part.clear();
  for (SpanFunction* function : functions) functions_[static_cast<size_t>(function->part())].push_back(function);
  is_idle_ = functions.empty();
  source_ = source;
  outlines_.clear();
  symbols_.clear();
}

const SpanScorer::Outline& SpanScorer::outline_of(RuleRef rule, uint32_t number) {
  if (number >= outlines_.size()) outlines_.resize(number + 1);
  Outline& outline = outlines_[number];
  if (outline.is_known) return outline;
  outline.is_known = true;
  outline.symbols = symbols_.size();

  const Span<Symbol> source = rule.source(), target = rule.target();
  SourceSymbol* symbols = symbols_.extend(source.size());
  std::fill_n(symbols, source.size(), SourceSymbol{false, Order::kStraight});
  pairs_.assign(rule.links().begin(), rule.links().end());
  for (Link link : pairs_) symbols[link.source].is_linked = true;
  for (size_t i = 0; i < target.size(); ++i) {
    if (is_nonterminal(target[i])) {
      pairs_.push_back({static_cast<uint16_t>(rule.place_of_child(~target[i])), static_cast<uint16_t>(i)});
    } else {
      if (outline.first_word == kNoWord) outline.first_word = target[i];
      outline.last_word = target[i];
    }
  }
  for (size_t i = rule.links().size(); i < pairs_.size(); ++i)
    symbols[pairs_[i].source].order = order_of(pairs_[i], pairs_, rule.grammar->is_glue);
  return outline;
}

template <class Add>
void SpanScorer::add_part(Subject part, uint64_t first_key, uint64_t second_key, Add add) {
  const std::vector<SpanFunction*>& functions = functions_[static_cast<size_t>(part)];
  if (functions.empty()) return;
  sink_.add_bundle(part, first_key, second_key, [&] {
    for (SpanFunction* function : functions) add(*function);
  });
}

void SpanScorer::add(RuleRef rule, uint32_t number, Extent span, const Extent* gaps) {
  const Outline& outline = outline_of(rule, number);
  const Span<Symbol> source = rule.source(), target = rule.target();
  const Word category = rule.group().category;
  extents_.resize(source.size());
  int32_t position = span.begin;
  for (size_t i = 0; i < source.size(); ++i) {
    const SourceSymbol symbol = symbols_[outline.symbols + i];
    const bool is_last = i + 1 == source.size();
    const Extent at = is_nonterminal(source[i]) ? *gaps++ : Extent{position, is_last ? span.end : position + 1};
    extents_[i] = at;
    position = at.end;
    if (is_nonterminal(source[i])) {
      // What a glue rule appends to has had its features already.
      if (rule.grammar->is_glue && i == 0 && !is_last && ~source[i] == category) continue;
      add_part(Subject::kGap, key_of(at), static_cast<uint64_t>(symbol.order),
               [&](SpanFunction& function) { function.of_gap(source_, at, symbol.order, sink_); });
    } else if (!symbol.is_linked) {
      add_part(Subject::kUnlinked, key_of(at), source[i],
               [&](SpanFunction& function) { function.of_unlinked(source_, at, source[i], sink_); });
    }
  }
  for (Link link : rule.links()) {
    const Extent at = extents_[link.source];
    const Word from = source[link.source], to = target[link.target];
    add_part(Subject::kLink, key_of(at), pair_key(from, to),
             [&](SpanFunction& function) { function.of_link(source_, at, from, to, sink_); });
  }
  auto add_edge = [&](Direction side, int32_t edge, Word word) {
    add_part(Subject::kEdge, pair_key(side, edge), word,
             [&](SpanFunction& function) { function.of_edge(source_, side, edge, word, sink_); });
  };
  if (outline.first_word != kNoWord) {
    add_edge(kBefore, span.begin, outline.first_word);
    add_edge(kAfter, span.end, outline.last_word);
  }
  add_part(Subject::kSpan, key_of(span), category,
           [&](SpanFunction& function) { function.of_span(source_, span, category, sink_); });
  add_part(Subject::kWholeRule, key_of(span), number,
           [&](SpanFunction& function) { function.of_whole_rule(source_, span, rule, sink_); });
}

}  // namespace shardtune
