#include "pipeline/translation/model/native/index.h"

namespace shardtune {
namespace {

constexpr Token kNoLinks{0, 0, kUnaligned, 0};

void widen(Token& token, uint8_t low, uint8_t high) {
  token.low = std::min(token.low, low);
  token.high = std::max(token.high, high);
}

void mark_phrases(Span<Point> links, Token* tokens, size_t length) {
  Token targets[kMaxModelWords];
  std::fill(std::begin(targets), std::end(targets), kNoLinks);
  for (Point link : links) {
    widen(tokens[link.source], link.target, link.target);
    widen(targets[link.target], link.source, link.source);
  }
  for (size_t first = 0; first < length; ++first) {
    Token span = kNoLinks;
    for (size_t last = first; tokens[first].low != kUnaligned && last < std::min<size_t>(length, first + kMaxSpan);
         ++last) {
      widen(span, tokens[last].low, tokens[last].high);
      auto leaves = [&](Token t) { return t.low != kUnaligned && (t.low < first || t.high > last); };
      if (span.high + 1u - span.low > kMaxSpan) break;
      if (tokens[last].low == kUnaligned || std::any_of(targets + span.low, targets + span.high + 1, leaves)) continue;
      tokens[first].phrases_from |= 1 << (last - first);
      tokens[last].phrases_to |= 1 << (last - first);
    }
  }
}

void invert(const Side& source, IndexTables<Owned>& index) {
  index.word_starts.assign(source.vocabulary.size() + 1, 0);
  for (uint32_t word : source.sentences.items) ++index.word_starts[word + 1];
  std::partial_sum(index.word_starts.begin(), index.word_starts.end(), index.word_starts.begin());
  std::vector<uint64_t> next = index.word_starts;
  index.occurrences.resize(source.sentences.items.size());
  for (uint32_t s = 0; s < source.sentences.size(); ++s)
    for (uint32_t i = 0; i < source.sentences[s].size(); ++i)
      index.occurrences[next[source.sentences[s][i]]++] = {s << 8 | i, {}, 1};
}

}  // namespace

uint64_t key_of_pair(Span<uint32_t> source, Span<uint32_t> target) {
  uint64_t key = std::accumulate(source.begin(), source.end(), uint64_t{source.size()}, chain_key);
  return std::accumulate(target.begin(), target.end(), key, chain_key);
}

IndexTables<Owned> build_index(const NumberedBitext& bitext, const Alignment& alignment) {
  IndexTables<Owned> index;
  const Side &source = bitext.source, &target = bitext.target;
  index.source_names.assign(source.vocabulary.packed().begin(), source.vocabulary.packed().end());
  index.target_names.assign(target.vocabulary.packed().begin(), target.vocabulary.packed().end());
  index.target_words = target.sentences.items;
  index.links = alignment.items;
  index.tokens.assign(source.sentences.items.size(), kNoLinks);
  index.source_totals.resize(source.vocabulary.size());
  index.target_totals.resize(target.vocabulary.size());
  FlatMap<uint64_t> link_counts;
  for (size_t s = 0; s <= bitext.size(); ++s)
    index.sentences.push_back({source.sentences.starts[s], target.sentences.starts[s], alignment.starts.at(s)});
  for (size_t s = 0; s < bitext.size(); ++s) {
    mark_phrases(alignment[s], &index.tokens[source.sentences.starts[s]], source.sentences[s].size());
    index.pairs.push_back({key_of_pair(source.sentences[s], target.sentences[s]), s});
    each_word_link(source.sentences[s], target.sentences[s], alignment[s], [&](uint32_t f, uint32_t e) {
      ++link_counts[pair_key(f, e)], ++index.source_totals[f], ++index.target_totals[e];
    });
  }
  std::stable_sort(index.pairs.begin(), index.pairs.end());
  index.link_counts.assign(link_counts.slots().begin(), link_counts.slots().end());
  invert(source, index);
  return index;
}

}  // namespace shardtune
