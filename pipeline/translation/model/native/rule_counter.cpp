#include "pipeline/translation/model/native/rule_counter.h"

namespace shardtune {
namespace {

// The least of a set of lengths, in which bit n stands for n + 1 words.
uint8_t shortest(uint32_t lengths) { return __builtin_ctz(lengths) + 1; }

bool begins_phrase(const Token& token, uint32_t length) { return token.phrases_from >> (length - 1) & 1; }

}  // namespace

void RuleCounter::count(const Pattern& pattern) {
  pattern_ = &pattern;
  std::fill(std::begin(run_lengths_), std::end(run_lengths_), 0);
  uint32_t run = 0;
  for (int32_t symbol : pattern.positions()) {
    if (symbol == Pattern::kGap) {
      ++run;
    } else {
      ++run_lengths_[run];
    }
  }
  const uint32_t room = std::min(kMaxSymbols - pattern.size, kMaxGaps - pattern.gaps);
  allowed_[kBefore] = room >= 1 && pattern.room_before;
  allowed_[kAfter] = room >= 1 && pattern.room_after;
  allowed_[kBoth] = room >= 2 && pattern.room_before && pattern.room_after;
  targets_.clear();
  links_.clear();
  for (Form form : kForms) {
    instances_[form].clear();
    rules_[form].clear();
  }

  find_sites();
  for (const Site& site : Span<Site>(sites_, site_count_)) find_instances(site);
  const double least = min_share_ * pattern.samples.size();
  auto keeps_best = [&](Form form) { return pattern.size == 1 && form == kBare; };
  for (Form form : kForms) {
    if (instances_[form].size() < least && !keeps_best(form)) instances_[form].clear();
    for (Instance& instance : instances_[form]) locate(instance);
  }
  for (Form form : kForms) {
    if (instances_[form].empty()) continue;
    tally(form);
    uint32_t most = 0;
    for (const Tally& tally : tallies_) most = std::max(most, tally.count);
    if (most < least && !keeps_best(form)) continue;
    keep_rules(form, std::min<double>(least, most));
    if (with_links_) vote(form);
  }
}

// Keeps the samples whose gaps are all phrases.
void RuleCounter::find_sites() {
  const Span<Occurrence> samples = pattern_->samples;
  for (size_t i = 0; i < samples.size(); ++i) {
    const Occurrence& occurrence = samples[i];
    const Token* tokens = &index_.tokens[starts_.source[occurrence.sentence()] + occurrence.offset()];
    sites_[i] = {occurrence, tokens};
    __builtin_prefetch(tokens);
    __builtin_prefetch(tokens + occurrence.length);
  }
  size_t count = samples.size();
  for (uint32_t gap = 0; gap < pattern_->gaps; ++gap) {
    size_t kept = 0;
    for (const Site& site : Span<Site>(sites_, count)) {
      const uint32_t begin = site.occurrence.chunks[gap] + run_lengths_[gap];
      const bool is_phrase = begins_phrase(site.tokens[begin], site.occurrence.chunks[gap + 1] - begin);
      sites_[kept] = site;
      kept += is_phrase;
    }
    count = kept;
  }
  site_count_ = count;
}

void RuleCounter::find_instances(const Site& site) {
  const Token* tokens = site.tokens;
  const uint32_t length = site.occurrence.length;
  auto add = [&](Form form, uint8_t before, uint8_t after) {
    __builtin_prefetch(&starts_.target[site.occurrence.sentence()]);
    instances_[form].push_back({&site, before, after, {}, {}, 0, nullptr});
  };
  if (begins_phrase(tokens[0], length)) add(kBare, 0, 0);
  if (!allowed_[kBefore] && !allowed_[kAfter]) return;

  // The lengths of the phrases that end just before the occurrence, and of those that begin just after it.
  // Those of a neighbouring sentence do no harm, as the whole must be a phrase too.
  const uint32_t before = tokens > index_.tokens.begin() ? tokens[-1].phrases_to : 0;
  const uint32_t after = tokens + length < index_.tokens.end() ? tokens[length].phrases_from : 0;
  const uint32_t fit_before = before & tokens[length - 1].phrases_to >> length;
  const uint32_t fit_after = after & tokens[0].phrases_from >> length;
  if (allowed_[kBefore] && fit_before) add(kBefore, shortest(fit_before), 0);
  if (allowed_[kAfter] && fit_after) add(kAfter, 0, shortest(fit_after));
  if (!allowed_[kBoth] || !after) return;
  for (uint32_t untried = before; untried; untried &= untried - 1) {
    const int left = shortest(untried);
    const uint32_t fit = after & tokens[-left].phrases_from >> (left + length);
    if (fit) return add(kBoth, left, shortest(fit));
  }
}

// Finds the target side of an instance. It has none, and `whole` stays empty, if none of its words is linked.
void RuleCounter::locate(Instance& instance) const {
  const Site& site = *instance.site;
  const Occurrence& occurrence = site.occurrence;
  auto extent = [&](int begin, int end) {
    Extent all;
    for (int i = begin; i < end; ++i) all = all | Extent{site.tokens[i].low, site.tokens[i].high};
    return all;
  };
  Extent words;
  for (uint32_t run = 0; run <= pattern_->gaps; ++run)
    words = words | extent(occurrence.chunks[run], occurrence.chunks[run] + run_lengths_[run]);
  if (words.low == kUnaligned) return;
  Extent* gap = instance.gaps;
  if (instance.before) *gap++ = extent(-instance.before, 0);
  for (uint32_t run = 0; run < pattern_->gaps; ++run)
    *gap++ = extent(occurrence.chunks[run] + run_lengths_[run], occurrence.chunks[run + 1]);
  if (instance.after) *gap++ = extent(occurrence.length, occurrence.length + instance.after);
  instance.whole = words | instance.gaps[0] | instance.gaps[1];
  instance.target_words = &index_.target_words[starts_.target[occurrence.sentence()]];
  __builtin_prefetch(instance.target_words + instance.whole.low);
  __builtin_prefetch(instance.target_words + instance.whole.high);
}

// Visits the symbols of an instance's target side in order.
template <class Visit>
void RuleCounter::each_symbol(const Instance& instance, Visit visit) {
  static_assert(kMaxGaps == 2);
  const Extent first = instance.gaps[0], second = instance.gaps[1];
  for (int at = instance.whole.low; at <= instance.whole.high; ++at) {
    const bool is_first = at == first.low, is_second = at == second.low;
    const int32_t word = instance.target_words[at];
    visit(is_first ? ~0 : is_second ? ~1 : word);
    at = is_first ? first.high : is_second ? second.high : at;
  }
}

// Groups the instances by their target sides, and drops those that have none.
void RuleCounter::tally(Form form) {
  std::vector<Instance>& instances = instances_[form];
  auto has_no_target = [](const Instance& instance) { return !instance.target_words; };
  instances.erase(std::remove_if(instances.begin(), instances.end(), has_no_target), instances.end());
  tallies_.clear();
  tally_ids_.clear(instances.size());
  for (Instance& instance : instances) {
    uint64_t key = 1;
    each_symbol(instance, [&](int32_t symbol) { key = key * TextHash::kBase + static_cast<uint32_t>(symbol); });
    auto [id, fresh] = tally_ids_.insert(scramble(key) | 1);
    if (fresh) {
      id = tallies_.size();
      tallies_.push_back({0, kDropped, 0, false});
    }
    instance.tally = id;
    ++tallies_[id].count;
  }
}

void RuleCounter::keep_rules(Form form, double least) {
  for (const Instance& instance : instances_[form]) {
    Tally& tally = tallies_[instance.tally];
    if (tally.count < least || tally.rule != kDropped) continue;
    tally.rule = rules_[form].size();
    const uint32_t begin = targets_.size();
    each_symbol(instance, [&](int32_t symbol) { targets_.push_back(symbol); });
    rules_[form].push_back({tally.count, tallies_.size() == 1, {begin, static_cast<uint32_t>(targets_.size())}, {}});
  }
}

// Gives each rule that was kept the alignment that most of its instances have.
void RuleCounter::vote(Form form) {
  variants_.clear(rules_[form].size());
  for (const Instance& instance : instances_[form]) {
    Tally& tally = tallies_[instance.tally];
    if (tally.rule == kDropped || tally.is_decided) continue;
    Rule& rule = rules_[form][tally.rule];
    Range links{static_cast<uint32_t>(links_.size()), 0};
    append_links(instance);
    links.end = links_.size();
    if (tally.count <= 2) {  // the first alignment wins, or ties
      rule.links = links;
      tally.is_decided = true;
      continue;
    }
    uint64_t key = instance.tally + 1;
    for (Link link : Span<Link>(links_).slice(links.begin, links.end))
      key = key * TextHash::kBase + (link.source << 8 | link.target);
    auto [variant, fresh] = variants_.insert(scramble(key) | 1);
    if (fresh) {
      variant.links = links;
    } else {
      links_.resize(links.begin);
    }
    ++variant.votes;
    const bool came_first = variant.links.begin < rule.links.begin;
    if (variant.votes > tally.best_votes || (variant.votes == tally.best_votes && came_first)) {
      tally.best_votes = variant.votes;
      rule.links = variant.links;
    }
    tally.is_decided = 2 * tally.best_votes > tally.count;
  }
}

// Appends the links of the instance's words, between the places of their symbols in the rule.
void RuleCounter::append_links(const Instance& instance) {
  const Occurrence& occurrence = instance.site->occurrence;
  auto symbol_of = [&](int target) {
    int symbol = target - instance.whole.low;
    for (Extent gap : instance.gaps) symbol -= gap.low < target ? gap.high - gap.low : 0;
    return static_cast<uint16_t>(symbol);
  };
  uint16_t symbol = instance.before > 0;
  for (uint32_t run = 0; run <= pattern_->gaps; ++run) {
    for (uint32_t at = occurrence.chunks[run]; at < occurrence.chunks[run] + run_lengths_[run]; ++at) {
      const Token token = instance.site->tokens[at];
      if (token.high <= token.low + 1) {  // most words have at most two links, and then their token tells all
        for (int target = token.low; target <= token.high; ++target) links_.push_back({symbol, symbol_of(target)});
      } else {
        for (Point link : index_.links_of(occurrence.sentence()))
          if (link.source == occurrence.offset() + at) links_.push_back({symbol, symbol_of(link.target)});
      }
      ++symbol;
    }
    ++symbol;  // the gap
  }
}

}  // namespace shardtune
