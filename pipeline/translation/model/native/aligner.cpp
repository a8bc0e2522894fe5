#include "pipeline/translation/model/native/aligner.h"

namespace shardtune {
namespace {

constexpr double kNullProbability = 0.08, kAlpha = 0.01, kOne = 1 << 26;  // kOne is a count of 1

double digamma(double x) {
  double shifted = 0;
  for (; x < 7; ++x) shifted -= 1 / x;
  double inverse = 1 / (x * x);
  return shifted + std::log(x) - 0.5 / x - inverse * (1 / 12.0 - inverse * (1 / 120.0 - inverse / 252));
}

// How far from the diagonal the link of word j of m to word i of n lies, both from 0.
double off_diagonal(size_t j, size_t m, size_t i, size_t n) { return std::abs((i + 1.0) / n - (j + 1.0) / m); }

// Fills `prior` in proportion to exp(-tension * off_diagonal), which is geometric on each side, and sums it.
double fill_prior(double tension, size_t j, size_t m, size_t n, double* prior) {
  size_t split = (j + 1) * n / m;  // the words before it are not past the diagonal
  double ratio = std::exp(-tension / n), sum = 0, value = std::exp(-tension * off_diagonal(j, m, split, n));
  for (size_t i = split; i < n; ++i, value *= ratio) sum += prior[i] = value;
  value = split ? std::exp(-tension * off_diagonal(j, m, split - 1, n)) : 0;
  for (size_t i = split; i-- > 0; value *= ratio) sum += prior[i] = value;
  return sum;
}

// The joint probabilities of a generated word and each of its possible links; the last is to kNull.
struct Links {
  int direction;
  size_t word, words, givens;
  double masses[kMaxModelWords + 1];
  uint32_t pairs[kMaxModelWords + 1];
};

}  // namespace

uint32_t Aligner::add_pair(uint32_t source, uint32_t target) {
  auto [id, fresh] = pairs_.insert(pair_key(source, target));
  if (fresh) {
    id = pairs_.size() - 1;
    directions_[0].given_words.push_back(source);
    directions_[1].given_words.push_back(target);
  }
  return id;
}

Aligner::Aligner(const NumberedBitext& bitext) : bitext_(bitext) {
  directions_[0].given = directions_[1].generated = &bitext.source;
  directions_[1].given = directions_[0].generated = &bitext.target;
  for (uint32_t word = 0; word < bitext.target.vocabulary.size(); ++word)
    directions_[0].null_pairs.push_back(add_pair(kNull, word));
  for (uint32_t word = 0; word < bitext.source.vocabulary.size(); ++word)
    directions_[1].null_pairs.push_back(add_pair(word, kNull));
  for (size_t s = 0; s < bitext.size(); ++s) {
    for (uint32_t source : bitext.source.sentences[s])
      for (uint32_t target : bitext.target.sentences[s]) add_pair(source, target);
    for (Direction& d : directions_) ++d.shapes[{d.generated->sentences[s].size(), d.given->sentences[s].size()}];
  }
  for (Direction& direction : directions_) {
    direction.probabilities.assign(pairs_.size(), 1);
    direction.counts = std::vector<std::atomic<int64_t>>(pairs_.size());
  }
}

template <class Visit>
void Aligner::each_word(size_t sentence, std::vector<uint32_t>& pairs, Visit visit) const {
  pairs.clear();
  for (uint32_t source : bitext_.source.sentences[sentence])
    for (uint32_t target : bitext_.target.sentences[sentence]) pairs.push_back(*pairs_.find(pair_key(source, target)));
  Links links;
  for (links.direction = 0; links.direction < 2; ++links.direction) {
    const Direction& direction = directions_[links.direction];
    Span<uint32_t> generated = direction.generated->sentences[sentence];
    size_t m = links.words = generated.size(), n = links.givens = direction.given->sentences[sentence].size();
    for (size_t j = 0; j < m; ++j) {
      double scale = (1 - kNullProbability) / fill_prior(direction.tension, j, m, n, links.masses);
      for (size_t i = 0; i < n; ++i) {
        links.pairs[i] = pairs[links.direction == 0 ? i * m + j : j * n + i];
        links.masses[i] *= scale * direction.probabilities[links.pairs[i]];
      }
      links.pairs[n] = direction.null_pairs[generated[j]];
      links.masses[n] = kNullProbability * direction.probabilities[links.pairs[n]];
      links.word = j;
      visit(links);
    }
  }
}

void Aligner::expect(size_t begin, size_t end) {
  std::vector<uint32_t> pairs;
  int64_t distances[2] = {};
  for (size_t sentence = begin; sentence < end; ++sentence) {
    each_word(sentence, pairs, [&](const Links& links) {
      double scale = kOne / std::accumulate(links.masses, links.masses + links.givens + 1, 0.0), distance = 0;
      for (size_t i = 0; i <= links.givens; ++i) {
        int64_t count = links.masses[i] * scale;
        if (!count) continue;
        directions_[links.direction].counts[links.pairs[i]].fetch_add(count, std::memory_order_relaxed);
        if (i < links.givens) distance += count * off_diagonal(links.word, links.words, i, links.givens);
      }
      distances[links.direction] += static_cast<int64_t>(distance);
    });
  }
  for (int d : {0, 1}) directions_[d].distance += distances[d];
}

// Gradient steps, until the model expects links as far from the diagonal as they were found. A word that links
// to kNull counts as lying on it; on Multi30k val, the higher tension that this gives translates better.
void Aligner::estimate_tension(Direction& direction) {
  double words = direction.generated->sentences.items.size(), prior[kMaxModelWords];
  for (int step = 0; step < 8; ++step) {
    double expected = 0;
    for (auto [shape, sentences] : direction.shapes) {
      auto [m, n] = shape;
      for (size_t j = 0; j < m; ++j) {
        double share = sentences / fill_prior(direction.tension, j, m, n, prior);
        for (size_t i = 0; i < n; ++i) expected += share * prior[i] * off_diagonal(j, m, i, n);
      }
    }
    direction.tension = std::clamp(direction.tension + 20 * (expected - direction.distance / kOne) / words, 0.1, 14.0);
  }
}

// Variational Bayes, with a sparse Dirichlet prior over the words that a given word has met.
void Aligner::maximize() {
  for (Direction& direction : directions_) {
    if (updates_ > 0) estimate_tension(direction);
    direction.distance = 0;
    std::vector<double> totals(direction.given->vocabulary.size());
    const Direction& other = directions_[&direction == directions_];
    for (size_t pair = 0; pair < pairs_.size(); ++pair)
      if (other.given_words[pair] != kNull)
        totals[direction.given_words[pair]] += direction.counts[pair] / kOne + kAlpha;
    for (double& total : totals) total = digamma(std::max(total, kAlpha));
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      double logp = digamma(direction.counts[pair] / kOne + kAlpha) - totals[direction.given_words[pair]];
      direction.probabilities[pair] = std::exp(std::max(logp, -85.0));  // stays a normal float
      direction.counts[pair].store(0, std::memory_order_relaxed);
    }
  }
  ++updates_;
}

Alignment Aligner::align(size_t begin, size_t end) const {
  Alignment alignment;
  std::vector<uint32_t> pairs;
  std::vector<Point> points[2];
  for (size_t sentence = begin; sentence < end; ++sentence) {
    points[0].clear(), points[1].clear();
    each_word(sentence, pairs, [&](const Links& links) {
      uint8_t best = std::max_element(links.masses, links.masses + links.givens) - links.masses, word = links.word;
      if (links.masses[best] > links.masses[links.givens])
        points[links.direction].push_back(links.direction == 0 ? Point{best, word} : Point{word, best});
    });
    symmetrize(points[0], points[1], alignment);
  }
  return alignment;
}

}  // namespace shardtune
