// The aligned corpus, laid out so that rules can be extracted for one sentence at a time.
#pragma once

#include <cstddef>

#include "pipeline/native/stored.h"
#include "pipeline/translation/model/native/numbered_bitext.h"

namespace shardtune {

constexpr uint32_t kMaxSpan = 15;  // of an occurrence, on either side
constexpr uint8_t kUnaligned = 255;

// A place where a source pattern stands. Lists of them are sorted.
struct Occurrence {
  uint32_t start;     // sentence << 8 | offset
  uint8_t chunks[3];  // where each run of words begins, from the start
  uint8_t length;

  uint32_t sentence() const { return start >> 8; }
  uint32_t offset() const { return start & 255; }
};

// A source word of the corpus. A phrase is a span that is consistent with the alignment, has a link, and keeps
// to kMaxSpan on both sides. It begins and ends on aligned words, unless the index was built with loose edges.
struct Token {
  uint16_t phrases_from, phrases_to;  // bit n: the n + 1 words that begin, or end, here are a phrase
  uint8_t low, high;                  // its first and last linked target word; kUnaligned and 0 for none
};

// Where a sentence begins in `tokens`, `target_words` and `links`.
struct SentenceStart {
  uint64_t source, target, links;
};

// A sentence under its `key_of_pair`.
struct PairKey {
  uint64_t key, sentence;
  bool operator<(const PairKey& other) const { return key < other.key; }
};

static_assert(is_stored_in<Occurrence>(8) && offsetof(Occurrence, chunks) == 4 && offsetof(Occurrence, length) == 7);
static_assert(is_stored_in<Token>(6) && offsetof(Token, phrases_to) == 2 && offsetof(Token, high) == 5);
static_assert(is_stored_in<SentenceStart>(24) && offsetof(SentenceStart, links) == 16);
static_assert(is_stored_in<PairKey>(16) && offsetof(PairKey, sentence) == 8);
static_assert(is_stored_in<Point>(2) && offsetof(Point, target) == 1);
static_assert(is_stored_in<Slot<uint64_t>>(16));

// The tables of an index file: `Owned` while they are built, and `Span`s of the mapped file when they are used.
template <template <class> class Table>
struct IndexTables {
  Table<char> source_names, target_names;  // by id, each ended by a zero byte
  Table<SentenceStart> sentences;          // and one past the last
  Table<Token> tokens;
  Table<uint32_t> target_words;
  Table<Point> links;
  Table<Occurrence> occurrences;                 // by word
  Table<uint64_t> word_starts;                   // in `occurrences`
  Table<Slot<uint64_t>> link_counts;             // by `pair_key`, with those of unaligned words to kNull
  Table<uint64_t> source_totals, target_totals;  // of `link_counts`, by word
  Table<PairKey> pairs;                          // sorted, to find the copies of a pair

  Span<Occurrence> occurrences_of(uint32_t word) const {
    return Span<Occurrence>(occurrences).slice(word_starts[word], word_starts[word + 1]);
  }
  Span<uint32_t> target_of(size_t sentence) const {
    return Span<uint32_t>(target_words).slice(sentences[sentence].target, sentences[sentence + 1].target);
  }
  Span<Point> links_of(size_t sentence) const {
    return Span<Point>(links).slice(sentences[sentence].links, sentences[sentence + 1].links);
  }
  template <class Visit>
  void each(Visit visit) {
    visit("source_names", source_names);
    visit("target_names", target_names);
    visit("sentences", sentences);
    visit("tokens", tokens);
    visit("target_words", target_words);
    visit("links", links);
    visit("occurrences", occurrences);
    visit("word_starts", word_starts);
    visit("link_counts", link_counts);
    visit("source_totals", source_totals);
    visit("target_totals", target_totals);
    visit("pairs", pairs);
  }
};

template <class T>
using Owned = std::vector<T>;
using Index = IndexTables<Span>;

// Where each sentence's words begin in `tokens` and `target_words`. The search reads this for every occurrence, and
// unlike `sentences`, whose records are six times as long, it stays in the processor's cache.
struct CompactStarts {
  static_assert(kMaxModelWords * kMaxModelSentences <= UINT32_MAX);
  explicit CompactStarts(const Index& index) {
    source.reserve(index.sentences.size());
    target.reserve(index.sentences.size());
    for (const SentenceStart& start : index.sentences) {
      source.push_back(start.source);
      target.push_back(start.target);
    }
  }
  std::vector<uint32_t> source, target;
};

// With `loose_edges`, a phrase may begin and end on source words that have no link.
IndexTables<Owned> build_index(const NumberedBitext& bitext, const Alignment& alignment, bool loose_edges = false);

// Throws BadInput if the tables do not fit together. It reads none but the names.
void check_sizes(const Index& index);

uint64_t key_of_pair(Span<uint32_t> source, Span<uint32_t> target);

// Visits the two words of each link, and each unaligned word with kNull.
template <class Visit>
void each_word_link(Span<uint32_t> source, Span<uint32_t> target, Span<Point> links, Visit visit) {
  bool source_linked[kMaxModelWords] = {}, target_linked[kMaxModelWords] = {};
  for (Point link : links) {
    source_linked[link.source] = target_linked[link.target] = true;
    visit(source[link.source], target[link.target]);
  }
  for (size_t i = 0; i < source.size(); ++i)
    if (!source_linked[i]) visit(source[i], kNull);
  for (size_t j = 0; j < target.size(); ++j)
    if (!target_linked[j]) visit(kNull, target[j]);
}

}  // namespace shardtune
