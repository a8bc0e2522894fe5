// The corpus's source side with one byte for a word, so that all words near an occurrence are compared at once.
//
// A byte can tell only 255 words apart. So a word is written into the text, from its list of occurrences, when it
// is asked for, and takes the code of the word that has gone unused the longest. All other words read as 0.
#pragma once

#include <array>
#include <cstdlib>
#include <memory>

#include "pipeline/translation/model/native/index.h"

namespace shardtune {

// A word that is added to a pattern, at its start or at its end.
struct Neighbour {
  uint32_t word;
  bool beyond_gap;
};

// For each occurrence in a list, 16 bits that say where a neighbour stands within kMaxSpan of it. The bits follow
// the text: to the right, bit 0 is the word after the occurrence; to the left, bit 15 is the word before it.
class Matches {
 public:
  static constexpr size_t kWindow = 16;

  // Makes room for a list of this size. The masks are left to be filled in.
  uint16_t* reset(size_t size);
  void clear(size_t begin, size_t end) { std::fill(&masks_[begin], &masks_[end], 0); }
  // Counts the matches. It must come before `each_at`.
  size_t count();

  // Calls `visit(place in the list, bit)` for each match, in order.
  template <class Visit>
  void each(Visit visit) const {
    for (size_t block = 0; block < blocks_; ++block)
      for (uint64_t bits = bits_of(block); bits; bits &= bits - 1) visit_lowest(block, bits, visit);
  }

  // The same for the matches of these ranks alone, which must ascend.
  template <class Visit>
  void each_at(Span<size_t> ranks, Visit visit) const {
    size_t block = 0;
    for (size_t rank : ranks) {
      while (block + kStride < blocks_ && before_[block + kStride] <= rank) block += kStride;
      for (size_t step = kStride / 2; step; step /= 2)
        block += before_[std::min(block + step, blocks_)] <= rank ? step : 0;
      uint64_t bits = bits_of(block);
      for (size_t skipped = before_[block]; skipped < rank; ++skipped) bits &= bits - 1;
      visit_lowest(block, bits, visit);
    }
  }

 private:
  static constexpr size_t kMasksInBlock = 4, kStride = 32;

  uint64_t bits_of(size_t block) const {
    uint64_t bits;
    std::memcpy(&bits, &masks_[block * kMasksInBlock], sizeof bits);
    return bits;
  }
  template <class Visit>
  static void visit_lowest(size_t block, uint64_t bits, Visit& visit) {
    const unsigned bit = __builtin_ctzll(bits);
    visit(block * kMasksInBlock + bit / kWindow, bit % kWindow);
  }

  std::vector<uint16_t> masks_;
  std::vector<uint64_t> before_;  // the number of matches before each block, and in all
  size_t blocks_ = 0;
};

class CodedText {
 public:
  CodedText(const Index& index, const CompactStarts& starts);

  // Fills `matches[i]` for `neighbours[i]`, of which there are fewer than kMaxSpan, in one pass over the list.
  void match_right(Span<Occurrence> list, Span<Neighbour> neighbours, Matches* matches);
  void match_left(Span<Occurrence> list, Neighbour neighbour, Matches& matches);

 private:
  // The zeros before each sentence and after the last keep a window from reaching into another sentence.
  static constexpr size_t kPadding = kMaxSpan - 1, kCodes = 256;

  uint8_t* place_of(const Occurrence& occurrence) const {
    const size_t sentence = occurrence.sentence();
    return &text_[Matches::kWindow + starts_[sentence] + kPadding * sentence + occurrence.offset()];
  }
  uint8_t code_of(uint32_t word);
  void write(uint32_t word, uint8_t code);

  const Index& index_;
  const Span<uint32_t> starts_;
  std::unique_ptr<uint8_t[], decltype(&std::free)> text_;  // from calloc, whose pages cost nothing until they are used
  std::vector<uint8_t> codes_;                             // by word; 0 for none
  std::array<uint32_t, kCodes> words_{};                   // by code
  std::array<uint64_t, kCodes> last_used_{};
  uint64_t clock_ = 0;
};

}  // namespace shardtune
