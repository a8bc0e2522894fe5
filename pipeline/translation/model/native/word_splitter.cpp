#include "pipeline/translation/model/native/word_splitter.h"

#include <array>

namespace shardtune {
namespace {

// Lengths are in characters.
constexpr size_t kLeastPart = 3, kLeastStem = 4, kMostEnding = 2, kMostWord = 64, kMostParts = 5;
constexpr double kCostOfCharacter = 2;  // that is dropped or added at a part's end, in natural logarithms

// Where each character starts, and the end.
std::vector<uint32_t> character_offsets(Text text) {
  std::vector<uint32_t> offsets;
  for (uint32_t at = 0; at <= text.size(); ++at)
    if (at == text.size() || !is_continuation(text[at])) offsets.push_back(at);
  return offsets;
}

uint64_t key_of(Text stem) { return scramble(TextHash::of(stem).value) | 1; }

}  // namespace

WordSplitter::WordSplitter(const Index& index, const NameTable& names, const LeftOut& left_out)
    : index_(index), names_(names), left_out_(left_out) {
  first_forms_.clear(2 * names.size());
  for (uint32_t word = kNull + 1; word < names.size(); ++word) {
    Text text = names[word];
    if (std::any_of(text.begin(), text.end(), is_digit)) continue;
    std::vector<uint32_t> offsets = character_offsets(text);
    size_t length = offsets.size() - 1;
    for (uint32_t ending = 0; ending <= kMostEnding && length >= (ending ? kLeastStem + ending : kLeastPart);
         ++ending) {
      uint32_t& first = first_forms_[key_of(text.substr(0, offsets[length - ending]))];
      forms_.push_back({word, ending, first});
      first = forms_.size() - 1;
    }
  }
}

bool WordSplitter::translates(uint32_t word) const {
  const Span<Occurrence> occurrences = index_.occurrences_of(word);
  auto is_phrase = [&](const Occurrence& occurrence) {
    return index_.tokens[index_.sentences[occurrence.sentence()].source + occurrence.offset()].phrases_from & 1;
  };
  bool found = false;
  left_out_.each_stretch(occurrences, [&](Span<Occurrence> stretch) {
    found = std::any_of(stretch.begin(), stretch.end(), is_phrase);
    return !found;
  });
  return found;
}

// The word for the characters at `offsets`: the same, or one that shares a stem with them. A short stem allows
// few changes. Ties fall by text, since ids depend on the pairs that are left out.
WordSplitter::Part WordSplitter::best_part(Text text, Span<uint32_t> offsets) const {
  const auto& [source, copies] = left_out_;
  const double total = index_.tokens.size() - copies.size() * source.size();
  const size_t length = offsets.size() - 1;
  Part best;
  for (size_t dropped = 0; dropped <= kMostEnding && (!dropped || length >= kLeastStem + dropped); ++dropped) {
    const size_t stem = length - dropped;
    const uint32_t* first = first_forms_.find(key_of(text.substr(offsets[0], offsets[stem] - offsets[0])));
    for (uint32_t id = first ? *first : 0; id; id = forms_[id].next) {
      auto [word, added, _] = forms_[id];
      if (dropped + added + 2 > stem || !translates(word)) continue;
      size_t count =
          index_.occurrences_of(word).size() - copies.size() * std::count(source.begin(), source.end(), word);
      double cost = std::log(total / count) + kCostOfCharacter * (dropped + added);
      if (cost < best.cost || (cost == best.cost && names_[word] < names_[best.word])) best = {cost, word};
    }
  }
  return best;
}

std::vector<uint32_t> WordSplitter::split(Text text) const {
  struct Path {
    double cost = HUGE_VAL;
    std::vector<uint32_t> parts;
    bool operator<(const Path& other) const { return cost < other.cost; }
  };
  const std::vector<uint32_t> offsets = character_offsets(text);
  const size_t length = offsets.size() - 1;
  if (length > kMostWord || std::any_of(text.begin(), text.end(), is_digit)) return {};
  std::vector<std::array<Path, kMostParts + 1>> paths(length + 1);  // the best by characters, and by parts
  paths[0][0].cost = 0;
  for (size_t begin = 0; begin < length; ++begin) {
    for (size_t n = 0; text[offsets[begin]] == '-' && n <= kMostParts; ++n)
      paths[begin + 1][n] = std::min(paths[begin + 1][n], paths[begin][n]);
    for (size_t end = begin + kLeastPart; end <= length; ++end) {
      Part part = best_part(text, Span<uint32_t>(offsets).slice(begin, end + 1));
      for (size_t n = 0; n < kMostParts; ++n) {
        Path &from = paths[begin][n], &to = paths[end][n + 1];
        if (from.cost + part.cost >= to.cost) continue;
        to = {from.cost + part.cost, from.parts};
        to.parts.push_back(part.word);
      }
    }
  }
  return std::min_element(paths.back().begin(), paths.back().end())->parts;
}

}  // namespace shardtune
