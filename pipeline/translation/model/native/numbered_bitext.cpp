#include "pipeline/translation/model/native/numbered_bitext.h"

namespace shardtune {
namespace {

void add_sentence(Text text, Side& side) {
  for (Text word; !(word = take_word(text)).empty();) side.sentences.items.push_back(side.vocabulary.add(word));
  side.sentences.end_row();
}

uint64_t key_of(Span<uint32_t> words) {
  return std::accumulate(words.begin(), words.end(), uint64_t{words.size()}, chain_key) | 1;
}

}  // namespace

Side Side::renamed(const std::function<std::string(Text)>& name_of) const {
  Side side;
  std::vector<uint32_t> new_ids{kNull};
  for (size_t word = kNull + 1; word < vocabulary.size(); ++word)
    new_ids.push_back(side.vocabulary.add(name_of(vocabulary[word])));
  side.sentences = sentences;
  for (uint32_t& word : side.sentences.items) word = new_ids[word];
  return side;
}

JoinedText::JoinedText(const Side& target) : text(target) {
  for (size_t row = 0; row < text.sentences.size(); ++row) target_sentences_.insert(key_of(text.sentences[row]));
}

size_t JoinedText::add(Text more) {
  Lines lines(more, "", 0);
  Rows<uint32_t>& sentences = text.sentences;
  size_t repeats = 0;
  for (Text line; lines.next(line);) {
    add_sentence(line, text);
    if (!target_sentences_.find(key_of(sentences[sentences.size() - 1]))) continue;
    sentences.starts.pop_back();
    sentences.items.resize(sentences.starts.back());
    ++repeats;
  }
  return repeats;
}

void NumberedBitext::add(Text text, Span<int64_t> line_ids) {
  Lines lines(text, "", 0);
  std::vector<Text> fields;
  for (Text line; lines.next(line);) {
    split_at_bars(line, fields);
    if (std::max(count_words(fields.at(0)), count_words(fields.at(1))) > kMaxModelWords) {
      ++too_long;
      continue;
    }
    if (size() == kMaxModelSentences) throw BadInput("the bitext is past a model's limit of 16,777,215 pairs");
    add_sentence(fields[0], source);
    add_sentence(fields[1], target);
    ids.push_back(line_ids[lines.number()]);
  }
}

void AlignmentReader::read(Lines lines) {
  for (Text line; lines.next(line);) {
    lines_read_ = lines.number();
    if (lines_read_ > input_lines_ && !trim(line).empty())
      lines.fail("the bitext has only " + std::to_string(input_lines_) + " lines; each needs one line of links");
    size_t row = alignment_.size();
    if (row == bitext_.size() || bitext_.ids[row] != lines_read_ - 1) continue;
    size_t sources = bitext_.source.sentences[row].size(), targets = bitext_.target.sentences[row].size();
    std::vector<Point>& points = alignment_.items;
    for (Text word; !(word = take_word(line)).empty();) {
      uint32_t source, target;
      if (!parse_link(word, source, target)) lines.fail(quote(word) + " is no link; expected the form 0-0 1-2 ...");
      if (source >= sources || target >= targets)
        lines.fail("the link " + quote(word) + " lies outside a pair of " + std::to_string(sources) + " and " +
                   std::to_string(targets) + " words; links are source-target from 0, and lines must match the bitext");
      points.push_back({static_cast<uint8_t>(source), static_cast<uint8_t>(target)});
    }
    std::sort(points.begin() + alignment_.starts.back(), points.end());
    points.erase(std::unique(points.begin() + alignment_.starts.back(), points.end()), points.end());
    alignment_.end_row();
  }
}

Alignment AlignmentReader::finish(const std::string& file) {
  if (lines_read_ < input_lines_)
    Lines("", file, lines_read_ + 2)
        .fail("the file has ended, but the bitext has " + std::to_string(input_lines_) +
              " lines; each needs one line of links");
  if (alignment_.items.empty()) throw BadInput(file + ": holds no link");
  return std::move(alignment_);
}

std::string write_alignment(const NumberedBitext& bitext, const Alignment& alignment, int64_t input_lines) {
  std::string out;
  size_t row = 0;
  for (int64_t id = 0; id < input_lines; ++id) {
    if (row < bitext.size() && bitext.ids[row] == id)
      for (Point point : alignment[row++])
        out += (out.empty() || out.back() == '\n' ? "" : " ") + std::to_string(point.source) + "-" +
               std::to_string(point.target);
    out.push_back('\n');
  }
  return out;
}

}  // namespace shardtune
