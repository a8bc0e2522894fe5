#include <bitset>

#include "pipeline/translation/model/native/aligner.h"

namespace shardtune {

void symmetrize(const std::vector<Point>& forward, const std::vector<Point>& backward, Alignment& out) {
  std::vector<Point> sorted[2] = {forward, backward}, chosen, open;
  for (std::vector<Point>& points : sorted) std::sort(points.begin(), points.end());
  std::set_intersection(sorted[0].begin(), sorted[0].end(), sorted[1].begin(), sorted[1].end(),
                        std::back_inserter(chosen));
  std::set_symmetric_difference(sorted[0].begin(), sorted[0].end(), sorted[1].begin(), sorted[1].end(),
                                std::back_inserter(open));
  std::bitset<256> sources, targets;
  for (Point point : chosen) sources[point.source] = targets[point.target] = true;
  auto choose = [&](Point point) {
    chosen.push_back(point);
    sources[point.source] = targets[point.target] = true;
  };
  for (size_t before = SIZE_MAX; before != chosen.size();) {
    before = chosen.size();
    for (Point point : open) {
      auto touches = [&](Point p) {
        return std::abs(p.source - point.source) <= 1 && std::abs(p.target - point.target) <= 1;
      };
      if (!(sources[point.source] && targets[point.target]) && std::any_of(chosen.begin(), chosen.end(), touches))
        choose(point);
    }
  }
  for (const std::vector<Point>& points : sorted)
    for (Point point : points)
      if (!sources[point.source] && !targets[point.target]) choose(point);
  std::sort(chosen.begin(), chosen.end());
  out.items.insert(out.items.end(), chosen.begin(), chosen.end());
  out.end_row();
}

}  // namespace shardtune
