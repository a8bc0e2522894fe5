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
  names_ = &names;
  hash_ = 0;
  pieces_.clear();
  listed.clear();
  remembered_.clear();
  memos_.clear();
}

double FeatureSink::look_up(uint64_t hash) const {
  size_t id = names_->find_hash(hash);
  return id < weights_.size() ? weights_[id] : 0;
}

void FeatureSink::list(Text name, uint64_t hash, double value) { listed.push_back({names_->add(name, hash), value}); }

void FeatureSink::list_pieces(double value) {
  int32_t id = names_->find_hash(hash_);
  if (id == NameTable::kAbsent) {
    std::string name;
    for (size_t i = 0; i < pieces_.size(); ++i) name.append(pieces_[i]);
    std::transform(name.begin(), name.end(), name.begin(), in_feature_name);
    id = names_->add(name, hash_);
  }
  listed.push_back({id, value});
  pieces_.clear();
}

void FeatureSink::end_memo(Memo& memo, double score_before, size_t listed_before) {
  if (is_listing_) {
    memo.listed = {static_cast<uint32_t>(remembered_.size()), static_cast<uint32_t>(listed.size() - listed_before)};
    std::copy_n(listed.data() + listed_before, memo.listed.size, remembered_.extend(memo.listed.size));
  } else {
    memo.score = score;
    score += score_before;
  }
}

}  // namespace shardtune
