#include "pipeline/learning/native/matrix.h"

#include "pipeline/native/flat_map.h"

namespace shardtune {

std::vector<double> model_scores(const Matrix& matrix, Span<double> weights) {
  std::vector<double> scores(matrix.rows());
  for (size_t row = 0; row < matrix.rows(); ++row) {
    double score = 0;
    for (int64_t i = matrix.row_starts[row]; i < matrix.row_starts[row + 1]; ++i)
      if (static_cast<size_t>(matrix.ids[i]) < weights.size()) score += weights[matrix.ids[i]] * matrix.values[i];
    scores[row] = score;
  }
  return scores;
}

SparseVector combine_rows(const Matrix& matrix, Span<double> factors) {
  struct Sum {
    int32_t id;
    double first, factors, rest;  // the sum is first * factors + rest
  };
  std::vector<Sum> sums;
  FlatMap<uint32_t> places;
  places.clear(256);
  for (size_t row = 0; row < matrix.rows(); ++row) {
    if (factors[row] == 0) continue;
    for (int64_t i = matrix.row_starts[row]; i < matrix.row_starts[row + 1]; ++i) {
      auto [place, fresh] = places.insert(pair_key(0, matrix.ids[i]));
      if (fresh) {
        place = sums.size();
        sums.push_back({matrix.ids[i], matrix.values[i], 0, 0});
      }
      Sum& sum = sums[place];
      sum.factors += factors[row];
      sum.rest += factors[row] * (matrix.values[i] - sum.first);
    }
  }
  SparseVector out;
  for (const Sum& sum : sums) {
    if (double value = sum.first * sum.factors + sum.rest; value != 0) {
      out.ids.push_back(sum.id);
      out.values.push_back(value);
    }
  }
  return out;
}

}  // namespace shardtune
