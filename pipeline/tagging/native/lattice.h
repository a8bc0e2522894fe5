// The paths through the states of one sentence: the best of them, and the sums over all.
#pragma once

#include <algorithm>
#include <new>
#include <vector>

#include "pipeline/tagging/native/lanes.h"

namespace shardtune::tagging {

// The score of what must not happen. It is finite, so that a sentence has a best path even if all are forbidden.
constexpr float kNever = -1e30f;

// Padded rows of numbers, which begin on a cache line.
template <class Real>
class Rows {
 public:
  explicit Rows(int columns) : width_(padded(columns)) {}
  int width() const { return width_; }
  // Makes room for so many rows. What they hold is then undefined, unless it is the first call, which gives zeros.
  void hold(size_t rows) {
    const size_t lines = rows * width_ * sizeof(Real) / sizeof(CacheLine) + 1;
    if (lines > lines_.size()) lines_.assign(lines, {});
  }
  Real* operator[](size_t row) { return reinterpret_cast<Real*>(lines_.data()) + row * width_; }
  const Real* operator[](size_t row) const { return reinterpret_cast<const Real*>(lines_.data()) + row * width_; }

 private:
  struct alignas(64) CacheLine {
    Real numbers[64 / sizeof(Real)];
  };
  int width_;
  std::vector<CacheLine> lines_;
};

// A path's score is the sum of those of its nodes and edges. The padding of both holds kNever.
//
// The algorithms below take a function `enter(t)`. They call it before they look at the edges into token t, and it
// returns whether it has changed `edges`. Most models have the same edges everywhere.
struct Lattice {
  explicit Lattice(int states) : states(states), nodes(states), edges(states) { edges.hold(states); }
  int states, tokens = 0;
  Rows<float> nodes;  // [token][state]
  Rows<float> edges;  // [previous state][state]
};

// Viterbi's algorithm. Of equal paths, it takes the one whose later states have the lower numbers.
class BestPath {
 public:
  explicit BestPath(int states) : best_(states) {}

  template <class Enter>
  void find(const Lattice& lattice, Enter enter, int32_t* path) {
    const int states = lattice.states, width = best_.width(), last = lattice.tokens - 1;
    best_.hold(lattice.tokens);
    for (int t = 0; t <= last; ++t) {
      float* best = best_[t];
      if (t == 0) {
        std::copy_n(lattice.nodes[0], width, best);
      } else {
        enter(t);
        const float *before = best_[t - 1], *edges = lattice.edges[0];
        auto through = [=](size_t state, size_t at) { return before[state] + load(edges + state * width + at); };
        fold_rows(best, width, states, through,
                  [](const Lanes<float>& a, const Lanes<float>& b) { return larger(a, b); });
        for (int at = 0; at < width; at += kPadding) store(best + at, load(best + at) + load(lattice.nodes[t] + at));
      }
      const float most = largest(best, width);  // taken off, so that a long sentence loses no precision
      for (int at = 0; at < width; at += kPadding) store(best + at, load(best + at) - most);
    }
    // Finding the one predecessor again is cheaper than noting that of every state.
    path[last] = std::max_element(best_[last], best_[last] + states) - best_[last];
    for (int t = last; t > 0; --t) {
      enter(t);
      const float *before = best_[t - 1], *edge = lattice.edges[0] + path[t];
      float most = -HUGE_VALF;
      path[t - 1] = 0;
      for (int state = 0; state < states; ++state)
        if (const float score = before[state] + edge[state * width]; score > most) most = score, path[t - 1] = state;
    }
  }

 private:
  Rows<float> best_;
};

// The forward-backward algorithm, on factors that are scaled at each token (Rabiner 1989).
//
// A node or edge that lies more than `kRange` below the best of its kind counts as lying just that far below. So no
// sum underflows, whatever the weights. Training takes floats, and probabilities for users take doubles.
template <class Real>
class Marginals {
 public:
  explicit Marginals(int states)
      : states_(states),
        edges_(states),
        reversed_(states),
        ahead_(states),
        before_(states),
        after_(states),
        nodes_(states),
        pairs_(states) {
    for (Rows<Real>* square : {&edges_, &reversed_, &pairs_}) square->hold(states);
    after_.hold(1);
  }

