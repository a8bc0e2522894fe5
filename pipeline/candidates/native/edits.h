// Lists of candidates in little space. The candidates of a list differ in few features, so each is stored as the
// changes that make it of an earlier one, its parent. No loss sees what all share, so the first has no features.
#pragma once

#include "pipeline/learning/native/matrix.h"

namespace shardtune {

// Any number of lists, one after another. The edits of two runs of lists can be joined array by array.
template <template <class> class Items>
struct EditArrays {
  Items<int32_t> parents;  // for each candidate, how far before it its parent is; 0 for the first of a list
  Items<int32_t> sizes;    // and how many changes it has
  Items<int32_t> ids;      // of each distinct change of a list, the feature
  Items<float> values;     // and what is added to it
  Items<uint16_t> uses;    // the candidates' changes: 0 is the next distinct one, and n the nth last so far
};

template <class T>
using Owned = std::vector<T>;
using Edits = EditArrays<Span>;

// The rows of `matrix` as one list. The result depends on the order of the entries, but not on their ids.
EditArrays<Owned> to_edits(const Matrix& matrix);

// The reverse of `to_edits`: each row less the first, to the precision of a float. The result has no words.
Candidates from_edits(const Edits& edits);

// The model score of each candidate, less that of the first in its list.
std::vector<double> edit_scores(const Edits& edits, Span<double> weights);

// Adds the candidates' features, each times its factor, to `sums`. All that is added is a whole multiple of `grain`,
// a power of two, so the sums are the same in whichever order and groups the lists come.
void add_edits(const Edits& edits, Span<double> factors, double grain, double* sums, size_t features);

}  // namespace shardtune
