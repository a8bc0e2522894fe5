#include "pipeline/lm/native/stored_counts.h"

namespace shardtune {

StoredCounts::StoredCounts(Span<Slot<NgramCount>> whole) : whole_(whole) { check_size(whole, "counts"); }

StoredCounts::StoredCounts(Span<CountLayout> layout, Span<PackedSlot> packed, Span<NgramCount> large)
    : packed_(packed), large_(large) {
  require_sound(!layout.empty() && layout[0].version >= CountLayout::kVersion, "layout");
  layout_ = layout[0];
  if (layout_.version > CountLayout::kVersion)
    throw BadInput("its counts have layout " + std::to_string(layout_.version) + ", which needs a later shardtune");
  require_sound(layout_.homes > 0 && layout_.homes < packed.size() && packed[packed.size() - 1].hash() == 0, "packed");
}

// Each n-gram is counted three times: in its own record, in that of its context, and if it is rare in the histogram.
void StoredCounts::validate(Span<CountsOfCounts> histogram) const {
  int64_t unexplained_total = 0;
  std::array<int64_t, 3> unexplained_followers{};
  CountsOfCounts unexplained_rare{};
  auto add = [&](const NgramCount& counts) {
    unexplained_total += int64_t{counts.total} - counts.count;
    for (size_t i = 0; i < unexplained_followers.size(); ++i) unexplained_followers[i] += counts.followers[i];
    if (counts.count > 0) --unexplained_followers[std::min(counts.count, 3u) - 1];
    if (counts.count > 0 && counts.count <= unexplained_rare.size()) --unexplained_rare[counts.count - 1];
  };
  const char* table = packed_.empty() ? "counts" : "packed";
  if (packed_.empty()) check_slots(whole_, table);
  for (const Slot<NgramCount>& slot : whole_)
    if (slot.key) add(slot.value);
  for (size_t at = 0; at < packed_.size(); ++at) {
    const uint64_t hash = packed_[at].hash();
    if (!hash) continue;
    const size_t home = layout_.home_of(hash);
    require_sound(home == at || (home < at && packed_[at - 1].hash() >= hash), table);
    add(counts_in(packed_[at]));
  }
  require_sound(unexplained_total == 0 && unexplained_followers == std::array<int64_t, 3>{}, table);
  for (const CountsOfCounts& of_order : histogram)
    for (size_t i = 0; i < of_order.size(); ++i) unexplained_rare[i] += of_order[i];
  require_sound(unexplained_rare == CountsOfCounts{}, "histogram");
}

}  // namespace shardtune
