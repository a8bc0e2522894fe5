// The features that the tokens of one sentence have, laid out for loops without branches.
#pragma once

#include "pipeline/tagging/native/features.h"
#include "pipeline/tagging/native/lanes.h"

namespace shardtune::tagging {

// Most of the time for a sentence would go into waiting for its rows, and into guessing their lengths wrong. So they
// are all looked up first, and the features of short rows are strung together.
class ActiveFeatures {
 public:
  struct Row {
    int32_t attribute, first, size;
    float value;
  };
  // Single features, with their targets and values.
  struct Singles {
    const int32_t *features, *targets;
    const float* values;
    size_t count;
  };

  void find(const Features& features, const Record& record, const float* weights) {
    hold(whole_, record.entries + 1);
    hold(partial_, record.entries + 1);
    hold(ends_, record.tokens + 1);
    Row *whole = whole_.data(), *partial = partial_.data();
    const int32_t *starts = features.starts.begin(), *targets = features.targets.begin(), states = features.states;
    for (int entry = 0; entry < record.entries; ++entry) __builtin_prefetch(starts + record.attributes[entry]);
    size_t singles = 0;
    for (int t = 0, entry = 0; t < record.tokens; ++t) {
      for (const int end = record.ends[t]; entry < end; ++entry) {
        const int32_t attribute = record.attributes[entry], first = starts[attribute];
        float value = 1;
        if (record.values) value = record.value(entry) / (features.units.empty() ? 1 : features.units[attribute]);
        const int32_t size = starts[attribute + 1] - first;
        const bool is_whole = size == states;
        for (Row* row : {whole, partial})
          row->attribute = attribute, row->first = first, row->size = size, row->value = value;
        whole += is_whole;
        partial += !is_whole;
        singles += size & (is_whole - 1);
        __builtin_prefetch(weights + first);
        __builtin_prefetch(targets + (first & (is_whole - 1)));
      }
      ends_[t + 1] = {static_cast<size_t>(whole - whole_.data()), static_cast<size_t>(partial - partial_.data()),
                      singles};
    }
    string_together(features, {partial_.data(), ends_[record.tokens].partial}, singles);
  }

  Span<Row> whole(int t) const { return Span<Row>(whole_).slice(ends_[t].whole, ends_[t + 1].whole); }
  Span<Row> partial(int t) const { return Span<Row>(partial_).slice(ends_[t].partial, ends_[t + 1].partial); }
  // Those of the partial rows.
  Singles singles(int t) const {
    const size_t first = ends_[t].singles;
    return {&features_[first], &targets_[first], &values_[first], ends_[t + 1].singles - first};
  }

 private:
  template <class Item>
  static void hold(std::vector<Item>& items, size_t size) {
    if (items.size() < size) items.resize(size);
  }

  // Each row is written in whole vectors, and the next one writes over the surplus.
  void string_together(const Features& features, Span<Row> rows, size_t singles) {
    constexpr Lanes<int32_t> kLane = {0, 1, 2, 3, 4, 5, 6, 7};
    for (auto* numbers : {&features_, &targets_}) hold(*numbers, singles + kPadding);
    hold(values_, singles + kPadding);
    int32_t *ids = features_.data(), *targets = targets_.data();
    float* values = values_.data();
    const int32_t* all_targets = features.targets.begin();
    const int32_t size = features.targets.size();
    const Lanes<int32_t> last_state = Lanes<int32_t>{} + (features.states - 1);
    for (const Row row : rows) {
      for (int32_t at = 0; at < row.size; at += kPadding) {
        Lanes<int32_t> own{};
        if (const int32_t first = row.first + at; first + kPadding <= size) {
          own = load(all_targets + first);
        } else {
          std::memcpy(&own, all_targets + first, sizeof(int32_t) * (size - first));
        }
        store(targets + at, own < last_state ? own : last_state);  // a damaged record may name an attribute of edges
        store(ids + at, kLane + (row.first + at));
        store(values + at, Lanes<float>{} + row.value);
      }
      ids += row.size, targets += row.size, values += row.size;
    }
  }

  struct Ends {
    size_t whole = 0, partial = 0, singles = 0;
  };
  std::vector<Row> whole_, partial_;
  std::vector<Ends> ends_;  // of each token's, after zeros
  std::vector<int32_t> features_, targets_;
  std::vector<float> values_;
};

}  // namespace shardtune::tagging
