#include "pipeline/model/native/rule_counter.h"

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
  if (with_links_) variants_.clear(samples);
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
    rules[form].push_back({static_cast<uint32_t>(targets.size()), length, 0, 0, 0, 0});
    targets.insert(targets.end(), target, target + length);
  }
  ++rules[form][place].count;
  if (with_links_) vote(rules[form][place], key, form, symbol_at);
}

void RuleCounter::vote(Rule& rule, uint64_t key, Form form, const uint8_t* symbol_at) {
  const SentenceStart* sentence = &index_.sentences[occurrence_.start >> 8];
  uint32_t first = links.size(), symbol = form & kBefore;
  for (uint32_t run = 0; run <= pattern_->gaps; symbol += run_lengths_[run++] + 1) {
    for (Point point : index_.links.slice(sentence[0].links, sentence[1].links)) {
      uint32_t in_run = point.source - (occurrence_.start & 255) - occurrence_.chunks[run];
      if (in_run >= run_lengths_[run]) continue;
      links.push_back({static_cast<uint16_t>(symbol + in_run), symbol_at[point.target]});
      key = chain_key(key, links.back().source << 8 | links.back().target);
    }
  }
  uint32_t count = links.size() - first;
  auto [variant, fresh] = variants_.insert(key | 1);
  fresh ? void(variant.links = first) : links.resize(first);
  if (++variant.votes > rule.link_votes || (variant.votes == rule.link_votes && variant.links < rule.links))
    rule.links = variant.links, rule.link_count = count, rule.link_votes = variant.votes;
}

}  // namespace shardtune
