#include "pipeline/candidates/native/edits.h"

#include <bitset>
#include <cmath>
#include <utility>

#include "pipeline/native/flat_map.h"

namespace shardtune {
namespace {

constexpr size_t kParents = 128;  // so many rows before a candidate may be its parent
constexpr size_t kReach = UINT16_MAX;
// A decoder sums a feature in different orders, so equal values may differ by about this share.
constexpr double kRounding = 1e-12;

// Each entry of a row flips one bit, so rows differ in about as many bits as entries.
using Sketch = std::bitset<512>;

uint32_t bits_of(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

size_t nearest_before(const std::vector<Sketch>& sketches, size_t row) {
  size_t nearest = 0, least = (sketches[row] ^ sketches[0]).count();
  for (size_t other = row - std::min(row, kParents); other < row; ++other)
    if (size_t distance = (sketches[row] ^ sketches[other]).count(); distance < least)
      nearest = other, least = distance;
  return nearest;
}

void require(bool sound) {
  if (!sound) throw BadInput("its lists are damaged");
}

// Refuses edits that would lead outside their arrays. `Reader` checks the uses.
void check(const Edits& edits, size_t features) {
  require(edits.parents.size() == edits.sizes.size() && edits.ids.size() == edits.values.size());
  size_t uses = 0;
  bool sound = true;
  for (size_t row = 0; row < edits.sizes.size(); ++row) {
    sound &= static_cast<size_t>(edits.parents[row]) <= row && edits.sizes[row] >= 0;
    uses += edits.sizes[row];
  }
  for (int32_t id : edits.ids) sound &= static_cast<size_t>(id) < features;
  require(sound && uses == edits.uses.size());
}

// Gives the number of each change that is used, in order.
class Reader {
 public:
  explicit Reader(const Edits& edits) : use_(edits.uses.begin()), changes_(edits.ids.size()) {}

  size_t next() {
    const size_t back = *use_++, change = seen_ - back;
    seen_ += back == 0;
    require(change < changes_);
    return change;
  }

 private:
  const uint16_t* use_;
  size_t changes_, seen_ = 0;
};

}  // namespace

EditArrays<Owned> to_edits(const Matrix& matrix) {
  FlatMap<uint32_t> numbers, known;
  std::vector<uint32_t> columns;  // of each entry: the number of its feature within this list
  std::vector<Sketch> sketches(matrix.rows());
  for (size_t row = 0; row < matrix.rows(); ++row) {
    for (int64_t i = matrix.row_starts[row]; i < matrix.row_starts[row + 1]; ++i) {
      auto [number, fresh] = numbers.insert(pair_key(0, matrix.ids[i]));
      if (fresh) number = numbers.size() - 1;
      columns.push_back(number);
      sketches[row].flip(scramble(pair_key(number, bits_of(matrix.values[i]))) % Sketch().size());
    }
  }
  EditArrays<Owned> edits;
  std::vector<double> differences(numbers.size());
  for (size_t row = 0; row < matrix.rows(); ++row) {
    const size_t parent = nearest_before(sketches, row), before = edits.uses.size();
    auto each_entry = [&](size_t of, auto visit) {
      for (int64_t i = matrix.row_starts[of]; i < matrix.row_starts[of + 1]; ++i)
        visit(columns[i - matrix.row_starts[0]], matrix.ids[i], matrix.values[i]);
    };
    auto write = [&](uint32_t column, int32_t id, double value) {
      const float difference = std::exchange(differences[column], 0);
      if (std::abs(difference) <= kRounding * std::abs(value)) return;
      auto [change, fresh] = known.insert(pair_key(column, bits_of(difference)));
      if (fresh || edits.ids.size() - change > kReach) {
        change = edits.ids.size();
        edits.uses.push_back(0);
        edits.ids.push_back(id);
        edits.values.push_back(difference);
      } else {
        edits.uses.push_back(edits.ids.size() - change);
      }
    };
    each_entry(row, [&](uint32_t column, int32_t, double value) { differences[column] += value; });
    each_entry(parent, [&](uint32_t column, int32_t, double value) { differences[column] -= value; });
    each_entry(row, write);
    each_entry(parent, write);
    edits.parents.push_back(row - parent);
    edits.sizes.push_back(edits.uses.size() - before);
  }
  return edits;
}

Candidates from_edits(const Edits& edits) {
  check(edits, INT32_MAX);
  Candidates out;
  FlatMap<uint32_t> places;
  Reader reader(edits);
  for (size_t row = 0; row < edits.sizes.size(); ++row) {
    const size_t first = out.ids.size(), parent = row - edits.parents[row];
    auto add = [&](int32_t id, double value) {
      auto [place, fresh] = places.insert(pair_key(0, id));
      if (fresh) {
        place = out.ids.size() - first;
        out.ids.push_back(id);
        out.values.push_back(0);
      }
      out.values[first + place] += value;
    };
    places.clear();
    if (parent < row)
      for (int64_t i = out.row_starts[parent]; i < out.row_starts[parent + 1]; ++i) add(out.ids[i], out.values[i]);
    for (int32_t left = edits.sizes[row]; left; --left) {
      const size_t change = reader.next();
      add(edits.ids[change], edits.values[change]);
    }
    size_t kept = first;
    for (size_t i = first; i < out.ids.size(); ++i)
      if (out.values[i] != 0) out.ids[kept] = out.ids[i], out.values[kept++] = out.values[i];
    out.ids.resize(kept);
    out.values.resize(kept);
    out.end_row();
  }
  return out;
}

std::vector<double> edit_scores(const Edits& edits, Span<double> weights) {
  check(edits, weights.size());
  std::vector<double> of_change(edits.ids.size()), scores(edits.sizes.size());
  for (size_t change = 0; change < of_change.size(); ++change)
    of_change[change] = weights[edits.ids[change]] * edits.values[change];
  Reader reader(edits);
  for (size_t row = 0; row < scores.size(); ++row) {
    double sum = 0;
    for (int32_t left = edits.sizes[row]; left; --left) sum += of_change[reader.next()];
    scores[row] = scores[row - edits.parents[row]] + sum;
  }
  return scores;
}

void add_edits(const Edits& edits, Span<double> factors, double grain, double* sums, size_t features) {
  check(edits, features);
  require(factors.size() == edits.sizes.size());
  // A candidate's changes are also in all that descend from it.
  std::vector<double> of_row(factors.begin(), factors.end()), of_change(edits.ids.size());
  for (size_t row = of_row.size(); row--;)
    if (edits.parents[row]) of_row[row - edits.parents[row]] += of_row[row];
  Reader reader(edits);
  for (size_t row = 0; row < of_row.size(); ++row) {
    const double factor = of_row[row];
    for (int32_t left = edits.sizes[row]; left; --left) of_change[reader.next()] += factor;
  }
  const double rounder = 0x1.8p52 * grain;  // a sum with this has no bits below the grain
  for (size_t change = 0; change < of_change.size(); ++change)
    sums[edits.ids[change]] += (of_change[change] * edits.values[change] + rounder) - rounder;
}

}  // namespace shardtune
