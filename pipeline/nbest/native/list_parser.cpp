#include "pipeline/nbest/native/list_parser.h"

namespace shardtune {
namespace {

constexpr char kForm[] = "expected 'id ||| words ||| features ||| total'";

bool is_number(Text text) {
  double value;
  return parse_number(text, value);
}

// Moses's |0-2|
bool is_span_mark(Text word) {
  uint32_t first, last;
  return word.size() > 4 && word.front() == '|' && word.back() == '|' &&
         parse_link(word.substr(1, word.size() - 2), first, last);
}

// Marian's links, or its rows of link probabilities. It may be empty.
bool is_alignment(Text field) { return field.find_first_not_of("0123456789-.,e ") == Text::npos; }

}  // namespace

ParsedList& ListParser::list_for(uint32_t id, const Lines& lines) {
  if (lists_.empty() || lists_.back().id != id) lists_.push_back({id, lines.number(), {}, {}});
  if (lists_.back().totals.size() == kMaxListSize) lines.fail("the list is past the limit of 100,000 candidates");
  return lists_.back();
}

void ListParser::read(Lines lines) {
  for (Text line; lines.next(line);)
    if (!trim(line).empty()) read_line(line, lines);
}

void ListParser::read_line(Text line, const Lines& lines) {
  size_t bars = line.find("|||");
  uint32_t id;
  if (bars == Text::npos || !parse_index(trim(line.substr(0, bars)), id))
    lines.fail(kForm + (", found " + quote(line)));
  split_at_bars(line.substr(bars + 3), fields_);
  if (fields_.size() == 1) split(line.substr(bars + 3), "|||", fields_);
  if (fields_.size() == 1) lines.fail(kForm + (", found " + quote(line)));
  size_t at = 1;
  while (at + 1 < fields_.size() &&
         (starts_with(fields_[at], "WordScores=") ||
          (is_alignment(fields_[at]) && !fields_[at + 1].empty() && !is_number(fields_[at + 1]))))
    ++at;
  bool has_total = at + 1 < fields_.size() && !fields_[at + 1].empty();
  if (has_totals_ && !has_total) lines.fail("no total, unlike in the lines before; is the file cut short?");
  has_totals_ = has_total;

  ParsedList& list = list_for(id, lines);
  for (Text word; !(word = take_word(fields_[0])).empty();)
    if (!is_span_mark(word)) list.candidates.words.push_back(words_.add(word));
  read_features(fields_[at], lines, list.candidates);
  list.totals.push_back(has_total ? feature_value(fields_[at + 1], "the total", lines) : NAN);
  list.candidates.end_row();
}

// A label, `name=` or `name:`, takes the numbers up to the next one; the first may follow = at once.
void ListParser::read_features(Text field, const Lines& lines, Candidates& out) {
  Text label;
  values_.clear();
  for (Text word; !(word = take_word(field)).empty();) {
    size_t end = word.back() == ':' ? word.size() - 1 : word.rfind('=');
    if (end == 0) lines.fail("the feature " + quote(word) + " has no name");
    if (end != Text::npos) {
      if (word.substr(0, end) != label) end_label(label, lines, out);
      label = word.substr(0, end);
      if ((word = word.substr(end + 1)).empty()) continue;
    }
    values_.push_back(feature_value(word, label.empty() ? "a feature" : label, lines));
  }
  end_label(label, lines, out);
}

void ListParser::end_label(Text label, const Lines& lines, Candidates& out) {
  if (label.empty() && values_.empty()) return;
  if (values_.empty()) lines.fail("the feature " + quote(label) + " has no value");
  if (label.empty()) label = "Feature";
  size_t known = label_names_.add(label);
  if (known == labels_.size()) {
    labels_.push_back({lines.number(), {}});
    for (size_t i = 0; i < values_.size(); ++i)
      labels_.back().ids.push_back(
          names_.add(std::string(label) + (values_.size() > 1 ? "_" + std::to_string(i) : "")));
  }
  const Label& first = labels_[known];
  if (first.ids.size() != values_.size())
    lines.fail(quote(label) + " has " + std::to_string(values_.size()) + " value(s), but " +
               std::to_string(first.ids.size()) + " in line " + std::to_string(first.line) +
               "; all lists must come from one model");
  for (size_t i = 0; i < values_.size(); ++i) row_.add(out, first.ids[i], values_[i]);
  values_.clear();
}

void ListParser::add(const Lines& place, uint32_t id, Text words, Text names, Span<double> values, double total) {
  ParsedList& list = list_for(id, place);
  for (Text word; !(word = take_word(words)).empty();) list.candidates.words.push_back(words_.add(word));
  std::vector<int32_t> ids = names_.add_packed(names);
  for (size_t i = 0; i < values.size(); ++i) row_.add(list.candidates, ids.at(i), values[i]);
  list.totals.push_back(total);
  list.candidates.end_row();
}

std::vector<ParsedList> ListParser::take(bool all) {
  auto end = lists_.end() - (!all && !lists_.empty());
  std::vector<ParsedList> whole(std::make_move_iterator(lists_.begin()), std::make_move_iterator(end));
  lists_.erase(lists_.begin(), end);
  return whole;
}

}  // namespace shardtune
