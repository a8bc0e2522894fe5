// Weight files: `name value` lines. In names, \xHH stands for a byte that could not be written as it is.
#pragma once

#include "shards/native/span.h"
#include "shards/native/text.h"

namespace shardtune {

// The weights of a block of lines, in their order.
struct WeightLines {
  std::string names;  // each followed by NUL
  std::vector<double> values;
};

WeightLines parse_weights(Lines lines);
// A line for each value. Each of `names` is followed by NUL. `parse_weights` reads the same names and values back.
std::string format_weights(Text names, Span<double> values, char separator);

}  // namespace shardtune
