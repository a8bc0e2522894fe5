#pragma once

#include <memory>

#include "pipeline/translation/decoder/native/feature_sink.h"

namespace shardtune {

// By its name in cdec.ini. `LexicalFeatures` is three: LT, LI and LD. `Grammar` gives the rule's own
// features.
std::unique_ptr<FeatureFunction> make_feature_function(const std::string& name);

}  // namespace shardtune
