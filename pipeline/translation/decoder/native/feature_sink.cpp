#include "pipeline/translation/decoder/native/feature_sink.h"

namespace shardtune {

void FeatureSink::start_scoring(NameTable& names, Span<double> weights) {
  start(names, false);
  weights_ = weights;
  std::fill(std::begin(recent_), std::end(recent_), Recent{0, 0});
}

void FeatureSink::start_listing(NameTable& names) { start(names, true); }

void FeatureSink::start(NameTable& names, bool is_listing) {
  is_listing_ = is_listing;
  is_in_bundle_ = false;
  names_ = &names;
  hash_ = 0;
  bundles.clear();
  bundle_of_key_.clear();
  features_.clear();
  starts_.clear();
  starts_.push_back(0);
  scores_.clear();
  pieces_.clear();
}

double FeatureSink::look_up(uint64_t hash) const { return weight_of_id(names_->find_hash(hash)); }

void FeatureSink::bundle_named(Text name, uint64_t hash, double value) {
  const int32_t id = is_listing_ ? names_->add(name, hash) : NameTable::kAbsent;
  features_.push_back({hash, value, id, static_cast<uint32_t>(pieces_.size())});
}

void FeatureSink::weigh_new_bundles() {
  for (size_t i = starts_[scores_.size()]; i < features_.size(); ++i) {
    const size_t id = features_[i].id = names_->find_hash(features_[i].hash);
    __builtin_prefetch(weights_.begin() + std::min(id, weights_.size()));
  }
  for (Bundle bundle = scores_.size(); bundle + 1 < starts_.size(); ++bundle) {
    double sum = 0;
    for (size_t i = starts_[bundle]; i < starts_[bundle + 1]; ++i)
      sum += weight_of_id(features_[i].id) * features_[i].value;
    scores_.push_back(sum);
  }
}

Span<FeatureSink::Feature> FeatureSink::name_features() {
  std::string name;
  for (size_t i = 0; i < features_.size(); ++i) {
    Feature& feature = features_[i];
    if (feature.id == NameTable::kAbsent) feature.id = names_->find_hash(feature.hash);
    if (feature.id != NameTable::kAbsent) continue;
    name.clear();
    for (size_t j = i ? features_[i - 1].pieces_end : 0; j < feature.pieces_end; ++j) name.append(pieces_[j]);
    std::transform(name.begin(), name.end(), name.begin(), in_feature_name);
    feature.id = names_->add(name, feature.hash);
  }
  return {features_.data(), features_.size()};
}

}  // namespace shardtune
