#include "pipeline/translation/model/native/aligner.h"

#include <memory>

#include "pipeline/translation/model/native/symmetrize.h"

namespace shardtune {
namespace {

constexpr float kLeastCounted = 1e-4;  // for the product of a link's two posteriors

}  // namespace

Aligner::Aligner(const Side& source, const Side& target)
    : pairs_(source, target), sides_{{source, pairs_.totals[kSourceSide]}, {target, pairs_.totals[kTargetSide]}} {}

void Aligner::load(size_t sentence, bool with_jumps, Work& work) const {
  for (int side : kSides) work.words[side] = sides_[side].sentence(sentence);
  work.matcher.match(work.words[kSourceSide], work.words[kTargetSide]);
  for (int side : kSides) {
    work.chains[side].start(work.words[side].size(), work.words[1 - side].size());
    set_emissions(side, work);
    if (with_jumps) sides_[side].set_jumps(work.words[side], work.chains[side]);
  }
}

void Aligner::set_emissions(int given_side, Work& work) const {
  const int generated_side = 1 - given_side;
  const Span<uint32_t> given = work.words[given_side], generated = work.words[generated_side];
  LinkChain& chain = work.chains[given_side];
  float smoothings[kMaxModelWords], scales[kMaxModelWords];
  for (size_t i = 0; i < given.size(); ++i) {
    smoothings[i] = sides_[given_side][given[i]].smoothing;
    scales[i] = sides_[given_side][given[i]].scale;
  }
  for (size_t j = 0; j < generated.size(); ++j) {
    const SideModel::Word word = sides_[generated_side][generated[j]];
    chain.set_unlinked(j, word.unlinked);
    float* emissions = chain.emissions(j);
    for (size_t i = 0; i < given.size(); ++i) emissions[i] = smoothings[i] * word.frequency;
  }
  for (const PairCounts::Match& match : work.matcher.matches()) {
    const size_t i = match.positions[given_side];
    chain.emissions(match.positions[generated_side])[i] += match.count * scales[i];
  }
}

// A link counts by the geometric mean of its two posteriors, so only as far as the directions agree. Their product,
// which the paper takes, leaves too few links where one word translates several.
void Aligner::count_links(const Work& work) {
  for (const PairCounts::Match& match : work.matcher.matches()) {
    const auto [source, target] = match.positions;
    const float both =
        work.chains[kSourceSide].posteriors(target)[source] * work.chains[kTargetSide].posteriors(source)[target];
    if (both >= kLeastCounted) pairs_.expect(match.pair, std::sqrt(both));
  }
}

void Aligner::expect(size_t begin, size_t end, bool with_jumps) {
  const auto work = std::make_unique<Work>(pairs_);
  SideModel::JumpCounts jumps[2];
  for (size_t sentence = begin; sentence < end; ++sentence) {
    load(sentence, with_jumps, *work);
    for (int side : kSides) {
      LinkChain& chain = work->chains[side];
      if (with_jumps) {
        chain.infer_and_count_jumps();
        sides_[side].count_jumps(work->words[side], chain, jumps[side]);
      } else {
        chain.infer_without_jumps();
      }
      sides_[1 - side].count_unlinked(work->words[1 - side], chain);
    }
    count_links(*work);
  }
  for (int side : kSides) sides_[side].add(jumps[side]);
}

void Aligner::maximize() {
  pairs_.update();
  for (int side : kSides) sides_[side].update(pairs_.totals[side]);
}

Alignment Aligner::align(size_t begin, size_t end) const {
  const auto work = std::make_unique<Work>(pairs_);
  Alignment alignment;
  for (size_t sentence = begin; sentence < end; ++sentence) {
    load(sentence, true, *work);
    for (LinkChain& chain : work->chains) chain.infer();
    const std::vector<Point> links = symmetrize(work->chains[kSourceSide], work->chains[kTargetSide]);
    alignment.items.insert(alignment.items.end(), links.begin(), links.end());
    alignment.end_row();
  }
  return alignment;
}

}  // namespace shardtune
