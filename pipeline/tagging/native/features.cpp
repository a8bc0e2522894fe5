#include "pipeline/tagging/native/features.h"

#include "pipeline/tagging/native/encoder.h"

namespace shardtune::tagging {
namespace {

constexpr Text kArrow = "→", kThen = "»";
constexpr int32_t kLowTargets = 64, kMostStates = 46000;  // so that the target of a pair fits

}  // namespace

void Features::check() const {
  require_sound(states > 0 && states < kMostStates, "states");
  require_sound(starts.size() > 1 && starts[0] == 0 && std::is_sorted(starts.begin(), starts.end()) &&
                    static_cast<size_t>(starts[attributes()]) == targets.size(),
                "starts");
  require_sound(all_within(targets.begin(), targets.size(), 0, states * (states + 1)), "targets");
  require_sound(units.empty() || units.size() + 1 == starts.size(), "units");
}

Census::Census(int32_t states, bool has_transitions) : states_(states), seen_(1) {
  if (has_transitions)
    for (int32_t pair = 0; pair < states * states; ++pair) add(kTransitions, states + pair);
}

void Census::add(int32_t attribute, int32_t target) {
  if (static_cast<size_t>(attribute) >= seen_.size()) seen_.resize(attribute + size_t{1});
  if (target < kLowTargets) {
    seen_[attribute].low_targets |= uint64_t{1} << target;
  } else {
    high_targets_.insert(pair_key(attribute, target));
  }
}

void Census::count(Span<int32_t> records, int32_t attributes) {
  seen_.resize(std::max<size_t>(seen_.size(), attributes));
  for_each_record(records, attributes, states_, [&](const Record& record) {
    if (record.values) largest_values.resize(attributes);
    for (int t = 0; t < record.tokens; ++t) {
      for (int entry = record.start(t); entry < record.ends[t]; ++entry) {
        const int32_t attribute = record.attributes[entry];
        add(attribute, record.gold[t]);
        ++seen_[attribute].occurrences;
        if (record.values)
          largest_values[attribute] = std::max(largest_values[attribute], std::abs(record.value(entry)));
      }
      for (int32_t attribute : record.edges_of(t))
        if (t > 0 && attribute >= 0) add(attribute, states_ * (record.gold[t - 1] + 1) + record.gold[t]);
    }
  });
  if (!largest_values.empty()) largest_values.resize(seen_.size());
}

void Census::make_rows(double growth, size_t least, std::vector<int32_t>& starts, std::vector<int32_t>& targets) const {
  std::vector<uint64_t> high;
  for (const Slot<bool>& slot : high_targets_.slots())
    if (slot.key) high.push_back(slot.key);
  std::sort(high.begin(), high.end());
  auto attribute_of = [](uint64_t key) { return (key >> 32) - 1; };
  std::vector<int32_t> sizes;
  for (const Seen& seen : seen_) sizes.push_back(__builtin_popcountll(seen.low_targets));
  for (uint64_t key : high) ++sizes[attribute_of(key)];

  // Attributes that are equally frequent are treated alike, so the choice does not depend on their order.
  FlatMap<int64_t> lacking;  // by the number of occurrences
  int64_t found = 0;
  for (size_t attribute = 0; attribute < seen_.size(); ++attribute) {
    if (!seen_[attribute].occurrences) continue;
    lacking[seen_[attribute].occurrences] += states_ - sizes[attribute];
    found += sizes[attribute];
  }
  std::vector<Slot<int64_t>> by_frequency(lacking.slots().begin(), lacking.slots().end());
  std::sort(by_frequency.begin(), by_frequency.end(), [](auto& a, auto& b) { return a.key > b.key; });
  double room = std::max<double>(growth * found, least);
  int64_t frequent = INT64_MAX;
  for (const Slot<int64_t>& slot : by_frequency)
    if (slot.key && (room -= slot.value) >= 0) frequent = slot.key;

  auto next = high.begin();
  starts.assign(1, 0);
  for (size_t attribute = 0; attribute < seen_.size(); ++attribute) {
    const bool is_whole = seen_[attribute].occurrences >= frequent;
    for (int32_t state = 0; is_whole && state < states_; ++state) targets.push_back(state);
    for (uint64_t bits = is_whole ? 0 : seen_[attribute].low_targets; bits; bits &= bits - 1)
      targets.push_back(__builtin_ctzll(bits));
    for (; next != high.end() && attribute_of(*next) == attribute; ++next)
      if (!is_whole) targets.push_back(static_cast<int32_t>(*next));
    if (targets.size() > INT32_MAX / 2) throw BadInput("the model is past the limit of a billion features");
    starts.push_back(targets.size());
  }
}

std::string feature_names(const Features& features, Text attributes, const std::vector<std::string>& state_names,
                          Span<int32_t> ids) {
  features.check();
  std::vector<Text> names;
  for (size_t end; (end = attributes.find('\0')) != Text::npos; attributes.remove_prefix(end + 1))
    names.push_back(attributes.substr(attributes[0] == kEdgeMark, end - (attributes[0] == kEdgeMark)));
  require_sound(names.size() + 1 == features.starts.size(), "attributes");
  std::string out;
  out.reserve(32 * ids.size());
  const int32_t* row = features.starts.begin();
  for (int32_t id : ids) {
    if (static_cast<size_t>(id) >= features.targets.size()) throw std::out_of_range("no feature has this number");
    if (id >= row[1]) ++row;  // the numbers usually ascend
    if (id < row[0] || id >= row[1]) row = std::upper_bound(features.starts.begin(), features.starts.end(), id) - 1;
    int32_t target = features.targets[id];
    out.append(names[row - features.starts.begin()]).append(kArrow);
    if (target >= features.states) {
      out.append(state_names.at(target / features.states - 1)).append(kThen);
      target %= features.states;
    }
    out.append(state_names.at(target)).push_back('\0');
  }
  return out;
}

void split_feature_names(Text names, NameTable& attributes, NameTable& targets, std::vector<int32_t>& attribute_ids,
                         std::vector<int32_t>& target_ids) {
  std::string marked;
  for (size_t end; (end = names.find('\0')) != Text::npos; names.remove_prefix(end + 1)) {
    const Text name = names.substr(0, end);
    const size_t arrow = name.rfind(kArrow);
    if (arrow == Text::npos || arrow + kArrow.size() == end || name[0] == kEdgeMark)
      throw BadInput(quote(name) + " is no weight of a tagger, whose names have the form attribute→label");
    const Text attribute = name.substr(0, arrow), target = name.substr(arrow + kArrow.size());
    const bool is_pair = target.find(kThen) != Text::npos;
    attribute_ids.push_back(attributes.add(is_pair ? Text(marked.assign(1, kEdgeMark).append(attribute)) : attribute));
    target_ids.push_back(targets.add(target));
  }
}

}  // namespace shardtune::tagging
