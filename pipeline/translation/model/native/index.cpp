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

// The tables that follow from the words and the links. `Tables` has `sentences`, `target_words`, `links`, and
// totals of the right sizes.
struct Derived {
  template <class Tables>
  Derived(const Tables& index, Span<uint32_t> source_words, bool loose_edges)
      : tokens(source_words.size()),
        source_totals(index.source_totals.size()),
        target_totals(index.target_totals.size()) {
    pairs.reserve(index.sentences.size());
    for (size_t sentence = 0; sentence + 1 < index.sentences.size(); ++sentence) {
      const size_t start = index.sentences[sentence].source;
      const Span<uint32_t> source = source_words.slice(start, index.sentences[sentence + 1].source);
      const Span<uint32_t> target = index.target_of(sentence);
      const Span<Point> links = index.links_of(sentence);
      for (Point link : links) prefetch_in(link_counts.slots(), pair_key(source[link.source], target[link.target]));
      mark_phrases(links, tokens.data() + start, source.size(), target.size(), loose_edges);
      pairs.push_back({key_of_pair(source, target), sentence});
      each_word_link(source, target, links, [&](uint32_t source_word, uint32_t target_word) {
        ++link_counts[pair_key(source_word, target_word)];
        ++source_totals[source_word];
        ++target_totals[target_word];
      });
    }
    std::stable_sort(pairs.begin(), pairs.end());
  }

  std::vector<Token> tokens;
  FlatMap<uint64_t> link_counts;
  std::vector<uint64_t> source_totals, target_totals;
  std::vector<PairKey> pairs;
};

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

void validate_sentences(const Index& index) {
  for (size_t sentence = 0; sentence < index.pairs.size(); ++sentence) {
    const SentenceStart &start = index.sentences[sentence], &end = index.sentences[sentence + 1];
    const uint64_t length = end.source - start.source, target_length = end.target - start.target;
    require_sound(length <= kMaxModelWords && end.source <= index.tokens.size(), "sentences");
    require_sound(target_length <= kMaxModelWords && end.target <= index.target_words.size(), "sentences");
    require_sound(start.links <= end.links && end.links <= index.links.size(), "sentences");
    for (Point link : index.links_of(sentence))
      require_sound(link.source < length && link.target < target_length, "links");
  }
  for (uint32_t word : index.target_words)
    require_sound(word != kNull && word < index.target_totals.size(), "target_words");
}

// The source side's words, which an index holds only as their lists of occurrences.
std::vector<uint32_t> validated_source(const Index& index) {
  require_sound(std::is_sorted(index.word_starts.begin(), index.word_starts.end()), "word_starts");
  std::vector<uint32_t> words(index.tokens.size(), kNull);
  for (uint32_t word = kNull + 1; word < index.source_totals.size(); ++word) {
    int64_t previous = -1;
    for (const Occurrence& occurrence : index.occurrences_of(word)) {
      const bool is_one_word = occurrence.length == 1 && std::count(occurrence.chunks, occurrence.chunks + 3, 0) == 3;
      require_sound(is_one_word && occurrence.start > previous && occurrence.sentence() < index.pairs.size(),
                    "occurrences");
      const size_t place = index.sentences[occurrence.sentence()].source + occurrence.offset();
      require_sound(place < index.sentences[occurrence.sentence() + 1].source, "occurrences");
      words[place] = word;
      previous = occurrence.start;
    }
  }
  require_sound(!std::count(words.begin(), words.end(), kNull), "occurrences");
  return words;
}

template <class Record>
bool have_same_bytes(Span<Record> stored, const std::vector<Record>& derived) {
  static_assert(std::has_unique_object_representations_v<Record>);
  return stored.size() == derived.size() &&
         (stored.empty() || !std::memcmp(stored.begin(), derived.data(), stored.size() * sizeof(Record)));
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

  Derived derived(index, source.sentences.items, loose_edges);
  index.tokens = std::move(derived.tokens);
  index.link_counts.assign(derived.link_counts.slots().begin(), derived.link_counts.slots().end());
  derived.link_counts = {};
  index.source_totals = std::move(derived.source_totals);
  index.target_totals = std::move(derived.target_totals);
  index.pairs = std::move(derived.pairs);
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

void validate(const Index& index) {
  check_sizes(index);
  validate_sentences(index);
  auto is_loose_edge = [](Token token) { return token.low == kUnaligned && (token.phrases_from || token.phrases_to); };
  const bool loose_edges = std::any_of(index.tokens.begin(), index.tokens.end(), is_loose_edge);
  const Derived derived(index, validated_source(index), loose_edges);
  require_sound(have_same_bytes(index.pairs, derived.pairs), "pairs");
  require_sound(have_same_bytes(index.tokens, derived.tokens), "tokens");
  require_sound(have_same_bytes(index.source_totals, derived.source_totals), "source_totals");
  require_sound(have_same_bytes(index.target_totals, derived.target_totals), "target_totals");
  check_slots(index.link_counts, "link_counts");
  size_t links = 0;
  for (const Slot<uint64_t>& slot : index.link_counts) {
    if (!slot.key) continue;
    const uint64_t* count = derived.link_counts.find(slot.key);
    require_sound(count && *count == slot.value, "link_counts");
    ++links;
  }
  require_sound(links == derived.link_counts.size(), "link_counts");
}

}  // namespace shardtune
