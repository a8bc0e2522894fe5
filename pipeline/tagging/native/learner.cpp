#include "pipeline/tagging/native/learner.h"

#include <utility>

#include "pipeline/tagging/native/chain.h"

namespace shardtune::tagging {
namespace {

constexpr float kAdaGradEpsilon = 1e-4f;  // or a state that is all but impossible would get a full step too
constexpr float kAdaDeltaEpsilon = 1e-4f;

// A sink that sums the gradient, which is the opposite of the direction, or the absolute values of its terms.
class GrainSums {
 public:
  GrainSums(int64_t* sums, int states, bool absolute)
      : sums_(sums), states_(states), absolute_(absolute), grains_(states) {
    grains_.hold(2);
  }

  void expect(int first, int count) const { prefetch(sums_ + first, count); }
  void token(const float* amounts) {
    amounts_ = amounts;
    convert(1, grains_[0]);
  }
  void whole_row(int, int first, float value) {
    if (value != 1) convert(value, grains_[1]);
    const int64_t* grains = grains_[value != 1];
    int64_t* sums = sums_ + first;
    for (int at = 0, states = states_; at < states; at += kStep) store(sums + at, load(sums + at) + load(grains + at));
  }
  void row(int) {}
  void add(int feature, float amount) { sums_[feature] += static_cast<int64_t>(term(amount)); }

 private:
  static constexpr int kStep = kLanes<int64_t>;

  template <class Amount>
  Amount term(const Amount& amount) const {
    return (absolute_ ? larger(amount, -amount) : -amount) * static_cast<float>(1 / kGrain);
  }
  // AVX2 converts no numbers to 64 bits. But the lowest bits of their sum with kRounder are that whole number.
  void convert(float value, int64_t* out) const {
    constexpr Lanes<double> kRounder = Lanes<double>{} + 3 * static_cast<double>(int64_t{1} << 51);
    for (int at = 0, states = states_; at < states; at += kStep) {
      Lanes<float, kStep> amounts;
      std::memcpy(&amounts, amounts_ + at, sizeof amounts);
      const Lanes<double> terms = __builtin_convertvector(term(value * amounts), Lanes<double>);
      store(out + at, (Lanes<int64_t>)(terms + kRounder) - (Lanes<int64_t>)kRounder);
    }
  }

  int64_t* sums_;
  int states_;
  bool absolute_;
  const float* amounts_ = nullptr;
  Rows<int64_t> grains_;
};

}  // namespace

// A sink that holds a direction until a step is taken on it.
struct Learner::Pending {
  Pending(const Features& features, int width)
      : amounts(features.targets.size() + kPadding), is_listed(features.attributes()), width(width) {}

  void expect(int first, int count) const { prefetch(amounts.data() + first, count); }
  void token(const float* of_states) { by_state = of_states; }
  void whole_row(int attribute, int first, float value) {
    row(attribute);
    float* sums = amounts.data() + first;
    for (int at = 0; at < width; at += kPadding) store(sums + at, load(sums + at) + value * load(by_state + at));
  }
  void row(int attribute) {
    if (!is_listed[attribute]) attributes.push_back(attribute);
    is_listed[attribute] = true;
  }
  void add(int feature, float amount) { amounts[feature] += amount; }
  void forget_rows() {
    for (int32_t attribute : attributes) is_listed[attribute] = false;
    attributes.clear();
    sentences = 0;
  }

