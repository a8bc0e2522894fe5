// A mask is a token that stands for text which is no language, such as %s or <b>. Every derivation holds each mask of
// its source once, and those of one order in the source's order, so the caller can put the text back by counting.
//
// A rule must have the same masks on both sides. Whether it keeps their order also depends on the masks that its
// children hold, so its group notes what those would cross, and the chart makes no cube in which they would.
#pragma once

#include <array>

#include "pipeline/native/candidates.h"

namespace shardtune {

struct Mask {
  // Nothing enters or leaves a pair of an opening and a closing mask, and nothing passes a wall.
  enum Role : uint8_t { kPlain, kOpening, kClosing, kWall };

  uint16_t order = 0;  // one bit; 0 for a word that is no mask
  Role role = kPlain;
};

// The orders of the masks in some words. They are unbalanced if they hold a wall, or half of a pair.
struct Masked {
  static Masked of(Span<Mask> masks) {
    Masked all;
    int depth = 0;
    for (Mask mask : masks) {
      all.orders |= mask.order;
      depth += (mask.role == Mask::kOpening) - (mask.role == Mask::kClosing);
      all.is_unbalanced |= depth < 0 || mask.role == Mask::kWall;
    }
    all.is_unbalanced |= depth > 0;
    return all;
  }

  uint16_t orders = 0;
  bool is_unbalanced = false;
};

// The orders of the masks that a rule takes its first child across, and its second, and those that it would swap if
// both children held them.
using Crossings = std::array<uint16_t, 3>;

}  // namespace shardtune
