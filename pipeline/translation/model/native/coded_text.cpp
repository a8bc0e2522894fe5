#include "pipeline/translation/model/native/coded_text.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace shardtune {
namespace {

struct alignas(Matches::kWindow) Window {
  uint8_t codes[Matches::kWindow];
};

Window window_at(const uint8_t* text) {
  Window window;
  std::memcpy(window.codes, text, sizeof window);
  return window;
}

// A bit for each place in the window that holds this code.
uint16_t places_of(uint8_t code, const Window& window) {
#ifdef __SSE2__
  const __m128i codes = _mm_load_si128(reinterpret_cast<const __m128i*>(window.codes));
  return _mm_movemask_epi8(_mm_cmpeq_epi8(codes, _mm_set1_epi8(code)));
#else
  uint16_t places = 0;
  for (size_t i = 0; i < Matches::kWindow; ++i) places |= (window.codes[i] == code) << i;
  return places;
#endif
}

// Compilers vectorise this. The built-in would be a call, as the baseline of x86-64 has no such instruction.
uint64_t count_bits(uint64_t bits) {
  bits -= bits >> 1 & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
  bits = (bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f;
  bits += bits >> 8;
  bits += bits >> 16;
  return (bits + (bits >> 32)) & 127;
}

}  // namespace

uint16_t* Matches::reset(size_t size) {
  blocks_ = (size + kMasksInBlock - 1) / kMasksInBlock;
  if (before_.size() <= blocks_) {
    before_.resize(blocks_ + 1);
    masks_.resize(before_.size() * kMasksInBlock);
  }
  std::fill_n(&masks_[size], kMasksInBlock, 0);
  return masks_.data();
}

size_t Matches::count() {
  const size_t blocks = blocks_;
  uint64_t* before = before_.data();
  const uint16_t* masks = masks_.data();
  for (size_t block = 0; block < blocks; ++block) {
    uint64_t bits;
    std::memcpy(&bits, masks + block * kMasksInBlock, sizeof bits);
    before[block + 1] = count_bits(bits);
  }
  std::partial_sum(before, before + blocks + 1, before);
  return before[blocks];
}

CodedText::CodedText(const Index& index, const CompactStarts& starts)
    : index_(index), starts_(starts.source), text_(nullptr, std::free), codes_(index.word_starts.size()) {
  const size_t size = index.tokens.size() + kPadding * index.sentences.size() + 2 * Matches::kWindow;
  text_.reset(static_cast<uint8_t*>(std::calloc(size, 1)));
  if (!text_) throw std::bad_alloc();
}

void CodedText::write(uint32_t word, uint8_t code) {
  codes_[word] = code;
  for (const Occurrence& occurrence : index_.occurrences_of(word)) *place_of(occurrence) = code;
}

uint8_t CodedText::code_of(uint32_t word) {
  if (!codes_[word]) {
    const uint8_t code = std::min_element(last_used_.begin() + 1, last_used_.end()) - last_used_.begin();
    if (last_used_[code]) write(words_[code], 0);
    words_[code] = word;
    write(word, code);
  }
  last_used_[codes_[word]] = ++clock_;
  return codes_[word];
}

void CodedText::match_right(Span<Occurrence> list, Span<Neighbour> neighbours, Matches* matches) {
  uint8_t codes[kMaxSpan];
  uint16_t* masks[kMaxSpan];
  for (size_t n = 0; n < neighbours.size(); ++n) {
    codes[n] = code_of(neighbours[n].word);
    masks[n] = matches[n].reset(list.size());
  }
  // Fetching a batch of windows in a loop of its own lets their cache misses overlap.
  constexpr size_t kBatch = 128;
  const uint8_t* places[kBatch];
  Window windows[kBatch];
  uint16_t in_reach[kBatch];
  for (size_t done = 0; done < list.size(); done += kBatch) {
    const size_t size = std::min(kBatch, list.size() - done);
    for (size_t i = 0; i < size; ++i) {
      const Occurrence& occurrence = list[done + i];
      places[i] = place_of(occurrence) + occurrence.length;
      __builtin_prefetch(places[i]);
      in_reach[i] = ((1 << kMaxSpan) - 1) >> occurrence.length;
    }
    for (size_t i = 0; i < size; ++i) windows[i] = window_at(places[i]);
    for (size_t n = 0; n < neighbours.size(); ++n) {
      const uint8_t code = codes[n];
      const uint16_t wanted = neighbours[n].beyond_gap ? 0xfffe : 0x0001;
      uint16_t* mask = masks[n] + done;
#pragma GCC unroll 4
      for (size_t i = 0; i < size; ++i) mask[i] = places_of(code, windows[i]);
      for (size_t i = 0; i < size; ++i) mask[i] &= in_reach[i] & wanted;
    }
  }
}

void CodedText::match_left(Span<Occurrence> list, Neighbour neighbour, Matches& matches) {
  const uint8_t code = code_of(neighbour.word);
  const uint16_t wanted = neighbour.beyond_gap ? 0x7fff : 0x8000;
  constexpr ptrdiff_t kAhead = 24;
  uint16_t* mask = matches.reset(list.size());
  for (const Occurrence& occurrence : list) {
    if (list.end() - &occurrence > kAhead) __builtin_prefetch(place_of((&occurrence)[kAhead]) - 1);
    const uint16_t in_reach = 0xfffe << occurrence.length;
    *mask++ = places_of(code, window_at(place_of(occurrence) - Matches::kWindow)) & in_reach & wanted;
  }
}

}  // namespace shardtune
