#include "pipeline/learning/native/envelope.h"
#include "pipeline/learning/native/matrix.h"
#include "pipeline/learning/native/ngram_matches.h"
#include "pipeline/learning/native/pairs.h"
#include "pipeline/native/bindings.h"

namespace shardtune {
namespace {

template <auto compare>
auto against_references(Array<Word> words, Array<int64_t> starts, Array<Word> reference_words,
                        Array<int64_t> reference_starts, size_t order) {
  return to_array(without_gil(
      [&] { return compare({view(words), view(starts)}, {view(reference_words), view(reference_starts)}, order); }));
}

}  // namespace

void bind_learner(py::module_& module) {
  module.def("model_scores", [](Array<int32_t> ids, Array<double> values, Array<int64_t> starts,
                                Array<double> weights) {
    return to_array(without_gil([&] { return model_scores({view(ids), view(values), view(starts)}, view(weights)); }));
  });
  module.def(
      "combine_rows", [](Array<int32_t> ids, Array<double> values, Array<int64_t> starts, Array<double> factors) {
        auto sum = without_gil([&] { return combine_rows({view(ids), view(values), view(starts)}, view(factors)); });
        return py::make_tuple(to_array(sum.ids), to_array(sum.values));
      });
  module.def("upper_envelopes", [](Array<double> scores, Array<double> slopes, Array<int64_t> starts, double low,
                                   double high) {
    auto found = without_gil([&] { return upper_envelopes(view(scores), view(slopes), view(starts), low, high); });
    return py::make_tuple(to_array(found.first), to_array(found.steps), to_array(found.from), to_array(found.to));
  });
  module.def("sum_pairs", [](Array<double> gold, Array<double> model, const std::vector<std::array<size_t, 3>>& parts,
                             double margin, double threshold, bool scaled) {
    std::vector<PairRange> ranges;
    for (auto [first, last, start] : parts) ranges.push_back({first, last, start});
    PairSums sums = sum_pairs(view(gold), view(model), ranges, {margin, threshold, scaled});
    return py::make_tuple(to_array(sums.factors), sums.pairs);
  });
  module.def("ngram_matches", &against_references<ngram_matches>);
  module.def("bleu_statistics", &against_references<bleu_statistics>);
}

}  // namespace shardtune
