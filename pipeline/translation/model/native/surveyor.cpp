#include "pipeline/translation/model/native/surveyor.h"

namespace shardtune {
namespace {

// The least of a set of lengths, in which bit n stands for n + 1 words.
uint8_t shortest(uint32_t lengths) { return __builtin_ctz(lengths) + 1; }

bool begins_phrase(const Token& token, uint32_t length) { return token.phrases_from >> (length - 1) & 1; }

}  // namespace

const Survey& Surveyor::survey(const Pattern& pattern) {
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
  for (Form form : kForms) {
    allowed_[form] = pattern.survey_key ? pattern.may_have(form) : pattern.has(form);
    instances_[form].clear();
  }
  survey_.clear();
  survey_.samples = pattern.samples;

  find_sites();
  for (const Site& site : Span<Site>(sites_, site_count_)) find_instances(site);
  auto least = [&](Form form) { return pattern.keeps_best(form) ? 0 : min_share_ * pattern.samples; };
  for (Form form : kForms) {
    if (instances_[form].size() < least(form)) instances_[form].clear();
    for (Instance& instance : instances_[form]) locate(instance);
  }
  for (Form form : kForms) {
    if (instances_[form].empty()) continue;
    tally(form);
    add_yields(form, least(form));
  }
  return survey_;
}

// Keeps the samples whose gaps are all phrases.
void Surveyor::find_sites() {
  size_t count = 0;
  for (bool is_late : {false, true}) {
    for (const Occurrence& occurrence : is_late ? pattern_->late : pattern_->early) {
      const Token* tokens = &index_.tokens[starts_.source[occurrence.sentence()] + occurrence.offset()];
      sites_[count++] = {occurrence, is_late, tokens};
      __builtin_prefetch(tokens);
      __builtin_prefetch(tokens + occurrence.length);
    }
  }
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

void Surveyor::find_instances(const Site& site) {
  const Token* tokens = site.tokens;
  const uint32_t length = site.occurrence.length;
  auto add = [&](Form form, uint8_t before, uint8_t after) {
    __builtin_prefetch(&starts_.target[site.occurrence.sentence()]);
    instances_[form].push_back({&site, before, after, {}, {}, 0, nullptr});
  };
  if (begins_phrase(tokens[0], length)) add(kBare, 0, 0);
  if (!allowed_[kGapBefore] && !allowed_[kGapAfter]) return;

  // The lengths of the phrases that end just before the occurrence, and of those that begin just after it.
  // Those of a neighbouring sentence do no harm, as the whole must be a phrase too.
  const uint32_t before = tokens > index_.tokens.begin() ? tokens[-1].phrases_to : 0;
  const uint32_t after = tokens + length < index_.tokens.end() ? tokens[length].phrases_from : 0;
  const uint32_t fit_before = before & tokens[length - 1].phrases_to >> length;
  const uint32_t fit_after = after & tokens[0].phrases_from >> length;
  if (allowed_[kGapBefore] && fit_before) add(kGapBefore, shortest(fit_before), 0);
  if (allowed_[kGapAfter] && fit_after) add(kGapAfter, 0, shortest(fit_after));
  if (!allowed_[kBothGaps] || !after) return;
  for (uint32_t untried = before; untried; untried &= untried - 1) {
    const int left = shortest(untried);
    const uint32_t fit = after & tokens[-left].phrases_from >> (left + length);
    if (fit) return add(kBothGaps, left, shortest(fit));
  }
}

// Finds the target side of an instance. It has none, and `whole` stays empty, if none of its words is linked.
void Surveyor::locate(Instance& instance) const {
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
void Surveyor::each_symbol(const Instance& instance, Visit visit) {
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
void Surveyor::tally(Form form) {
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
      tallies_.push_back({0, kNoSide});
    }
    instance.tally = id;
    ++tallies_[id].count;
  }
}

// Adds the instances to the survey whose target side at least so many have.
void Surveyor::add_yields(Form form, double least) {
  variant_ids_.clear(tallies_.size());
  const uint32_t begin = survey_.yields.size();
  uint32_t middle = begin;
  for (const Instance& instance : instances_[form]) {
    Tally& tally = tallies_[instance.tally];
    if (tally.count < least) continue;
    if (tally.side == kNoSide) {
      tally.side = survey_.sides.size();
      const uint32_t first = survey_.symbols.size();
      each_symbol(instance, [&](int32_t symbol) { survey_.symbols.push_back(symbol); });
      survey_.sides.push_back({first, static_cast<uint32_t>(survey_.symbols.size())});
    }
    survey_.yields.push_back({instance.site->occurrence.sentence(), variant_of(instance, tally.side)});
    middle += !instance.site->is_late;
  }
  survey_.parts[form] = {{begin, middle}, {middle, static_cast<uint32_t>(survey_.yields.size())}};
}

uint32_t Surveyor::variant_of(const Instance& instance, uint32_t side) {
  std::vector<Link>& links = survey_.links;
  const uint32_t begin = links.size();
  if (with_links_) append_links(instance);
  uint64_t key = side + 1;
  for (size_t i = begin; i < links.size(); ++i) key = key * TextHash::kBase + (links[i].source << 8 | links[i].target);
  auto [id, fresh] = variant_ids_.insert(scramble(key) | 1);
  if (fresh) {
    id = survey_.variants.size();
    survey_.variants.push_back({side, {begin, static_cast<uint32_t>(links.size())}});
  } else {
    links.resize(begin);
  }
  return id;
}

// Appends the links of the instance's words, between the places of their symbols in the rule.
void Surveyor::append_links(const Instance& instance) {
  std::vector<Link>& links = survey_.links;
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
        for (int target = token.low; target <= token.high; ++target) links.push_back({symbol, symbol_of(target)});
      } else {
        for (Point link : index_.links_of(occurrence.sentence()))
          if (link.source == occurrence.offset() + at) links.push_back({symbol, symbol_of(link.target)});
      }
      ++symbol;
    }
    ++symbol;  // the gap
  }
}

}  // namespace shardtune
