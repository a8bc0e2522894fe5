// The contract between the search and an n-gram language model.
#pragma once

#include "pipeline/native/stored.h"

namespace shardtune {

using LmWord = uint32_t;
constexpr LmWord kUnknown = 0;
constexpr int kMaxOrder = 12;

// What a language model says of an n-gram that it holds.
struct Ngram {
  float logp;     // log10 p(last word | the others)
  float backoff;  // log10 of what it leaves to shorter contexts, as a context
  // A model that interpolates when asked carries these from one look-up to the next.
  float probability, leftover, total;
};

// KenLM's probing files hold only hashes, so all our models use its keys: a unigram's key is its word, and
// that of a longer n-gram follows from its suffix and its first word.
inline uint64_t extend_key(uint64_t suffix, LmWord first) {
  return (suffix * 8978948897894561157ULL) ^ ((first + 1ULL) * 17894857484156487943ULL);
}

inline uint64_t ngram_key(const LmWord* words, int order) {
  uint64_t key = words[order - 1];
  for (int i = order - 2; i >= 0; --i) key = extend_key(key, words[i]);
  return key;
}

// MurmurHash64A with seed 0, by which those files know their words.
inline uint64_t word_key(Text word) {
  constexpr uint64_t kFactor = 0xc6a4a7935bd1e995;
  auto fold = [](uint64_t bits) { return bits ^ bits >> 47; };
  uint64_t key = word.size() * kFactor;
  for (size_t at = 0; at < word.size(); at += 8) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, word.data() + at, std::min<size_t>(8, word.size() - at));
    key = (key ^ (at + 8 <= word.size() ? fold(bytes * kFactor) * kFactor : bytes)) * kFactor;
  }
  return fold(fold(key) * kFactor);
}

static_assert(is_stored_in<Slot<uint64_t>>(16) && offsetof(Slot<uint64_t>, value) == 8);

// A language model, as the fragment scorer asks it. It holds every prefix and every suffix of each of its n-grams.
class NgramModel {
 public:
  NgramModel(int order, Span<Slot<uint64_t>> words) : order_(order), words_(words) {
    if (order < 1 || order > kMaxOrder) throw BadInput("its order is damaged; copy or prepare it again");
    check_size(words, "words");
  }
  virtual ~NgramModel() = default;

  int order() const { return order_; }
  LmWord sentence_start() const { return lookup("<s>"); }
  LmWord sentence_end() const { return lookup("</s>"); }
  // In running text, the markers are words like any other, and unknown.
  LmWord word(Text text) const { return text == "<s>" || text == "</s>" ? kUnknown : lookup(text); }

  // The n-gram of no words: the suffix and the context of a unigram.
  virtual Ngram empty() const { return {}; }
  // Hints that `find` may soon be asked for this key.
  virtual void prefetch(uint64_t) const {}
  // `suffix` lacks the n-gram's first word, and `context` its last. Always finds <unk> and the markers.
  virtual bool find(uint64_t key, int order, const Ngram& suffix, const Ngram& context, Ngram& found) const = 0;

 private:
  LmWord lookup(Text text) const {
    const uint64_t* id = find_in(words_, word_key(text));
    return id ? *id : kUnknown;
  }

  int order_;
  Span<Slot<uint64_t>> words_;
};

}  // namespace shardtune
