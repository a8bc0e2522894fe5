// What is done with a chain: tagging, summing gradients, and taking steps.
#pragma once

#include <memory>

#include "pipeline/tagging/native/features.h"

namespace shardtune::tagging {

class Chain;

// A gradient's terms are rounded to whole multiples of this, so that their sum is exact in any order.
constexpr double kGrain = 1.0 / (1 << 26);

enum class Optimizer { kSgd, kAdaDelta, kAdaGrad };

// How a direction changes the weights. The arrays have the size of the weights, and are changed in place.
struct StepRule {
  Optimizer optimizer;
  float rate, decay;
  float* gradient;  // the sum of the squared directions, or for AdaDelta their running mean
  float* update;    // AdaDelta's running mean of the squared steps
  float* lagged;    // the sum of each step times the number of those before it; null unless steps are averaged
};

struct Tagged {
  std::vector<int32_t> states;
  std::vector<double> probabilities;  // of each token and state, if they were asked for
};

// Works on the caller's weights, which may change between calls. An object is for one thread.
class Learner {
 public:
  Learner(Features features, float* weights, Span<uint8_t> allowed);  // as for a Chain
  ~Learner();

  Tagged tag(Span<int32_t> records, bool with_probabilities);

  // Adds the gradient of the negative log-likelihood to `sums`, in grains, and returns that loss, in grains too.
  // With `absolute`, it adds the absolute values of each token's terms, which are near the second derivative's.
  int64_t add_gradient(Span<int32_t> records, int64_t* sums, bool absolute);

  // Adds the direction of these sentences to the pending one. With a `rule`, it takes a step after every `batch`
  // sentences. Returns their loss.
  double learn(Span<int32_t> records, bool is_perceptron, const StepRule* rule, int batch);
  // Moves the weights along the pending direction, divided by the number of its sentences.
  void step(const StepRule& rule);

  // The pending direction, as attributes and the amounts of all their features. Taking it leaves none.
  struct Direction {
    std::vector<int32_t> attributes;
    std::vector<float> amounts;
    int64_t sentences;
  };
  Direction take_direction();
  void add_direction(Span<int32_t> attributes, Span<float> amounts, int64_t sentences);

  int64_t steps = 0;

 private:
  struct Pending;
  Pending& pending();
  void apply(const StepRule& rule);

  float* weights_;
  std::unique_ptr<Chain> chain_;
  std::unique_ptr<Pending> pending_;
};

// The inner products of two vectors, block by block. Whoever holds whole blocks of them gets the same terms.
constexpr size_t kBlock = 4096;
std::vector<double> block_products(Span<float> first, Span<float> second);

// Whether vector instructions beyond the baseline are used where the processor has them. The results are the same.
void allow_wide_vectors(bool allow);

}  // namespace shardtune::tagging
