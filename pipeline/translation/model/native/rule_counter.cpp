#include "pipeline/translation/model/native/rule_counter.h"

#include <utility>

namespace shardtune {
namespace {

int shortest(uint32_t lengths) { return __builtin_ctz(lengths) + 1; }

}  // namespace

void RuleCounter::start(const Pattern& pattern, size_t samples) {
  pattern_ = &pattern;
  std::fill(std::begin(run_lengths_), std::end(run_lengths_), 0);
  for (uint32_t i = 0, run = 0; i < pattern.size; ++i)
    pattern.symbols[i] == Pattern::kGap ? ++run : ++run_lengths_[run];
  uint32_t room = std::min(kMaxSymbols - pattern.size, kMaxGaps - pattern.gaps);
  allowed_[kBefore] = room >= 1 && pattern.room_before;
  allowed_[kAfter] = room >= 1 && pattern.room_after;
  allowed_[kBoth] = room >= 2 && pattern.room_before && pattern.room_after;
  for (std::vector<Rule>& of_form : rules) of_form.clear();
  targets.clear(), links.clear();
  places_.clear(samples);
  rivals_.clear(samples / 8);
}

RuleCounter::Extent RuleCounter::extent(int begin, int end) const {
  Extent all;
  for (int i = begin; i < end; ++i) all = all | Extent{tokens_[i].low, tokens_[i].high};
  return all;
}

void RuleCounter::count(const Occurrence& occurrence) {
  const SentenceStart* sentence = &index_.sentences[occurrence.start >> 8];
  const uint32_t offset = occurrence.start & 255, length = occurrence.length;
  occurrence_ = occurrence, tokens_ = &index_.tokens[sentence->source + offset];
  inner_ = {};
  for (uint32_t run = 0; run <= pattern_->gaps; ++run)
    inner_ = inner_ | extent(occurrence.chunks[run], occurrence.chunks[run] + run_lengths_[run]);
  if (inner_.low == kUnaligned) return;
  for (uint32_t gap = 0; gap < pattern_->gaps; ++gap) {
    int begin = occurrence.chunks[gap] + run_lengths_[gap], end = occurrence.chunks[gap + 1];
    if (!(tokens_[begin].phrases_from >> (end - begin - 1) & 1)) return;
    inner_ = inner_ | (inner_gaps_[gap] = extent(begin, end));
  }
  // The lengths that an outer gap can have, as bits
  uint32_t before = offset > 0 ? tokens_[-1].phrases_to : 0;
  uint32_t after = sentence->source + offset + length < sentence[1].source ? tokens_[length].phrases_from : 0;
  if (tokens_[0].phrases_from >> (length - 1) & 1) add_with_outer(0, 0);
  if (uint32_t fit = before & tokens_[length - 1].phrases_to >> length; fit && allowed_[kBefore])
    add_with_outer(shortest(fit), 0);
  if (uint32_t fit = after & tokens_[0].phrases_from >> length; fit && allowed_[kAfter])
    add_with_outer(0, shortest(fit));
  for (; before && allowed_[kBoth]; before &= before - 1) {
    int left = shortest(before);
    if (uint32_t fit = after & tokens_[-left].phrases_from >> (left + length))
      return add_with_outer(left, shortest(fit));
  }
}

void RuleCounter::add_with_outer(int before, int after) {
  Extent gaps[kMaxGaps + 2], whole = inner_;
  size_t count = 0;
  if (before) whole = whole | (gaps[count++] = extent(-before, 0));
  for (uint32_t gap = 0; gap < pattern_->gaps; ++gap) gaps[count++] = inner_gaps_[gap];
  if (after) whole = whole | (gaps[count++] = extent(occurrence_.length, occurrence_.length + after));
  add(static_cast<Form>((before ? kBefore : 0) | (after ? kAfter : 0)), whole, {gaps, count});
}

void RuleCounter::add(Form form, Extent whole, Span<Extent> gaps) {
  const uint32_t* words = &index_.target_words[index_.sentences[occurrence_.start >> 8].target];
  int32_t target[kMaxSpan];
  uint8_t symbol_at[kMaxModelWords];
  uint32_t length = 0;
  uint64_t key = form + 1;
  for (int at = whole.low; at <= whole.high; ++at) {
    int32_t symbol = words[at];
    symbol_at[at] = length;
    for (size_t gap = 0; gap < gaps.size(); ++gap) {
      if (at != gaps[gap].low) continue;
      symbol = ~static_cast<int32_t>(gap), at = gaps[gap].high;
      break;
    }
    target[length++] = symbol;
    key = key * TextHash::kBase + static_cast<uint32_t>(symbol);
  }
  key = scramble(key) | 1;
  auto [place, fresh] = places_.insert(key);
  if (fresh) {
    place = rules[form].size();
    rules[form].push_back({static_cast<uint32_t>(targets.size()), length, 0, {}});
    targets.insert(targets.end(), target, target + length);
  }
  ++rules[form][place].count;
  if (!with_links_) return;
  uint32_t first = links.size();
  append_links(form, symbol_at);
  vote(rules[form][place], key, first);
}

// Appends the links of the occurrence's words. Most have one or two, which their token holds.
void RuleCounter::append_links(Form form, const uint8_t* symbol_at) {
  for (uint16_t run = 0, symbol = form & kBefore; run <= pattern_->gaps; ++run, ++symbol) {
    for (uint32_t at = occurrence_.chunks[run], end = at + run_lengths_[run]; at < end; ++at, ++symbol) {
      const Token token = tokens_[at];
      if (token.high <= token.low + 1) {
        for (int target = token.low; target <= token.high; ++target) links.push_back({symbol, symbol_at[target]});
        continue;
      }
      const SentenceStart* sentence = &index_.sentences[occurrence_.start >> 8];
      for (Point point : index_.links.slice(sentence[0].links, sentence[1].links))
        if (point.source == (occurrence_.start & 255) + at) links.push_back({symbol, symbol_at[point.target]});
    }
  }
}

// Most occurrences agree with the rule's leading alignment, so only its rivals go through the table.
void RuleCounter::vote(Rule& rule, uint64_t key, uint32_t first) {
  for (size_t i = first; i < links.size(); ++i) key = key * TextHash::kBase + (links[i].source << 8 | links[i].target);
  Variant cast{scramble(key) | 1, first, static_cast<uint32_t>(links.size()), 0};
  Variant& leader = rule.alignment;
  Variant& variant = !leader.votes || leader.key == cast.key ? leader : rivals_[cast.key];
  variant.votes ? links.resize(first) : void(variant = cast);
  ++variant.votes;
  if (variant.votes > leader.votes || (variant.votes == leader.votes && variant.begin < leader.begin)) {
    Variant beaten = std::exchange(leader, variant);
    rivals_[beaten.key] = beaten;
  }
}

}  // namespace shardtune
