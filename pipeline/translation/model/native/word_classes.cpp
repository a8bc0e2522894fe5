#include "pipeline/translation/model/native/word_classes.h"

#include "pipeline/lm/native/rare_words.h"

namespace shardtune {
namespace {

constexpr uint64_t kRare = 5;  // occurrences
constexpr int kPasses = 6;

// What moves between classes: a word, or all rare words with one ending. Unit 0 is a sentence's edge.
struct Unit {
  using Neighbours = std::vector<std::pair<uint32_t, int64_t>>;  // units, or their classes, with counts
  int64_t count = 0, repeats = 0;
  Neighbours before, after;
  uint32_t group = 0;
};

std::vector<Unit> count_units(const Side& words, const std::vector<uint32_t>& unit_of) {
  FlatMap<int64_t> bigrams;
  for (size_t row = 0; row < words.sentences.size(); ++row) {
    uint32_t last = 0;
    for (uint32_t word : words.sentences[row]) ++bigrams[pair_key(last, unit_of[word])], last = unit_of[word];
    ++bigrams[pair_key(last, 0)];
  }
  std::vector<Unit> units(*std::max_element(unit_of.begin(), unit_of.end()) + 1);
  for (auto [key, count] : bigrams.slots()) {
    if (!key) continue;
    uint32_t first = (key >> 32) - 1, second = key;
    units[first].count += count;
    if (first == second) {
      units[first].repeats = count;
    } else {
      units[first].after.emplace_back(second, count), units[second].before.emplace_back(first, count);
    }
  }
  return units;
}

class Exchange {
 public:
  // The commonest units start in a class of their own, and all others in the last. The edge stays in class 0.
  Exchange(std::vector<Unit>& units, uint32_t classes)
      : units_(units), size_(classes + 1), bigrams_(size_ * size_), totals_(size_), order_(units.size() - 1) {
    for (size_t n = 0; n < 1 << 16; ++n) entropies_.push_back(n ? n * std::log(n) : 0);
    std::iota(order_.begin(), order_.end(), 1);
    std::stable_sort(order_.begin(), order_.end(), [&](auto a, auto b) { return units[a].count > units[b].count; });
    for (uint32_t rank = 0; rank < order_.size(); ++rank) units[order_[rank]].group = std::min(rank + 1, classes);
    for (const Unit& unit : units) {
      totals_[unit.group] += unit.count, bigram(unit.group, unit.group) += unit.repeats;
      for (auto [next, count] : unit.after) bigram(unit.group, units[next].group) += count;
    }
  }

  int64_t total(uint32_t group) const { return totals_[group]; }

  void pass() {
    for (uint32_t id : order_) {
      Unit& unit = units_[id];
      before_ = by_class(unit.before), after_ = by_class(unit.after);
      shift(unit, -1);
      double best = -HUGE_VAL;
      for (uint32_t group = 1; group < size_; ++group)
        if (double gain = gain_in(group, unit); gain > best) best = gain, unit.group = group;
      shift(unit, 1);
    }
  }

 private:
  int64_t& bigram(uint32_t first, uint32_t second) { return bigrams_[first * size_ + second]; }
  double n_log_n(size_t n) const { return n < entropies_.size() ? entropies_[n] : n * std::log(n); }
  double growth(int64_t count, int64_t more) const { return n_log_n(count + more) - n_log_n(count); }

  Unit::Neighbours by_class(const Unit::Neighbours& neighbours) const {
    std::vector<int64_t> counts(size_);
    for (auto [unit, count] : neighbours) counts[units_[unit].group] += count;
    Unit::Neighbours classes;
    for (uint32_t group = 0; group < size_; ++group)
      if (counts[group]) classes.emplace_back(group, counts[group]);
    return classes;
  }

  void shift(const Unit& unit, int sign) {
    for (auto [group, count] : before_) bigram(group, unit.group) += sign * count;
    for (auto [group, count] : after_) bigram(unit.group, group) += sign * count;
    bigram(unit.group, unit.group) += sign * unit.repeats, totals_[unit.group] += sign * unit.count;
  }

  // In log likelihood, if the unit, which is in no class now, joined `group`.
  double gain_in(uint32_t group, const Unit& unit) {
    double gain = -2 * growth(totals_[group], unit.count);
    int64_t within = unit.repeats;
    for (auto [other, count] : before_) other == group ? within += count : gain += growth(bigram(other, group), count);
    for (auto [other, count] : after_) other == group ? within += count : gain += growth(bigram(group, other), count);
    return gain + growth(bigram(group, group), within);
  }

  std::vector<Unit>& units_;
  uint32_t size_;
  std::vector<int64_t> bigrams_, totals_;
  std::vector<uint32_t> order_;
  std::vector<double> entropies_;
  Unit::Neighbours before_, after_;  // of the unit that moves, by class
};

}  // namespace

WordClasses::WordClasses(const Side& words, uint32_t classes) {
  std::vector<uint64_t> counts(words.vocabulary.size());
  for (uint32_t word : words.sentences.items) ++counts[word];
  NameTable names;
  std::vector<uint32_t> unit_of;
  for (uint32_t word = 0; word < counts.size(); ++word)
    unit_of.push_back(names.add(counts[word] < kRare ? rare_name(words.vocabulary[word]) : words.vocabulary[word]));
  std::vector<Unit> units = count_units(words, unit_of);
  Exchange exchange(units, classes);
  for (int pass = 0; pass < kPasses; ++pass) exchange.pass();

  std::vector<uint32_t> class_of{kNull};
  for (uint32_t id = 1; id < units.size(); ++id) {
    std::string name = "C" + std::to_string(units[id].group);
    class_of.push_back(text.vocabulary.add(name));
    double count = words.vocabulary.find(names[id]) == NameTable::kAbsent ? 1 : units[id].count;  // of one word
    members.append(name).append(" ").append(names[id]).append(" ");
    append_number(members, static_cast<float>(std::log10(count / exchange.total(units[id].group))));
    members.push_back('\n');
  }
  text.sentences = words.sentences;
  for (uint32_t& word : text.sentences.items) word = class_of[unit_of[word]];
}

}  // namespace shardtune
