// A linear chain: the scores that weights give a sentence, and the directions in which its losses would move them.
#pragma once

#include "pipeline/tagging/native/active.h"
#include "pipeline/tagging/native/lattice.h"

namespace shardtune::tagging {

// A whole row is read and written in whole vectors, past its end. So each array with a number for every feature has
// `kPadding` more, and what is added past a row's end is zero.
//
// A direction goes to a `Sink`, which has these methods:
//   void expect(int first, int count)                      a hint that these features are to come
//   void token(const float* amounts)                       the amount for each state, at the token that follows
//   void whole_row(int attribute, int first, float value)  adds `value` times them to the features from `first` on
//   void row(int attribute)                                precedes the calls of `add` for the attribute's features
//   void add(int feature, float amount)
class Chain {
 public:
  // `allowed` says which state may follow which. It has a row and a column for each state and for the sentence's ends.
  // If it is empty, any may.
  Chain(Features features, const float* weights, Span<uint8_t> allowed)
      : features_(features),
        weights_(weights),
        allowed_(allowed.begin(), allowed.end()),
        lattice_(features.states),
        best_(features.states),
        marginals_(features.states),
        bare_edges_(features.states),
        shared_edges_(features.states) {
    features.check();
    require_sound(allowed.empty() || allowed.size() == (states() + size_t{1}) * (states() + 1), "allowed");
    for (Rows<float>* square : {&bare_edges_, &shared_edges_}) square->hold(states());
    for (int from = 0; from < states(); ++from)
      for (int to = 0; to < width(); ++to) bare_edges_[from][to] = to < states() && allows(from, to) ? 0 : kNever;
    for (int32_t pair = 0; pair < states() * states(); ++pair)
      places_.push_back(pair / states() * width() + pair % states());
    for (int32_t attribute = 0; attribute < features.attributes(); ++attribute) {
      const int32_t first = features.starts[attribute], end = features.starts[attribute + 1];
      const bool has_pairs = first < end && features.targets[end - 1] >= states();
      require_sound(std::is_sorted(&features.targets[0] + first, &features.targets[0] + end) &&
                        (!has_pairs || features.targets[first] >= states()),
                    "targets");
      is_of_edges_.push_back(has_pairs);
    }
  }

  const Features& features() const { return features_; }
  const Lattice& lattice() const { return lattice_; }
  int states() const { return features_.states; }
  int width() const { return lattice_.nodes.width(); }

  template <class Visit>
  void for_each(Span<int32_t> records, Visit visit) const {
    for_each_record(records, features_.attributes(), states(), visit);
  }

  // Call this before the first sentence, and whenever the weights have changed.
  void take_transitions() {
    std::copy_n(bare_edges_[0], states() * width(), shared_edges_[0]);
    for_pairs(kTransitions, [&](int feature, int place) { shared_edges_[0][place] += weights_[feature]; });
    std::copy_n(shared_edges_[0], states() * width(), lattice_.edges[0]);
    has_factors_ = false;
  }

  // Sets the nodes of the lattice.
  void score(const Record& record) {
    lattice_.nodes.hold(lattice_.tokens = record.tokens);
    active_.find(features_, record, weights_);
    const int width = this->width();
    for (int t = 0; t < record.tokens; ++t) {
      float* scores = lattice_.nodes[t];
      if (const Span<ActiveFeatures::Row> rows = active_.whole(t); rows.empty()) {
        std::fill_n(scores, width, 0);
      } else {
        sum_rows(scores, width, rows.size(), [rows, weights = weights_](size_t i, size_t at) {
          return rows[i].value * load(weights + rows[i].first + at);
        });
      }
      const auto [features, targets, values, count] = active_.singles(t);
      for (size_t i = 0; i < count; ++i) scores[targets[i]] += values[i] * weights_[features[i]];
      std::fill(scores + states(), scores + width, kNever);
    }
    for (int state = 0; state < states() && !allowed_.empty(); ++state) {
      if (!allows(states(), state)) lattice_.nodes[0][state] = kNever;
      if (!allows(state, states())) lattice_.nodes[record.tokens - 1][state] = kNever;
    }
  }

  // The `enter` of the lattice's algorithms.
  auto entering(const Record& record) {
    return [this, &record](int t) {
      if (!record.edges_per_token) return false;
      float* edges = lattice_.edges[0];
      std::copy_n(shared_edges_[0], states() * width(), edges);
      for (int32_t attribute : record.edges_of(t))
        for_pairs(attribute, [&](int feature, int place) { edges[place] += weights_[feature]; });
      return true;
    };
  }

  void best_path(const Record& record, int32_t* path) {
    score(record);
    best_.find(lattice_, entering(record), path);
  }

  // Gives `sink` the gold features less the expected ones, and returns the negative logarithm of the likelihood.
  template <class Sink>
  double likelihood_direction(const Record& record, Sink& sink) {
    score(record);
    if (!has_factors_) marginals_.take_edges(lattice_);
    has_factors_ = true;
    const int32_t* gold = record.gold;
    double gold_score = 0;
    const double all_paths = marginals_.find(lattice_, entering(record), [&](int t) {
      for (const ActiveFeatures::Row& row : active_.whole(t)) sink.expect(row.first, states());
      for (const ActiveFeatures::Row& row : active_.partial(t)) sink.expect(row.first, 1);
      gold_score += lattice_.edges[gold[t - 1]][gold[t]];
      if (record.edges_per_token)
        add_edges(record, t, sink, [&](int from, int to) {
          return (from == gold[t - 1] && to == gold[t]) - marginals_.edge(t, from, to);
        });
    });
    if (!record.edges_per_token && record.tokens > 1) add_transitions(record, sink);
    for (int t = 0; t < record.tokens; ++t) {
      float* amounts = marginals_.nodes(t);
      negate(amounts);
      amounts[gold[t]] += 1;
      gold_score += lattice_.nodes[t][gold[t]];
      add_token(t, amounts, sink);
    }
    return all_paths - gold_score;
  }

