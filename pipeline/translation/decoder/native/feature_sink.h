// Where feature functions put their features. The search needs only their weighted sum, which it gets from
// hashes; names are spelled out, and enter the table, only for the rules of the derivations that are
// returned.
#pragma once

#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/decoder/native/vocabulary.h"

namespace shardtune {

// A fixed piece of a feature's name.
struct Label {
  constexpr Label(Text text) : text(text), hash(TextHash::of(text)) {}
  Text text;
  TextHash hash;
};

struct Feature {
  int32_t id;
  double value;
};

class FeatureSink {
 public:
  // With `listed`, features are appended to it; otherwise they are summed into `score`.
  FeatureSink(const Vocabulary& vocabulary, NameTable& names, Span<double> weights, std::vector<Feature>* listed)
      : vocabulary(vocabulary), names_(names), weights_(weights), listed_(listed) {}

  // A name is built piece by piece, and ended by `add`.
  FeatureSink& label(const Label& label) { return piece(label.text, label.hash); }
  FeatureSink& word(Word word) {
    return piece(listed_ ? vocabulary[word] : Text(), vocabulary.traits(word).in_features);
  }
  FeatureSink& number(uint32_t number) {
    if (number >= 10) this->number(number / 10);
    return piece(Text("0123456789").substr(number % 10, 1), TextHash::of_symbol('0' + number % 10));
  }
  void add(double value = 1) {
    add_named(name_, hash_, value);
    if (listed_) name_.clear();
    hash_ = 0;
  }

  void add_named(Text name, uint64_t hash, double value) {
    if (value == 0) return;
    if (listed_) return list(name, hash, value);
    score += recent_weight(hash) * value;
  }
  void add_all(const NameTable& names, Span<RuleFeature> features) {
    double sum = score;
    for (auto [name, value] : features)
      listed_ ? list(names[name], names.hash(name), value) : void(sum += recent_weight(names.hash(name)) * value);
    score = sum;
  }
  void add_named(const Label& name, double value) { add_named(name.text, name.hash.value, value); }

  const Vocabulary& vocabulary;
  double score = 0;

 private:
  static constexpr int kRecentBits = 10;
  struct Recent {
    uint64_t hash;
    double weight;
  };

  FeatureSink& piece(Text text, TextHash hash) {
    hash_ = hash_ * hash.shift + hash.value;
    if (listed_) spell(text);
    return *this;
  }
  double recent_weight(uint64_t hash) {
    Recent& recent = recent_[hash * TextHash::kBase >> (64 - kRecentBits)];
    if (recent.hash != hash) recent = {hash, weight_of(hash)};
    return recent.weight;
  }
  // Out of line, so that the paths of the search stay small.
  [[gnu::noinline]] void spell(Text text) {
    std::transform(text.begin(), text.end(), std::back_inserter(name_), in_feature_name);
  }
  [[gnu::noinline]] void list(Text name, uint64_t hash, double value) {
    listed_->push_back({names_.add(name, hash), value});
  }
  [[gnu::noinline]] double weight_of(uint64_t hash) const {
    size_t id = names_.find_hash(hash);
    return id < weights_.size() ? weights_[id] : 0;
  }

  Recent recent_[1 << kRecentBits] = {};
  NameTable& names_;
  Span<double> weights_;
  std::vector<Feature>* listed_;
  std::string name_;
  uint64_t hash_ = 0;
};

// Features that a rule has wherever it is used.
class FeatureFunction {
 public:
  virtual ~FeatureFunction() = default;
  virtual void of_group(RuleRef, FeatureSink&) {}  // those that follow from the source side alone
  virtual void of_rule(RuleRef, FeatureSink&) {}
};

}  // namespace shardtune
