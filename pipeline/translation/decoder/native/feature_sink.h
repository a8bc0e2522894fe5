// Where feature functions put their features.
//
// The search needs only their weighted sum, and finds each weight by the hash of the feature's name, which follows
// from the hashes of the name's pieces. A name is spelled out only when a returned candidate is the first to have it.
//
// Features come in bundles, such as all those of one word link. A bundle is made once in a sentence, however many
// hypotheses have it. Its names are looked up as late as possible: among a million names each look-up waits for
// memory, and those of a batch wait together.
#pragma once

#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/decoder/native/vocabulary.h"

namespace shardtune {

// A fixed piece of a feature's name. The text must outlive it.
struct Label {
  constexpr Label(Text text) : text(text), hash(TextHash::of(text)) {}
  Text text;
  TextHash hash;
};

// What a bundle holds the features of. Those before `kRule` are the parts of a rule in its span.
enum class Subject { kSpan, kLink, kUnlinked, kEdge, kGap, kWholeRule, kRule, kNeighbours, kWindow, kTranslation };

class FeatureSink {
 public:
  using Bundle = uint32_t;
  struct Feature {
    uint64_t hash;
    double value;
    int32_t id;           // once it is looked up
    uint32_t pieces_end;  // when listing: in `pieces_`, where those of the next feature start
  };

  explicit FeatureSink(const Vocabulary& vocabulary) : vocabulary(vocabulary) {}

  // Each of these starts a sentence. When scoring, a feature outside any bundle is weighted and added to `score` at
  // once. When listing, every feature must be in a bundle.
  void start_scoring(NameTable& names, Span<double> weights);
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
    if (is_in_bundle_) {
      names_->prefetch(hash_);
      features_.push_back({hash_, value, NameTable::kAbsent, static_cast<uint32_t>(pieces_.size())});
    } else {
      score += weight(hash_) * value;
    }
    hash_ = 0;
  }

  // Features whose whole names are at hand.
  void add_named(const Label& name, double value) { add_named(name.text, name.hash.value, value); }
  void add_named(Text name, uint64_t hash, double value) {
    if (value == 0) return;
    if (is_in_bundle_) return bundle_named(name, hash, value);
    score += weight(hash) * value;
  }
  void add_all(const NameTable& names, Span<RuleFeature> features) {
    if (is_in_bundle_) {
      for (auto [name, value] : features) bundle_named(names[name], names.hash(name), value);
      return;
    }
    double sum = score;
    for (auto [name, value] : features) sum += weight(names.hash(name)) * value;
    score = sum;
  }

  // Appends to `bundles` the bundle of the features that `add_features` adds, which is called only if the bundle is
  // new. So the two numbers must cover all that those features depend on. Bundles cannot be nested.
  template <class AddFeatures>
  void add_bundle(Subject subject, uint64_t first, uint64_t second, AddFeatures add_features) {
    auto [bundle, fresh] = bundle_of_key_.insert(chain_key(chain_key(uint64_t(subject), first), second) | 1);
    if (fresh) {
      bundle = starts_.size() - 1;
      is_in_bundle_ = true;
      add_features();
      is_in_bundle_ = false;
      starts_.push_back(features_.size());
    }
    bundles.push_back(bundle);
  }

  // When scoring: the weighted sum of those in `bundles` from `begin` up to `end`.
  double score_of_bundles(size_t begin, size_t end) {
    if (scores_.size() + 1 < starts_.size()) weigh_new_bundles();
    double sum = 0;
    for (size_t i = begin; i < end; ++i) sum += scores_[bundles[i]];
    return sum;
  }
  // The same for all in `bundles`, which it empties.
  double take_score_of_bundles() {
    const double sum = score_of_bundles(0, bundles.size());
    bundles.clear();
    return sum;
  }

  // When listing: gives every feature its id, adds the new names to the table, and returns the features.
  Span<Feature> name_features();
  // Where a bundle's features start among those. They end where the next bundle's start.
  size_t start_of(Bundle bundle) const { return starts_[bundle]; }

  const Vocabulary& vocabulary;
  double score = 0;
  Stack<Bundle> bundles;

 private:
  static constexpr int kRecentBits = 10;
  struct Recent {
    uint64_t hash;
    double weight;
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
  double weight_of_id(size_t id) const { return id < weights_.size() ? weights_[id] : 0; }
  double look_up(uint64_t hash) const;
  void start(NameTable& names, bool is_listing);
  void bundle_named(Text name, uint64_t hash, double value);
  void weigh_new_bundles();

  bool is_listing_ = false, is_in_bundle_ = false;
  NameTable* names_ = nullptr;
  Span<double> weights_;
  uint64_t hash_ = 0;  // of the name that is being built
  Recent recent_[1 << kRecentBits] = {};
  FlatMap<Bundle> bundle_of_key_;
  Stack<Feature> features_;  // of all bundles, one after another
  Stack<uint32_t> starts_;   // of each bundle in `features_`, and then the end of the last
  Stack<double> scores_;     // of the bundles that have been weighed
  Stack<Text> pieces_;       // of the names of `features_`, when listing
};

}  // namespace shardtune
