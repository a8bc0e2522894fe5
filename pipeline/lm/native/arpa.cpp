#include "pipeline/lm/native/arpa.h"

namespace shardtune {
namespace {

constexpr float kLogOfZero = -99;        // as SRILM writes it; an infinite feature could not be weighed
constexpr float kMissingUnknown = -100;  // the log probability of <unk> in a file that lacks it, as in KenLM

// As in KenLM, a vertical tab or a form feed is part of a word.
bool is_separator(char c) { return c == ' ' || c == '\t' || c == '\r'; }

// Takes the first field off `line`; empty if there is none.
Text take_field(Text& line) {
  while (!line.empty() && is_separator(line.front())) line.remove_prefix(1);
  size_t end = skip_word_bytes(line);
  while (end < line.size() && !is_separator(line[end])) ++end;
  Text field = line.substr(0, end);
  line.remove_prefix(end);
  return field;
}

float logarithm(Text text, const Lines& lines) {
  double value;
  if (!parse_number(text, value) || std::isnan(value) || value > 1e30)
    lines.fail(quote(text) + " is not a log10 value; expected 'logprob words [backoff]'");
  return value < -1e30 ? kLogOfZero : value;
}

}  // namespace

ArpaReader::ArpaReader() {
  tables.words[word_key("<unk>")] = tables.words[word_key("<UNK>")] = kUnknown;
  tables.unigrams.push_back({kMissingUnknown, 0});
}

void ArpaReader::read(Lines lines) {
  for (Text line; lines.next(line);) {
    last_line_ = lines.number();
    Text trimmed = trim(line);
    if (trimmed.empty()) continue;
    if (ended_) {
      if (trimmed == "\\data\\") lines.fail("a second language model follows \\end\\; give each a file of its own");
    } else if (!in_data_) {
      read_preamble(trimmed, lines);
    } else if (trimmed[0] == '\\') {
      start_section(trimmed, lines);
    } else if (section_ == 0) {
      read_count(trimmed, lines);
    } else {
      read_ngram(line, lines);
    }
  }
}

// Any text may come before \data\. IRSTLM names its own formats there, whose numbers mean something else.
void ArpaReader::read_preamble(Text line, const Lines& lines) {
  in_data_ = line == "\\data\\";
  Text first = take_word(line);
  if (first == "iARPA" || first == "qARPA" || first == "iqARPA")
    lines.fail("this is IRSTLM's " + std::string(first) + " format, not ARPA; " +
               (first == "iARPA" ? "convert it with 'compile-lm --text=yes IN OUT'"
                                 : "convert the model before quantizing, with 'compile-lm --text=yes IN OUT'"));
}

void ArpaReader::finish(const std::string& file) {
  if (!in_data_) throw BadInput(file + ": no \\data\\ line, so this is no ARPA language model");
  if (!ended_) Lines("", file, last_line_ + 1).fail("the file ends before \\end\\; it is truncated");
  for (Text marker : {"<s>", "</s>"})
    if (!tables.words.find(word_key(marker)))
      throw BadInput(file + ": the 1-grams lack " + std::string(marker) + "; estimate it with sentence markers");
}

void ArpaReader::read_count(Text line, const Lines& lines) {
  size_t equals = line.find('=');
  uint32_t n, count;
  if (!starts_with(line, "ngram") || equals == Text::npos || !parse_index(trim(line.substr(5, equals - 5)), n) ||
      !parse_index(trim(line.substr(equals + 1)), count) || n != announced_.size() + 1)
    lines.fail("expected 'ngram " + std::to_string(order() + 1) + "=COUNT', found " + quote(line));
  if (n > kMaxOrder) lines.fail("the order is past the limit of " + std::to_string(kMaxOrder));
  announced_.push_back(count);
}

void ArpaReader::start_section(Text line, const Lines& lines) {
  if (announced_.empty()) lines.fail("expected 'ngram 1=COUNT' after \\data\\");
  if (section_ > 0 && seen_ != announced_[section_ - 1])
    lines.fail("the header announces " + std::to_string(announced_[section_ - 1]) + " " + std::to_string(section_) +
               "-grams, but the file has " + std::to_string(seen_) + "; estimate or copy it again");
  if (section_ == 0) {
    uint64_t total = std::accumulate(announced_.begin() + 1, announced_.end(), uint64_t{0});
    tables.ngrams.clear(std::min<uint64_t>(total, 1 << 20));  // a wrong header must not exhaust memory
  }
  ended_ = section_ == order();
  if (!ended_) ++section_;
  std::string expected = ended_ ? "\\end\\" : "\\" + std::to_string(section_) + "-grams:";
  if (line != expected) lines.fail("expected " + expected + ", found " + quote(line));
  seen_ = 0;
}

// Takes a word off the line. Only a 1-gram may bring a new one.
LmWord ArpaReader::read_word(Text& line, const Lines& lines) {
  Text word = take_field(line);
  if (word.empty()) lines.fail("expected a log probability and " + std::to_string(section_) + " word(s)");
  auto [id, is_new] = tables.words.insert(word_key(word));
  if (is_new) {
    if (section_ > 1) lines.fail("the word " + quote(word) + " is not among the 1-grams");
    id = tables.unigrams.size();
    tables.unigrams.emplace_back();
  } else if (section_ == 1 && id != kUnknown) {
    repeated.add(lines.number());
  }
  return id;
}

void ArpaReader::read_ngram(Text line, const Lines& lines) {
  Stored stored{logarithm(take_word(line), lines), 0};
  if (stored.logp > 0) lines.fail("a positive log probability; estimate the model again");
  LmWord words[kMaxOrder] = {};
  for (int i = 0; i < section_; ++i) words[i] = read_word(line, lines);
  if (Text backoff = take_word(line); !backoff.empty()) stored.backoff = logarithm(backoff, lines);
  if (!trim(line).empty()) lines.fail("too many fields for a " + std::to_string(section_) + "-gram");
  ++seen_;
  if (section_ == 1) {
    if (words[0] == kUnknown) has_unknown = true;
    tables.unigrams[words[0]] = stored;
    return;
  }
  ensure(words, section_ - 1);      // its prefix
  ensure(words + 1, section_ - 1);  // its suffix
  auto [slot, is_new] = tables.ngrams.insert(ngram_key(words, section_));
  if (!is_new) repeated.add(lines.number());
  slot = stored;
}

// A pruned model may lack an n-gram's prefix or suffix. It is added with the value that backing off gives.
Stored ArpaReader::ensure(const LmWord* words, int order) {
  if (order == 1) return tables.unigrams[words[0]];
  uint64_t key = ngram_key(words, order);
  if (const Stored* stored = tables.ngrams.find(key)) return *stored;
  float backoff = ensure(words, order - 1).backoff;
  Stored implied{backoff + ensure(words + 1, order - 1).logp, 0};
  return tables.ngrams[key] = implied;
}

}  // namespace shardtune