  // Gives `sink` the gold features less those of the best path, and returns at how many tokens the two differ.
  // The gold path has to win by a margin of 1 for each such token.
  template <class Sink>
  double perceptron_direction(const Record& record, Sink& sink) {
    path_.resize(record.tokens);
    score(record);
    for (int t = 0; t < record.tokens; ++t) lattice_.nodes[t][record.gold[t]] -= 1;
    best_.find(lattice_, entering(record), path_.data());
    const int32_t *gold = record.gold, *best = path_.data();
    int errors = 0;
    for (int t = 0; t < record.tokens; ++t) {
      if (t > 0 && (gold[t] != best[t] || gold[t - 1] != best[t - 1])) {
        add_edge(record, t, states() * (gold[t - 1] + 1) + gold[t], 1, sink);
        add_edge(record, t, states() * (best[t - 1] + 1) + best[t], -1, sink);
      }
      if (gold[t] == best[t]) continue;
      float* amounts = lattice_.nodes[t];
      std::fill_n(amounts, width(), 0);
      amounts[gold[t]] = 1;
      amounts[best[t]] = -1;
      add_token(t, amounts, sink);
      ++errors;
    }
    return errors;
  }

 private:
  bool allows(int from, int to) const { return allowed_.empty() || allowed_[from * (states() + 1) + to]; }

  // Calls `visit(feature, place)` for each feature of an attribute of edges, with its pair's place in `Rows`.
  template <class Visit>
  void for_pairs(int32_t attribute, Visit visit) const {
    if (attribute < 0 || !is_of_edges_[attribute]) return;
    const int32_t* places = places_.data() - states();
    for (int feature = features_.starts[attribute], end = features_.starts[attribute + 1]; feature < end; ++feature)
      visit(feature, places[features_.targets[feature]]);
  }

  bool has_all_transitions() const { return features_.starts[kTransitions + 1] == states() * states(); }
  void negate(float* row) const {
    for (int at = 0; at < width(); at += kPadding) store(row + at, -load(row + at));
  }

  // Those of all edges of a sentence at once. The features of each previous state are then like a whole row.
  template <class Sink>
  void add_transitions(const Record& record, Sink& sink) {
    Rows<float>& amounts = marginals_.summed_edges();
    for (int from = 0; from < states(); ++from) negate(amounts[from]);
    for (int t = 1; t < record.tokens; ++t) amounts[record.gold[t - 1]][record.gold[t]] += 1;
    sink.row(kTransitions);
    if (!has_all_transitions())
      return for_pairs(kTransitions, [&](int feature, int place) { sink.add(feature, amounts[0][place]); });
    for (int from = 0; from < states(); ++from) {
      sink.token(amounts[from]);
      sink.whole_row(kTransitions, from * states(), 1);
    }
  }

  template <class Sink>
  void add_token(int t, const float* amounts, Sink& sink) const {
    sink.token(amounts);
    for (const ActiveFeatures::Row& row : active_.whole(t)) sink.whole_row(row.attribute, row.first, row.value);
    for (const ActiveFeatures::Row& row : active_.partial(t)) sink.row(row.attribute);
    const auto [features, targets, values, count] = active_.singles(t);
    for (size_t i = 0; i < count; ++i) sink.add(features[i], values[i] * amounts[targets[i]]);
  }

  template <class Visit>
  static void for_edge_attributes(const Record& record, int t, Visit visit) {
    visit(kTransitions);
    for (int32_t attribute : record.edges_of(t))
      if (attribute >= 0) visit(attribute);
  }

  // For every pair of states, adds `amount(previous, state)` to its features at the edge into token t.
  template <class Sink, class Amount>
  void add_edges(const Record& record, int t, Sink& sink, Amount amount) const {
    for_edge_attributes(record, t, [&](int32_t attribute) {
      sink.row(attribute);
      for_pairs(attribute,
                [&](int feature, int place) { sink.add(feature, amount(place / width(), place % width())); });
    });
  }

  // The same for one pair.
  template <class Sink>
  void add_edge(const Record& record, int t, int32_t target, float amount, Sink& sink) const {
    const int32_t* targets = features_.targets.begin();
    for_edge_attributes(record, t, [&](int32_t attribute) {
      const int32_t* end = targets + features_.starts[attribute + 1];
      const int32_t* found = std::lower_bound(targets + features_.starts[attribute], end, target);
      if (found == end || *found != target) return;
      sink.row(attribute);
      sink.add(found - targets, amount);
    });
  }

  Features features_;
  const float* weights_;
  std::vector<uint8_t> allowed_;
  ActiveFeatures active_;
  Lattice lattice_;
  BestPath best_;
  Marginals<float> marginals_;
  bool has_factors_ = false;               // whether `marginals_` has taken the present edges
  Rows<float> bare_edges_, shared_edges_;  // without any weights, and with those of the transitions
  std::vector<int32_t> places_, path_;
  std::vector<uint8_t> is_of_edges_;
};

}  // namespace shardtune::tagging
