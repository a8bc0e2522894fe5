// Weight files: `name value` lines. In names, \xHH stands for a byte that could not be written as it is.
#pragma once

#include "shards/native/span.h"
#include "shards/native/text.h"

namespace shardtune {

struct WeightLines {
  std::string names;  // each followed by NUL
  std::vector<double> values;
};

WeightLines parse_weights(Lines lines);
std::string format_weights(Text names, Span<double> values, char separator);

}  // namespace shardtune
