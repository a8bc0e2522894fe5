// Checking that a block of lines is text, before any parser sees it.
#pragma once

#include "shards/native/text.h"

namespace shardtune {

constexpr size_t kMaxLine = 1 << 20;

// Counts the lines, and refuses one that is too long or holds NUL. `first` is the number of the first.
int64_t check_lines(Text text, const std::string& file, int64_t first);

}  // namespace shardtune