  std::vector<float> amounts;
  std::vector<int32_t> attributes;
  std::vector<uint8_t> is_listed;
  int64_t sentences = 0;
  int width;
  const float* by_state = nullptr;
};

Learner::Learner(Features features, float* weights, Span<uint8_t> allowed)
    : weights_(weights), chain_(std::make_unique<Chain>(features, weights, allowed)) {}

Learner::~Learner() = default;

Learner::Pending& Learner::pending() {
  if (!pending_) pending_ = std::make_unique<Pending>(chain_->features(), chain_->width());
  return *pending_;
}

Tagged Learner::tag(Span<int32_t> records, bool with_probabilities) {
  Chain& chain = *chain_;
  const size_t states = chain.states();
  Tagged out;
  Marginals<double> marginals(with_probabilities ? states : 0);
  vectorized([&] {
    chain.take_transitions();
    if (with_probabilities) marginals.take_edges(chain.lattice());
    chain.for_each(records, [&](const Record& record) {
      out.states.resize(out.states.size() + record.tokens);
      chain.best_path(record, &*(out.states.end() - record.tokens));
      if (!with_probabilities) return;
      marginals.find(chain.lattice(), chain.entering(record), [](int) {});
      for (int t = 0; t < record.tokens; ++t)
        out.probabilities.insert(out.probabilities.end(), marginals.nodes(t), marginals.nodes(t) + states);
    });
  });
  return out;
}

int64_t Learner::add_gradient(Span<int32_t> records, int64_t* sums, bool absolute) {
  Chain& chain = *chain_;
  GrainSums sink(sums, chain.states(), absolute);
  int64_t loss = 0;
  vectorized([&] {
    chain.take_transitions();
    chain.for_each(records, [&](const Record& record) {
      const double own = chain.likelihood_direction(record, sink);
      loss += static_cast<int64_t>((own < 1e6 ? own : 1e6) / kGrain);  // only a wild step of a search gets there
    });
  });
  return loss;
}

double Learner::learn(Span<int32_t> records, bool is_perceptron, const StepRule* rule, int batch) {
  Chain& chain = *chain_;
  Pending& sink = pending();
  double loss = 0;
  vectorized([&] {
    bool has_moved = true;
    chain.for_each(records, [&](const Record& record) {
      if (has_moved) chain.take_transitions();
      loss += is_perceptron ? chain.perceptron_direction(record, sink) : chain.likelihood_direction(record, sink);
      const bool steps_now = ++sink.sentences >= batch && rule;
      has_moved = steps_now && sink.is_listed[kTransitions];
      if (steps_now) apply(*rule);
    });
  });
  return loss;
}

void Learner::step(const StepRule& rule) {
  if (pending().sentences) vectorized([&] { apply(rule); });
}

// Each vector ends at the end of its row: in the lanes beyond, the direction counts as zero, and nothing changes.
// AdaDelta's means, too, move only for a feature that has a direction.
void Learner::apply(const StepRule& rule) {
  using Floats = Lanes<float>;
  constexpr Lanes<int32_t> kLane = {0, 1, 2, 3, 4, 5, 6, 7};
  Pending& direction = *pending_;
  const Span<int32_t> starts = chain_->features().starts;
  const float share = 1.0f / direction.sentences, earlier = steps++;
  for (int32_t attribute : direction.attributes) {
    for (int32_t at = starts[attribute], end = starts[attribute + 1]; at < end; at += kPadding) {
      const Floats held = load(&direction.amounts[at]), own = kLane < end - at ? held : Floats{};
      store(&direction.amounts[at], held - own);
      const Floats amount = own * share;
      Floats change = rule.rate * amount;
      if (rule.optimizer == Optimizer::kAdaGrad) {
        const Floats squares = load(rule.gradient + at) + amount * amount;
        store(rule.gradient + at, squares);
        change /= root_of(squares + kAdaGradEpsilon);
      } else if (rule.optimizer == Optimizer::kAdaDelta) {
        auto average_in = [&](float* means, const Floats& term) {
          const Floats before = load(means + at);
          store(means + at, amount != 0 ? rule.decay * before + (1 - rule.decay) * term * term : before);
        };
        average_in(rule.gradient, amount);
        change *= root_of((load(rule.update + at) + kAdaDeltaEpsilon) / (load(rule.gradient + at) + kAdaDeltaEpsilon));
        average_in(rule.update, change);
      }
      store(weights_ + at, load(weights_ + at) + change);
      if (rule.lagged) store(rule.lagged + at, load(rule.lagged + at) + earlier * change);
    }
  }
  direction.forget_rows();
}

Learner::Direction Learner::take_direction() {
  Pending& held = pending();
  Direction out{held.attributes, {}, held.sentences};
  const Span<int32_t> starts = chain_->features().starts;
  for (int32_t attribute : held.attributes)
    for (int32_t feature = starts[attribute]; feature < starts[attribute + 1]; ++feature)
      out.amounts.push_back(std::exchange(held.amounts[feature], 0));
  held.forget_rows();
  return out;
}

void Learner::add_direction(Span<int32_t> attributes, Span<float> amounts, int64_t sentences) {
  Pending& held = pending();
  const Features& features = chain_->features();
  require_sound(all_within(attributes.begin(), attributes.size(), 0, features.attributes()), "attributes");
  const float* amount = amounts.begin();
  for (int32_t attribute : attributes) {
    const int32_t first = features.starts[attribute], end = features.starts[attribute + 1];
    require_sound(end - first <= amounts.end() - amount, "amounts");
    held.row(attribute);
    for (int32_t feature = first; feature < end; ++feature) held.add(feature, *amount++);
  }
  held.sentences += sentences;
}

std::vector<double> block_products(Span<float> first, Span<float> second) {
  if (first.size() != second.size()) throw std::invalid_argument("the vectors differ in size");
  constexpr size_t kHeld = 4, kStep = kHeld * kLanes<float>;
  std::vector<double> products((first.size() + kBlock - 1) / kBlock);
  vectorized([&] {
    for (size_t block = 0; block < products.size(); ++block) {
      const size_t end = std::min(first.size(), (block + 1) * kBlock);
      size_t at = block * kBlock;
      Lanes<float> sums[kHeld] = {};
      for (; at + kStep <= end; at += kStep)
        for (size_t k = 0; k < kHeld; ++k)
          sums[k] += load(&first[at + k * kPadding]) * load(&second[at + k * kPadding]);
      for (const Lanes<float>& each : sums) products[block] += total(each);
      for (; at < end; ++at) products[block] += first[at] * second[at];
    }
  });
  return products;
}

void allow_wide_vectors(bool allow) { may_use_avx2 = allow; }

}  // namespace shardtune::tagging
