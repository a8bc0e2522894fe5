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

}  // namespace shardtune