  // Call this whenever the lattice's edges have changed, other than by `enter`.
  void take_edges(const Lattice& lattice) {
    edge_shift_ = factors(lattice.edges[0], states_ * width(), edges_[0]);
    for (int from = 0; from < states_; ++from) {
      std::fill(edges_[from] + states_, edges_[from] + width(), 0);
      for (int to = 0; to < states_; ++to) reversed_[to][from] = edges_[from][to];
    }
  }

  // Returns the logarithm of the sum over all paths. `leave(t)` is called when `edge(t, ...)` may be asked.
  template <class Enter, class Leave>
  double find(const Lattice& lattice, Enter enter, Leave leave) {
    tokens_ = lattice.tokens;
    for (Rows<Real>* rows : {&ahead_, &before_, &nodes_}) rows->hold(tokens_);
    double shifts = 0;
    for (int t = 0; t < tokens_; ++t) shifts += factors(lattice.nodes[t], width(), ahead_[t]);

    LogOfProduct sums;
    Real* after = after_[0];
    for (int state = 0; state < width(); ++state) after[state] = state < states_;
    sums.times(normalized_product(after, ahead_[0], before_[0]));
    for (int t = 1; t < tokens_; ++t) {
      if (enter(t)) take_edges(lattice);
      times_matrix(before_[t], width(), states_, before_[t - 1], 1, edges_[0]);
      sums.times(normalized_product(before_[t], ahead_[t], before_[t]));
      shifts += edge_shift_;
    }

    std::copy_n(before_[tokens_ - 1], width(), nodes_[tokens_ - 1]);
    for (int t = tokens_ - 1; t > 0; --t) {
      if (enter(t)) take_edges(lattice);
      normalized_product(after, ahead_[t], ahead_[t]);
      times_matrix(after, width(), states_, ahead_[t], 1, reversed_[0]);
      scale(before_[t - 1], 1 / normalized_product(before_[t - 1], after, nodes_[t - 1]));
      leave(t);
    }
    return shifts + sums.value();
  }

  // The probability of each state at a token. The padding holds zeros.
  Real* nodes(int t) { return nodes_[t]; }
  Real edge(int t, int from, int to) const { return before_[t - 1][from] * edges_[from][to] * ahead_[t][to]; }

  // How often each edge is expected in a sentence of several tokens, all of which have the same edges.
  Rows<Real>& summed_edges() {
    for (int from = 0; from < states_; ++from) {
      Real* row = pairs_[from];
      times_matrix(row, width(), tokens_ - 1, before_[0] + from, width(), ahead_[1]);
      for (int at = 0; at < width(); at += kStep) store(row + at, load(row + at) * load(edges_[from] + at));
    }
    return pairs_;
  }

 private:
  static constexpr int kStep = kLanes<Real>;
  static constexpr Real kRange = sizeof(Real) == 4 ? 28 : 230;  // three such factors still give a normal number

  int width() const { return edges_.width(); }

  // exp of the scores, less the largest of them, which is returned.
  static Real factors(const float* scores, int size, Real* out) {
    const Real shift = largest(scores, size);
    for (int at = 0; at < size; at += kStep) {
      Lanes<float, kStep> given;
      std::memcpy(&given, scores + at, sizeof given);
      store(out + at,
            exp_of<Real>(larger(__builtin_convertvector(given, Lanes<Real>) - shift, Lanes<Real>{} - kRange)));
    }
    return shift;
  }

  void scale(Real* row, Real factor) const {
    for (int at = 0; at < width(); at += kStep) store(row + at, load(row + at) * factor);
  }

  // The products of two rows, divided by their sum, which is returned.
  Real normalized_product(const Real* first, const Real* second, Real* out) const {
    Lanes<Real> sums{};
    for (int at = 0; at < width(); at += kStep) {
      const Lanes<Real> products = load(first + at) * load(second + at);
      store(out + at, products);
      sums += products;
    }
    const Real sum = total(sums);
    scale(out, 1 / sum);
    return sum;
  }

  int states_, tokens_ = 0;
  Real edge_shift_ = 0;
  Rows<Real> edges_, reversed_;
  Rows<Real> ahead_;   // a token's factors; on the way back, times those of all later tokens
  Rows<Real> before_;  // the sums over the paths up to a token
  Rows<Real> after_, nodes_, pairs_;
};

}  // namespace shardtune::tagging
