// Makes one alignment of a sentence pair from the posteriors of the two directions.
#pragma once

#include "pipeline/translation/model/native/link_chain.h"

namespace shardtune {

// `forward` has generated the target words from the source words, and `backward` the reverse. The links are sorted.
std::vector<Point> symmetrize(const LinkChain& forward, const LinkChain& backward);

}  // namespace shardtune
