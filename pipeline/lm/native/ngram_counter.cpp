#include "pipeline/lm/native/ngram_counter.h"

namespace shardtune {
namespace {

constexpr size_t kAhead = 16;  // steps by which a random access is prefetched

// All places of the text, sorted by the `order` words that begin there, as if the text were a ring. It is a radix
// sort: if places are sorted by n words, those before them need only be sorted by their own word to have n + 1.
std::vector<uint32_t> sorted_places(Span<LmWord> text, size_t words, int order) {
  std::vector<uint32_t> word_starts(words + 1), places(text.size()), earlier(text.size());
  for (LmWord word : text) ++word_starts[word + 1];
  std::partial_sum(word_starts.begin(), word_starts.end(), word_starts.begin());
  std::iota(places.begin(), places.end(), 0);
  for (int pass = 0; pass < order; ++pass) {
    std::vector<uint32_t> next = word_starts;
    for (size_t i = 0; i < places.size(); ++i) {
      if (i + kAhead < places.size()) __builtin_prefetch(&text[places[i + kAhead]]);
      const uint32_t place = (places[i] ? places[i] : text.size()) - 1;
      earlier[next[text[place]]++] = place;
    }
    places.swap(earlier);
  }
  return places;
}

// How the longest n-gram at a place relates to that at the place before it in the sorted order.
struct Overlap {
  uint8_t length;  // up to the order, or to the sentence's end
  uint8_t shared;  // first words
};

std::vector<Overlap> overlaps_of(Span<LmWord> text, Span<uint32_t> places, int order) {
  std::vector<Overlap> overlaps(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    if (i + kAhead < places.size()) __builtin_prefetch(&text[places[i + kAhead]]);
    const LmWord* words = &text[places[i]];
    uint8_t length = 1, shared = 0;
    while (length < order && words[length - 1] != kSentenceEnd) ++length;
    while (i > 0 && shared < length && words[shared] == text[places[i - 1] + shared]) ++shared;
    overlaps[i] = {length, shared};
  }
  return overlaps;
}

// Fills the tables. An n-gram waits in a short queue while its slot is fetched from memory.
class TableWriter {
 public:
  TableWriter(CountTables& tables, size_t ngrams) : tables_(tables) {
    constexpr size_t kOverrun = 4096;  // room for a run of slots past the last home, so that nothing is copied
    tables.layout = {{CountLayout::kVersion, ngrams + ngrams / 4 + 1}};
    tables.packed.reserve(tables.layout[0].homes + kOverrun);
    tables.packed.resize(tables.layout[0].homes + 1);
  }

  void add(uint64_t key, const NgramCount& counts) {
    const uint64_t hash = scramble(key);
    const bool fits = PackedSlot::fits(counts);
    const uint32_t packed = fits ? PackedSlot::pack(counts) : PackedSlot::kLarge | tables_.large.size();
    if (!fits) tables_.large.push_back(counts);
    const PackedSlot* home = &tables_.packed[tables_.layout[0].home_of(hash)];
    __builtin_prefetch(home);
    __builtin_prefetch(home + 5);
    PackedSlot& waiting = queue_[added_++ % kAhead];
    insert(waiting);
    waiting = {static_cast<uint32_t>(hash), static_cast<uint32_t>(hash >> 32), packed};
  }

  void finish() {
    for (const PackedSlot& waiting : queue_) insert(waiting);
  }

 private:
  void insert(PackedSlot moving) {
    std::vector<PackedSlot>& slots = tables_.packed;
    if (!moving.hash()) return;
    size_t at = tables_.layout[0].home_of(moving.hash());
    while (slots[at].hash() > moving.hash()) ++at;
    while (moving.hash()) std::swap(moving, slots[at++]);
    if (at == slots.size()) slots.emplace_back();
  }

  CountTables& tables_;
  PackedSlot queue_[kAhead] = {};
  size_t added_ = 0;
};

// Takes the places in their sorted order. It holds the unfinished records of the n-grams at the latest one.
class Counter {
 public:
  Counter(CountTables& tables, size_t ngrams, size_t words, int order)
      : histogram_(tables.histogram), writer_(tables, ngrams), order_(order), last_followed_by_(words * (order - 1)) {
    histogram_.resize(order);
  }

  void add(const LmWord* words, Overlap overlap) {
    close_down_to(overlap.shared);
    ++place_;
    for (; open_ < overlap.length; ++open_) first_places_[open_ + 1] = place_;
    words_ = words;
    if (words[0] == kSentenceStart) {
      for (int n = 2; n <= open_; ++n) ++records_[n].count;
      return;
    }
    for (int n = 1; n <= std::min(open_, order_ - 1); ++n) {
      uint32_t& last = last_followed_by_[size_t{words[-1]} * (order_ - 1) + n - 1];
      records_[n].count += last != first_places_[n];
      last = first_places_[n];
    }
    if (open_ == order_) ++records_[order_].count;
  }

  void finish() {
    close_down_to(0);
    writer_.add(table_key(0, 0), records_[0]);
    writer_.finish();
  }

 private:
  void close_down_to(int length) {
    for (; open_ > length; --open_) {
      NgramCount &record = records_[open_], &context = records_[open_ - 1];
      context.total += record.count;
      if (record.count > 0) ++context.followers[std::min(record.count, 3u) - 1];
      if (record.count > 0 && record.count <= 4) ++histogram_[open_ - 1][record.count - 1];
      writer_.add(table_key(ngram_key(words_, open_), open_), record);
      record = {};
    }
  }

  std::vector<CountsOfCounts>& histogram_;
  TableWriter writer_;
  const int order_;
  const LmWord* words_ = nullptr;
  int open_ = 0;                               // the length of the longest unfinished n-gram
  uint32_t place_ = 0;                         // in the sorted order, from 1
  NgramCount records_[kMaxOrder + 1] = {};     // by length
  uint32_t first_places_[kMaxOrder + 1] = {};  // by length; an n-gram is known by its first place
  std::vector<uint32_t> last_followed_by_;     // by word and length: the latest n-gram that came after the word
};

}  // namespace

CountTables count_ngrams(Span<LmWord> text, int order) {
  if (text.size() >= UINT32_MAX) throw BadInput("the language model's text is past the limit of 2^32 words");
  const size_t words = text.empty() ? 0 : *std::max_element(text.begin(), text.end()) + 1;
  const std::vector<uint32_t> places = sorted_places(text, words, order);
  const std::vector<Overlap> overlaps = overlaps_of(text, places, order);
  size_t ngrams = 1;
  for (Overlap overlap : overlaps) ngrams += overlap.length - overlap.shared;

  CountTables tables;
  Counter counter(tables, ngrams, words, order);
  for (size_t i = 0; i < places.size(); ++i) {
    if (i + kAhead < places.size()) __builtin_prefetch(&text[places[i + kAhead]]);
    counter.add(&text[places[i]], overlaps[i]);
  }
  counter.finish();
  return tables;
}

}  // namespace shardtune
