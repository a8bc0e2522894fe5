// The two products that the learner takes of a feature matrix. Both sum in row order, whatever the ids are.
#pragma once

#include "pipeline/native/candidates.h"
#include "shards/native/span.h"

namespace shardtune {

struct Matrix {
  Span<int32_t> ids;
  Span<double> values;
  Span<int64_t> row_starts;
  size_t rows() const { return row_starts.size() - 1; }
};

struct SparseVector {
  std::vector<int32_t> ids;
  std::vector<double> values;
};

// A feature beyond the end of `weights` weighs nothing.
std::vector<double> model_scores(const Matrix& matrix, Span<double> weights);

// The sum of the rows, each times its factor, without zeros. Where whole factors sum to zero, a feature
// that is equal in all rows cancels exactly.
SparseVector combine_rows(const Matrix& matrix, Span<double> factors);

}  // namespace shardtune
