#include "pipeline/translation/model/native/symmetrize.h"

#include <bitset>

namespace shardtune {
namespace {

using Points = std::vector<Point>;

// A direction proposes a word's likeliest link if its posterior is above kLeastProposed.
// A link is sure if the product of its two posteriors reaches kLeastSure.
constexpr float kLeastProposed = 0.3, kLeastSure = 0.1;

bool touches_any(Point point, const Points& points) {
  return std::any_of(points.begin(), points.end(), [&](Point other) {
    return std::abs(other.source - point.source) <= 1 && std::abs(other.target - point.target) <= 1;
  });
}

Points proposed_links(const LinkChain& chain, bool is_forward) {
  Points points;
  for (uint8_t word = 0; word < chain.generated_words(); ++word) {
    const float* posteriors = chain.posteriors(word);
    const uint8_t best = std::max_element(posteriors, posteriors + chain.given_words()) - posteriors;
    if (posteriors[best] > kLeastProposed) points.push_back(is_forward ? Point{best, word} : Point{word, best});
  }
  std::sort(points.begin(), points.end());
  return points;
}

// The heuristic of Koehn, Och and Marcu (2003), on sorted links.
Points grow_diag_final_and(const Points& forward, const Points& backward) {
  Points chosen, disputed;
  std::set_intersection(forward.begin(), forward.end(), backward.begin(), backward.end(), std::back_inserter(chosen));
  std::set_symmetric_difference(forward.begin(), forward.end(), backward.begin(), backward.end(),
                                std::back_inserter(disputed));
  std::bitset<256> sources, targets;  // the words that have a link
  for (Point point : chosen) sources[point.source] = targets[point.target] = true;
  auto choose = [&](Point point) {
    chosen.push_back(point);
    sources[point.source] = targets[point.target] = true;
  };
  for (size_t before = SIZE_MAX; before != chosen.size();) {
    before = chosen.size();
    for (Point point : disputed)
      if (!(sources[point.source] && targets[point.target]) && touches_any(point, chosen)) choose(point);
  }
  for (const Points* points : {&forward, &backward})
    for (Point point : *points)
      if (!sources[point.source] && !targets[point.target]) choose(point);
  return chosen;
}

// No rule can have an unlinked target word at its edge, so translations would lack articles and particles. Each such
// word therefore takes the likeliest of the source words that its two neighbours are linked to.
void attach_target_words(const LinkChain& forward, Points& links) {
  std::bitset<256> is_linked;
  for (Point link : links) is_linked[link.target] = true;
  const size_t own_links = links.size();
  for (uint8_t word = 0; word < forward.generated_words(); ++word) {
    if (is_linked[word]) continue;
    const float* posteriors = forward.posteriors(word);
    int best = -1;
    for (Point link : Span<Point>(links.data(), own_links))
      if (std::abs(link.target - word) == 1 && (best < 0 || posteriors[link.source] > posteriors[best]))
        best = link.source;
    if (best >= 0) links.push_back({static_cast<uint8_t>(best), word});
  }
}

}  // namespace

std::vector<Point> symmetrize(const LinkChain& forward, const LinkChain& backward) {
  Points links = grow_diag_final_and(proposed_links(forward, true), proposed_links(backward, false)), sure;
  std::copy_if(links.begin(), links.end(), std::back_inserter(sure), [&](Point link) {
    return forward.posteriors(link.target)[link.source] * backward.posteriors(link.source)[link.target] >= kLeastSure;
  });
  // A stray link spoils every phrase that it crosses, so an unsure one stays only beside a sure one.
  links.erase(std::remove_if(links.begin(), links.end(), [&](Point link) { return !touches_any(link, sure); }),
              links.end());
  attach_target_words(forward, links);
  std::sort(links.begin(), links.end());
  return links;
}

}  // namespace shardtune
