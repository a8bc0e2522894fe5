#include "pipeline/translation/model/native/patterns.h"

#include <utility>

namespace shardtune {
namespace {

constexpr size_t kWorthKeeping = 2000;  // occurrences that were searched to find a list
constexpr size_t kWorthSurveying = 64;  // occurrences that must be searched or counted for want of a lasting survey
// Searching from a suffix costs this many times as much for each occurrence: its results must be sorted, and it
// looks for one word, where the search from a prefix looks for all that follow it.
constexpr size_t kCostOfSuffix = 4;

uint64_t key_with(uint64_t key, Neighbour next) {
  return chain_key(key, 2 * uint64_t{next.word} + next.beyond_gap) | 1;
}

// The occurrence with one more word, at this bit of its `Matches`. `chunk` is the run that the word begins, or 0.
Occurrence with_word_after(Occurrence occurrence, unsigned bit, uint32_t chunk) {
  const uint8_t offset = occurrence.length + bit;
  return {occurrence.start,
          {0, chunk == 1 ? offset : occurrence.chunks[1], chunk == 2 ? offset : occurrence.chunks[2]},
          static_cast<uint8_t>(offset + 1)};
}

Occurrence with_word_before(Occurrence occurrence, unsigned bit, bool beyond_gap) {
  const uint8_t distance = Matches::kWindow - bit;
  auto moved = [&](uint8_t chunk) -> uint8_t { return chunk ? chunk + distance : 0; };
  const uint8_t second = beyond_gap ? distance : moved(occurrence.chunks[1]);
  const uint8_t third = moved(occurrence.chunks[beyond_gap ? 1 : 2]);
  return {occurrence.start - distance, {0, second, third}, static_cast<uint8_t>(occurrence.length + distance)};
}

uint64_t place_in_order(const Occurrence& occurrence) {
  return uint64_t{occurrence.start} << 16 | occurrence.chunks[1] << 8 | occurrence.chunks[2];
}

// An insertion sort, as only occurrences that overlap can be out of order.
void sort_overlapping(std::vector<Occurrence>& list) {
  for (size_t i = 1; i < list.size(); ++i) {
    const Occurrence moving = list[i];
    size_t at = i;
    for (; at > 0 && place_in_order(list[at - 1]) > place_in_order(moving); --at) list[at] = list[at - 1];
    list[at] = moving;
  }
}

}  // namespace

const std::vector<Pattern>& PatternFinder::find(Span<uint32_t> words) {
  words_ = words;
  root_key_ = left_out_.has_many_copies() ? left_out_.key() : 0;  // such a pair has lists of its own
  visits_ = 0;
  nodes_.clear();
  node_ids_.clear();
  lists_.clear();
  samples_.clear();
  kept_.start_sentence();
  for (size_t first = words.size(); first-- > 0;)
    if (words[first] != kNull) visit(node_of_word(first), first, first);

  std::vector<std::pair<uint64_t, NodeId>> in_order;
  for (NodeId id = 0; id < nodes_.size(); ++id)
    if (nodes_[id].pattern.samples) in_order.emplace_back(nodes_[id].order, id);
  std::sort(in_order.begin(), in_order.end());
  patterns_.clear();
  for (auto [order, id] : in_order) {
    const Node& node = nodes_[id];
    Pattern& pattern = patterns_.emplace_back(node.pattern);
    if (pattern.survey) continue;
    pattern.early = {samples_.data() + node.first_sample, pattern.samples};
    if (pattern.survey_key && pattern.is_in_left_out) pattern.late = {pattern.early.end(), pattern.samples};
  }
  return patterns_;
}

PatternFinder::NodeId PatternFinder::node_of_word(size_t position) {
  const uint64_t key = key_with(root_key_, {words_[position], false});
  auto [id, fresh] = node_ids_.insert(key);
  if (!fresh) return id;
  id = nodes_.size();
  const Pattern pattern{{static_cast<int32_t>(position)}, 1, 0, false, false};
  Node& node = nodes_.emplace_back(Node{pattern, key, root_key_});
  const Span<Occurrence> list = index_.occurrences_of(words_[position]);
  sample(node, left_out_.has_many_copies() ? outside_copies(list, key) : list);
  return id;
}

// The node of a pattern with one more word, and whether it is new.
std::pair<PatternFinder::NodeId, bool> PatternFinder::longer_node(NodeId prefix, size_t position, bool beyond_gap) {
  const Node& start = nodes_[prefix];
  const uint64_t key = key_with(start.key, {words_[position], beyond_gap});
  auto [id, fresh] = node_ids_.insert(key);
  if (!fresh) return {id, false};
  Pattern pattern{{}, start.pattern.size, start.pattern.gaps, false, false};
  std::copy_n(start.pattern.symbols, kMaxSymbols, pattern.symbols);
  if (beyond_gap) {
    pattern.symbols[pattern.size++] = Pattern::kGap;
    ++pattern.gaps;
  }
  pattern.symbols[pattern.size++] = position;
  const uint64_t suffix_key = key_with(start.suffix_key, {words_[position], beyond_gap && start.pattern.size > 1});
  id = nodes_.size();
  nodes_.push_back({pattern, key, suffix_key});
  return {id, true};
}

// Notes that a pattern stands from `first` to `last` in the sentence, and goes on to those that it begins there.
void PatternFinder::visit(NodeId id, size_t first, size_t last) {
  Node& node = nodes_[id];
  node.pattern.room_before |= first > 0;
  node.pattern.room_after |= last + 1 < words_.size();
  node.order = std::min(node.order, uint64_t{first} << 32 | visits_++);
  const Span<Occurrence> occurrences = node.occurrences;
  if (occurrences.empty()) return;
  const bool takes_gap = node.pattern.size + 2 <= kMaxSymbols && node.pattern.gaps < kMaxGaps;
  const size_t end = std::min({words_.size(), first + kMaxSpan, takes_gap ? SIZE_MAX : last + 2});

  NodeId longer[kMaxSpan], to_find[kMaxSpan];
  size_t count = 0;
  for (size_t next = last + 1; next < end; ++next) {
    if (words_[next] == kNull) continue;
    auto [longer_id, is_new] = longer_node(id, next, next > last + 1);
    longer[next - first] = longer_id;
    if (is_new && !find_without_prefix(nodes_[longer_id], nodes_[id])) to_find[count++] = longer_id;
  }
  if (count) find_from_prefix(occurrences, {to_find, count});
  for (size_t next = last + 1; next < end; ++next)
    if (words_[next] != kNull) visit(longer[next - first], first, next);
}

// Settles a new pattern if there is a cheaper way than searching from its prefix, and returns whether there was.
bool PatternFinder::find_without_prefix(Node& node, const Node& prefix) {
  const size_t prefix_size = prefix.occurrences.size();
  const NodeId* suffix_id = node_ids_.find(node.suffix_key);
  const Span<Occurrence> suffix = suffix_id ? nodes_[*suffix_id].occurrences : Span<Occurrence>();
  if (suffix.empty()) return true;
  if (node.pattern.size == kMaxSymbols) {  // no other pattern needs its list
    const bool is_costly = std::min(prefix_size, suffix.size()) >= kWorthSurveying;
    if (is_costly && recall_survey(node, count_own(prefix, last_word(node.pattern)))) return true;
  } else if (prefix_size >= kWorthKeeping) {
    if (const std::vector<Occurrence>* list = kept_.find(node.key)) {
      sample(node, *list);
      return true;
    }
  }
  if (suffix.size() * kCostOfSuffix >= prefix_size) return false;
  find_from_suffix(suffix, node);
  return true;
}

// How often the pair that is left out has a pattern with one more word.
size_t PatternFinder::count_own(const Node& prefix, Neighbour next) const {
  const std::vector<uint32_t>& source = left_out_.source;
  size_t count = 0;
  for (const Occurrence& occurrence : prefix.own) {
    const size_t after = occurrence.offset() + occurrence.length;
    const size_t end = std::min<size_t>(source.size(), occurrence.offset() + kMaxSpan);
    for (size_t at = after + next.beyond_gap; at < end && (next.beyond_gap || at == after); ++at)
      count += source[at] == next.word;
  }
  return count;
}

// Gives a pattern its lasting survey, if there is one for so many occurrences in the pair that is left out. Making one
// costs twice as much as counting for one sentence, so it is asked for only when it is lacking for the second time.
bool PatternFinder::recall_survey(Node& node, size_t own) {
  if (left_out_.copies.size() > 1) return false;
  Pattern& pattern = node.pattern;
  pattern.is_in_left_out = own > 0;
  const uint64_t key = chain_key(node.key, own) | 1;
  if ((pattern.survey = surveys_.find(key))) {
    pattern.samples = pattern.survey->samples;
    return true;
  }
  if (std::exchange(wanted_[key / 2 % wanted_.size()], key) == key) pattern.survey_key = key;
  return false;
}

Neighbour PatternFinder::last_word(const Pattern& pattern) const {
  return {words_[pattern.symbols[pattern.size - 1]], pattern.symbols[pattern.size - 2] == Pattern::kGap};
}

void PatternFinder::find_from_prefix(Span<Occurrence> prefix, Span<NodeId> ids) {
  Neighbour neighbours[kMaxSpan];
  for (size_t n = 0; n < ids.size(); ++n) neighbours[n] = last_word(nodes_[ids[n]].pattern);
  text_.match_right(prefix, {neighbours, ids.size()}, matches_);
  left_out_.stretches(prefix, prefix_stretches_);
  for (size_t n = 0; n < ids.size(); ++n) {
    Node& node = nodes_[ids[n]];
    Matches& matches = matches_[n];
    const uint32_t chunk = neighbours[n].beyond_gap ? node.pattern.gaps : 0;
    Occurrence* out = nullptr;
    auto write = [&](size_t i, unsigned bit) { *out++ = with_word_after(prefix[i], bit, chunk); };
    if (node.pattern.size < kMaxSymbols || node.pattern.survey_key) {
      std::vector<Occurrence> list(matches.count());
      out = list.data();
      matches.each(write);
      take(node, std::move(list), prefix.size());
      continue;
    }
    // Most patterns are too long to be part of another. Of those, only the samples are spelled out.
    for (size_t i = 1; i < prefix_stretches_.size(); ++i)
      matches.clear(prefix_stretches_[i - 1].end() - prefix.begin(), prefix_stretches_[i].begin() - prefix.begin());
    const Span<size_t> ranks = start_sample(node, matches.count());
    out = samples_.extend(node.pattern.samples);
    if (ranks.empty()) {
      matches.each(write);
    } else {
      matches.each_at(ranks, write);
    }
  }
}

void PatternFinder::find_from_suffix(Span<Occurrence> suffix, Node& node) {
  const Neighbour neighbour{words_[node.pattern.symbols[0]], node.pattern.symbols[1] == Pattern::kGap};
  Matches& matches = matches_[0];
  text_.match_left(suffix, neighbour, matches);
  std::vector<Occurrence> list(matches.count());
  Occurrence* out = list.data();
  matches.each([&](size_t i, unsigned bit) { *out++ = with_word_before(suffix[i], bit, neighbour.beyond_gap); });
  if (neighbour.beyond_gap) sort_overlapping(list);
  take(node, std::move(list), suffix.size());
}

// A word's list without the copies, which then burden none of the lists that are found from it.
Span<Occurrence> PatternFinder::outside_copies(Span<Occurrence> list, uint64_t key) {
  if (const std::vector<Occurrence>* kept = kept_.find(key)) return *kept;
  std::vector<Occurrence> outside;
  outside.reserve(left_out_.stretches(list, stretches_));
  for (Span<Occurrence> stretch : stretches_) outside.insert(outside.end(), stretch.begin(), stretch.end());
  return keep(key, std::move(outside));
}

Span<Occurrence> PatternFinder::keep(uint64_t key, std::vector<Occurrence> list) {
  const size_t bytes = list.capacity() * sizeof(Occurrence);
  return kept_.keep(key, std::move(list), bytes);
}

// Samples a pattern's new list, and stores it for as long as it may be of use.
void PatternFinder::take(Node& node, std::vector<Occurrence> list, size_t searched) {
  if (node.pattern.size == kMaxSymbols) {
    sample(node, list);
  } else if (searched >= kWorthKeeping) {
    sample(node, keep(node.key, std::move(list)));
  } else {
    sample(node, lists_.emplace_back(std::move(list)));
  }
}

void PatternFinder::sample(Node& node, Span<Occurrence> list) {
  const size_t total = left_out_.stretches(list, stretches_), own = list.size() - total;
  if (total && node.pattern.size < kMaxSymbols) {
    node.occurrences = list;
    if (left_out_.copies.size() == 1) node.own = {stretches_[0].end(), own};
    if (total >= kWorthSurveying && recall_survey(node, own)) return;
  }
  const Span<size_t> ranks = start_sample(node, total);
  auto draw = [&](Span<Span<Occurrence>> stretches) {
    Occurrence* out = samples_.extend(node.pattern.samples);
    const size_t* rank = ranks.begin();
    size_t before = 0;
    for (Span<Occurrence> stretch : stretches) {
      if (ranks.empty()) out = std::copy(stretch.begin(), stretch.end(), out);
      for (; rank < ranks.end() && *rank < before + stretch.size(); ++rank) *out++ = stretch[*rank - before];
      before += stretch.size();
    }
  };
  if (!node.pattern.survey_key) return draw(stretches_);
  const Span<Occurrence> early = list.slice(0, total), late = list.slice(own, list.size());
  draw({&early, 1});
  if (own) draw({&late, 1});
}

// Gives the node its place among the samples. Returns the ranks of the occurrences to take; none if all are taken.
Span<size_t> PatternFinder::start_sample(Node& node, size_t total) {
  node.first_sample = samples_.size();
  node.pattern.samples = std::min(total, kMaxSamples);
  if (total <= kMaxSamples) return {};
  for (size_t i = 0; i < kMaxSamples; ++i) ranks_[i] = i * total / kMaxSamples;
  return {ranks_, kMaxSamples};
}

}  // namespace shardtune
