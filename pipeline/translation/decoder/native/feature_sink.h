// Where feature functions put their features.
//
// The search needs only their weighted sum, and finds each weight by the hash of the feature's name, which follows
// from the hashes of the name's pieces. A name is spelled out only when a returned candidate is the first to have it.
#pragma once

#include <utility>

#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/decoder/native/vocabulary.h"

namespace shardtune {

// A fixed piece of a feature's name. The text must outlive it.
struct Label {
  constexpr Label(Text text) : text(text), hash(TextHash::of(text)) {}
  Text text;
  TextHash hash;
};

struct Feature {
  int32_t id;
  double value;
};

// A key for `FeatureSink::remembering`. Each caller has a tag of its own.
inline uint64_t memo_key(uint64_t tag, uint64_t first, uint64_t second) {
  return chain_key(chain_key(tag, first), second);
}

class FeatureSink {
 public:
  explicit FeatureSink(const Vocabulary& vocabulary) : vocabulary(vocabulary) {}

  // From now on, features are weighted and summed into `score`.
  void start_scoring(NameTable& names, Span<double> weights);
  // From now on, features are appended to `listed`, and new ones enter `names`.
  void start_listing(NameTable& names);

  // A name is built piece by piece, and ended by `add`.
  FeatureSink& label(const Label& label) { return piece(label.text, label.hash); }
  FeatureSink& word(Word word) {
    return piece(is_listing_ ? vocabulary[word] : Text(), vocabulary.traits(word).in_features);
  }
  FeatureSink& number(uint32_t number) {
    if (number >= 10) this->number(number / 10);
    return piece(Text("0123456789").substr(number % 10, 1), TextHash::of_symbol('0' + number % 10));
  }
  void add(double value = 1) {
    if (is_listing_) {
      list_pieces(value);
    } else {
      score += weight(hash_) * value;
    }
    hash_ = 0;
  }

  // Features whose whole names are at hand.
  void add_named(const Label& name, double value) { add_named(name.text, name.hash.value, value); }
  void add_named(Text name, uint64_t hash, double value) {
    if (value == 0) return;
    if (is_listing_) return list(name, hash, value);
    score += weight(hash) * value;
  }
  void add_all(const NameTable& names, Span<RuleFeature> features) {
    if (is_listing_) {
      for (auto [name, value] : features) list(names[name], names.hash(name), value);
      return;
    }
    double sum = score;
    for (auto [name, value] : features) sum += weight(names.hash(name)) * value;
    score = sum;
  }

  // Adds what `add_features` adds, but calls it only the first time in a sentence that `key` is given. The key must
  // cover all that those features depend on. Calls cannot be nested.
  template <class AddFeatures>
  void remembering(uint64_t key, AddFeatures add_features) {
    auto [memo, fresh] = memos_.insert(key | 1);
    if (fresh) {
      const double score_before = std::exchange(score, 0);
      const size_t listed_before = listed.size();
      add_features();
      end_memo(memo, score_before, listed_before);
    } else if (is_listing_) {
      std::copy_n(remembered_.data() + memo.listed.begin, memo.listed.size, listed.extend(memo.listed.size));
    } else {
      score += memo.score;
    }
  }

  const Vocabulary& vocabulary;
  double score = 0;
  Stack<Feature> listed;

 private:
  static constexpr int kRecentBits = 10;
  struct Recent {
    uint64_t hash;
    double weight;
  };
  union Memo {
    double score;
    struct {
      uint32_t begin, size;  // in `remembered_`
    } listed;
  };

  FeatureSink& piece(Text text, TextHash hash) {
    hash_ = hash_ * hash.shift + hash.value;
    if (is_listing_) pieces_.push_back(text);
    return *this;
  }
  double weight(uint64_t hash) {
    Recent& recent = recent_[hash * TextHash::kBase >> (64 - kRecentBits)];
    if (recent.hash != hash) recent = {hash, look_up(hash)};
    return recent.weight;
  }
  void start(NameTable& names, bool is_listing);
  double look_up(uint64_t hash) const;
  void list(Text name, uint64_t hash, double value);
  void list_pieces(double value);
  void end_memo(Memo& memo, double score_before, size_t listed_before);

  bool is_listing_ = false;
  NameTable* names_ = nullptr;
  Span<double> weights_;
  uint64_t hash_ = 0;   // of the name that is being built
  Stack<Text> pieces_;  // of that name, when listing
  Recent recent_[1 << kRecentBits] = {};
  FlatMap<Memo> memos_;
  Stack<Feature> remembered_;
};

}  // namespace shardtune
