#include "pipeline/translation/model/native/link_chain.h"

namespace shardtune {
namespace {

using Four = float __attribute__((vector_size(16)));

Four load(const float* from) {
  Four values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

void store(float* to, Four values) { std::memcpy(to, &values, sizeof values); }

float sum_of(Four values) { return (values[0] + values[1]) + (values[2] + values[3]); }

// For each place, the sum of the values that lie more than kNear places before it, and of those after it.
void far_sums(const float* values_before, const float* values_after, size_t end, float* before, float* after) {
  float sum_before = 0, sum_after = 0;
  for (size_t step = 0; step + kNear < end; ++step) {
    sum_before += values_before[step];
    sum_after += values_after[end - step];
    before[step + kNear + 1] = sum_before;
    after[end - step - kNear - 1] = sum_after;
  }
}

}  // namespace

void LinkChain::start(size_t given_words, size_t generated_words) {
  end_ = given_words + 1;
  words_ = generated_words;
  width_ = (end_ + 4) / 4 * 4;
  emissions_.assign((words_ + 1) * width_, 0);
  posteriors_.resize(emissions_.size());
  reached_.resize(emissions_.size() + width_);
  // One more word, which only the end can generate, makes the last link jump there.
  emissions_[words_ * width_ + end_] = 1;
  unlinked_[words_] = 0;
  for (Row& row : jumps_) std::fill(places(row) + end_, places(row) + width_ + kMargin, 0);
}

void LinkChain::set_jumps(size_t place, const Jumps& weights) {
  const int from = place, end = end_;
  const int far_back = std::max(0, from - kNear - 1), far_ahead = std::max(0, end - from - kNear);  // places
  Jumps possible{};
  for (int jump = std::max(-kNear, 1 - from); jump <= std::min(kNear, end - from); ++jump)
    possible[jump + kNear] = weights[jump + kNear];
  if (far_back) possible[kFarBack] = weights[kFarBack];
  if (far_ahead) possible[kFarAhead] = weights[kFarAhead];
  const float scale = 1 / std::accumulate(possible.begin(), possible.end(), 0.0f);
  if (far_back) possible[kFarBack] /= far_back;
  if (far_ahead) possible[kFarAhead] /= far_ahead;
  for (size_t kind = 0; kind < possible.size(); ++kind) places(jumps_[kind])[place] = possible[kind] * scale;
}

void LinkChain::infer_without_jumps() {
  for (size_t word = 0; word < words_; ++word) {
    Four sums{};
    for (size_t at = 0; at < width_; at += 4) sums += load(&emissions_[word * width_ + at]);
    const float scale = 1 / (sum_of(sums) + unlinked_[word] * given_words());
    for (size_t at = 0; at < width_; at += 4)
      store(&posteriors_[word * width_ + at], load(&emissions_[word * width_ + at]) * scale);
  }
}

void LinkChain::infer() {
  forward();
  backward<false>();
}

void LinkChain::infer_and_count_jumps() {
  forward();
  for (Row& row : jump_sums_) std::fill_n(places(row), width_, 0);
  backward<true>();
}

// Row w of `reached_` becomes the distribution of the last link's place before word w, given the words so far.
// That of `posteriors_` becomes the probability that word w is linked to each place, given the words up to it.
void LinkChain::forward() {
  Row last{}, leaving_ahead{}, leaving_back{}, from_before{}, from_after{};
  places(last)[0] = 1;
  std::copy_n(places(last), width_, reached_.begin());
  for (size_t word = 0; word <= words_; ++word) {
    float *before = places(last), *linked = &posteriors_[word * width_];
    for (size_t at = 0; at < width_; at += 4) {
      store(places(leaving_ahead) + at, load(before + at) * load(places(jumps_[kFarAhead]) + at));
      store(places(leaving_back) + at, load(before + at) * load(places(jumps_[kFarBack]) + at));
    }
    far_sums(places(leaving_ahead), places(leaving_back), end_, places(from_before), places(from_after));
    Four sums{};
    for (size_t at = 0; at < width_; at += 4) {
      Four arriving = load(places(from_before) + at) + load(places(from_after) + at);
      for (int jump = -kNear; jump <= kNear; ++jump)
        arriving += load(before + at - jump) * load(places(jumps_[jump + kNear]) + at - jump);
      arriving *= load(&emissions_[word * width_ + at]);
      store(linked + at, arriving);
      sums += arriving;
    }
    const float scale = scales_[word] = 1 / (sum_of(sums) + unlinked_[word]), staying = unlinked_[word] * scale;
    if (before[0] < 1e-20f) before[0] = 0;  // nothing returns to the start, and denormal numbers are slow
    for (size_t at = 0; at < width_; at += 4) {
      const Four arrived = load(linked + at) * scale, after = arrived + load(before + at) * staying;
      store(linked + at, arrived);
      store(before + at, after);
      store(&reached_[(word + 1) * width_ + at], after);
    }
  }
}

template <bool kCountsJumps>
void LinkChain::backward() {
  Row rest{}, landing{}, far_back{}, far_ahead{};  // `rest` is the scaled probability of the words after this one
  places(rest)[end_] = 1;
  for (size_t word = words_ + 1; word-- > 0;) {
    float* linked = &posteriors_[word * width_];
    for (size_t at = 0; at < width_; at += 4) {
      store(linked + at, load(linked + at) * load(places(rest) + at));
      store(places(landing) + at, load(&emissions_[word * width_ + at]) * load(places(rest) + at) * scales_[word]);
    }
    far_sums(places(landing), places(landing), end_, places(far_back), places(far_ahead));
    const float staying = unlinked_[word] * scales_[word];
    for (size_t at = 0; at < width_; at += 4) {
      const Four reached = load(&reached_[word * width_ + at]);
      Four sum = load(places(rest) + at) * staying;
      auto add = [&](int kind, Four onward) {
        sum += load(places(jumps_[kind]) + at) * onward;
        float* counted = places(jump_sums_[kind]) + at;
        if constexpr (kCountsJumps) store(counted, load(counted) + reached * onward);
      };
      for (int jump = -kNear; jump <= kNear; ++jump) add(jump + kNear, load(places(landing) + at + jump));
      add(kFarBack, load(places(far_back) + at));
      add(kFarAhead, load(places(far_ahead) + at));
      store(places(rest) + at, sum);
    }
  }
}

float LinkChain::unlinked_posterior(size_t word) const {
  Four linked{};
  for (size_t at = 0; at < width_; at += 4) linked += load(&posteriors_[word * width_ + at]);
  return std::max(0.0f, 1 - sum_of(linked));
}

}  // namespace shardtune
