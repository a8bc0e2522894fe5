#include "pipeline/translation/model/native/index.h"

namespace shardtune {
namespace {

constexpr Token kNoLinks{0, 0, kUnaligned, 0};

void widen(Token& token, uint8_t low, uint8_t high) {
  token.low = std::min(token.low, low);
  token.high = std::max(token.high, high);
}

// Sets a sentence's tokens from its links.
void mark_phrases(Span<Point> links, Token* tokens, size_t length, size_t target_length, bool loose_edges) {
  Token targets[kMaxModelWords];  // each one's first and last linked source word
  std::fill_n(tokens, length, kNoLinks);
  std::fill_n(targets, target_length, kNoLinks);
  for (Point link : links) {
    widen(tokens[link.source], link.target, link.target);
    widen(targets[link.target], link.source, link.source);
  }
  for (size_t first = 0; first < length; ++first) {
    if (!loose_edges && tokens[first].low == kUnaligned) continue;
    size_t begin = 0, end = 0;     // the target words that the span covers
    Token linked_back = kNoLinks;  // the source words that those are linked to
    auto cover = [&](size_t target) { widen(linked_back, targets[target].low, targets[target].high); };
    for (size_t last = first; last < std::min<size_t>(length, first + kMaxSpan); ++last) {
      if (tokens[last].low != kUnaligned) {
        if (begin == end) begin = end = tokens[last].low;
        while (begin > tokens[last].low) cover(--begin);
        while (end <= tokens[last].high) cover(end++);
      } else if (!loose_edges || begin == end) {
        continue;
      }
      if (end - begin > kMaxSpan || linked_back.low < first) break;
      if (linked_back.high > last) continue;
      tokens[first].phrases_from |= 1 << (last - first);
      tokens[last].phrases_to |= 1 << (last - first);
    }
  }
}

// Fills the tables that follow from the words and the links.
void derive(const Side& source_side, bool loose_edges, IndexTables<Owned>& index) {
  FlatMap<uint64_t> link_counts;
  index.tokens.resize(source_side.sentences.items.size());
  index.pairs.reserve(source_side.sentences.size());
  for (size_t sentence = 0; sentence < source_side.sentences.size(); ++sentence) {
    const Span<uint32_t> source = source_side.sentences[sentence], target = index.target_of(sentence);
    const Span<Point> links = index.links_of(sentence);
    for (Point link : links) prefetch_in(link_counts.slots(), pair_key(source[link.source], target[link.target]));
    Token* tokens = index.tokens.data() + index.sentences[sentence].source;
    mark_phrases(links, tokens, source.size(), target.size(), loose_edges);
    index.pairs.push_back({key_of_pair(source, target), sentence});
    each_word_link(source, target, links, [&](uint32_t source_word, uint32_t target_word) {
      ++link_counts[pair_key(source_word, target_word)];
      ++index.source_totals[source_word];
      ++index.target_totals[target_word];
    });
  }
  std::stable_sort(index.pairs.begin(), index.pairs.end());
  index.link_counts.assign(link_counts.slots().begin(), link_counts.slots().end());
}

// Lists each source word's occurrences.
void invert(const Side& source, IndexTables<Owned>& index) {
  index.word_starts.assign(source.vocabulary.size() + 1, 0);
  for (uint32_t word : source.sentences.items) ++index.word_starts[word + 1];
  std::partial_sum(index.word_starts.begin(), index.word_starts.end(), index.word_starts.begin());
  std::vector<uint64_t> next = index.word_starts;
  index.occurrences.resize(source.sentences.items.size());
  for (uint32_t sentence = 0; sentence < source.sentences.size(); ++sentence) {
    const Span<uint32_t> words = source.sentences[sentence];
    for (uint32_t i = 0; i < words.size(); ++i) index.occurrences[next[words[i]]++] = {sentence << 8 | i, {}, 1};
  }
}

}  // namespace

uint64_t key_of_pair(Span<uint32_t> source, Span<uint32_t> target) {
  const uint64_t key = std::accumulate(source.begin(), source.end(), uint64_t{source.size()}, chain_key);
  return std::accumulate(target.begin(), target.end(), key, chain_key);
}

IndexTables<Owned> build_index(const NumberedBitext& bitext, const Alignment& alignment, bool loose_edges) {
  IndexTables<Owned> index;
  const Side &source = bitext.source, &target = bitext.target;
  index.source_names.assign(source.vocabulary.packed().begin(), source.vocabulary.packed().end());
  index.target_names.assign(target.vocabulary.packed().begin(), target.vocabulary.packed().end());
  index.target_words = target.sentences.items;
  index.links = alignment.items;
  index.source_totals.resize(source.vocabulary.size());
  index.target_totals.resize(target.vocabulary.size());
  for (size_t s = 0; s <= bitext.size(); ++s)
    index.sentences.push_back({source.sentences.starts[s], target.sentences.starts[s], alignment.starts.at(s)});

  derive(source, loose_edges, index);
  invert(source, index);
  return index;
}

void check_sizes(const Index& index) {
  auto count_names = [](Span<char> names) -> size_t { return std::count(names.begin(), names.end(), '\0'); };
  require_sound(!index.source_totals.empty() && count_names(index.source_names) == index.source_totals.size(),
                "source_names");
  require_sound(!index.target_totals.empty() && count_names(index.target_names) == index.target_totals.size(),
                "target_names");
  require_sound(index.pairs.size() <= kMaxModelSentences && index.sentences.size() == index.pairs.size() + 1, "pairs");
  const SentenceStart &first = index.sentences[0], &end = index.sentences[index.pairs.size()];
  require_sound(first.source == 0 && first.target == 0 && first.links == 0, "sentences");
  require_sound(
      end.source == index.tokens.size() && end.target == index.target_words.size() && end.links == index.links.size(),
      "sentences");
  require_sound(index.occurrences.size() == index.tokens.size(), "occurrences");
  require_sound(index.word_starts.size() == index.source_totals.size() + 1 &&
                    index.word_starts[index.source_totals.size()] == index.occurrences.size(),
                "word_starts");
  check_size(index.link_counts, "link_counts");
}

}  // namespace shardtune
