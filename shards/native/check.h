#pragma once

#include "shards/native/text.h"

namespace shardtune {

constexpr size_t kMaxLine = 1 << 20;

// Counts lines, and refuses one that is too long, holds NUL or is not UTF-8.
int64_t check_lines(Text text, const std::string& file, int64_t first);

}  // namespace shardtune
