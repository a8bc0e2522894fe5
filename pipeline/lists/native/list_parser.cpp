#include "pipeline/lists/native/list_parser.h"

#include <optional>

namespace shardtune {
namespace {

constexpr char kForm[] = "expected 'id ||| words ||| features ||| total'";

bool is_number(Text text) {
  double value;
  return parse_number(text, value);
}

bool is_minus_infinity(Text text) {
  double value;
  return parse_number(text, value) && value == -HUGE_VAL;
}

using SourceSpan = std::pair<uint32_t, uint32_t>;  // its first and last word

// Moses follows each phrase with the source words that it translates: `|0-2|`, or under -tt a mark of several words,
// `|0-2,wa=0-0 ,total=-1.5, LM0= -2|`. This is the span of a word that begins such a mark.
std::optional<SourceSpan> marked_span(Text word) {
  if (word.size() < 5 || word.front() != '|') return std::nullopt;
  size_t end = word.find_first_of("|,", 1);
  if (end == Text::npos || (word[end] == '|' && end + 1 != word.size())) return std::nullopt;
  SourceSpan span;
  if (!parse_link(word.substr(1, end - 1), span.first, span.second)) return std::nullopt;
  return span;
}

// Whether a candidate ends in a span mark, and has several that cover the source once.
bool is_segmented(Text words) {
  std::vector<SourceSpan> spans;
  for (Text rest = words, word; !(word = take_word(rest)).empty();)
    if (auto span = marked_span(word)) spans.push_back(*span);
  std::sort(spans.begin(), spans.end());
  uint64_t next = 0;
  for (auto [first, last] : spans) {
    if (first != next) return false;
    next = uint64_t{last} + 1;
  }
  return spans.size() > 1 && words.back() == '|';
}

// Whether features begin as Moses writes them, with a label apart from its values or with no label.
bool has_form_of_moses(Text features) {
  Text first = take_word(features);
  return !first.empty() && (first.back() == '=' || first.back() == ':' || is_number(first));
}

// Joshua's `(ROOT ([X] a hound))`. Its brackets cannot be told from those among the words.
bool is_derivation_tree(Text words) {
  if (!starts_with(words, "(ROOT") || words.back() != ')') return false;
  take_word(words);
  Text child = take_word(words);
  return starts_with(child, "([") || starts_with(child, "(GOAL");
}

// Marian's links, or its rows of link probabilities. The field may be empty.
bool is_alignment(Text field) { return field.find_first_not_of("0123456789-.,e ") == Text::npos; }

}  // namespace

ParsedList& ListParser::list_for(uint32_t id, const Lines& lines) {
  if (lists_.empty() || lists_.back().id != id) lists_.push_back({id, lines.number(), {}, {}, {}});
  if (lists_.back().totals.size() == kMaxListSize) lines.fail("the list is past the limit of 100,000 candidates");
  return lists_.back();
}

void ListParser::skip(const Lines& lines) {
  skipped_.add(lines.number());
  ++candidates_;
}

void ListParser::end_candidate(ParsedList& list, double total) {
  list.totals.push_back(total);
  list.places.push_back(candidates_++);
  list.candidates.end_row();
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
  if (fields_.size() == 1) split(line.substr(bars + 3), "|||", fields_);  // bars without spaces
  if (fields_.size() == 1) lines.fail(kForm + (", found " + quote(line)));

  size_t at = features_field();
  Text words = fields_[0];
  Text features = fields_[at];
  Text total = at + 1 < fields_.size() ? fields_[at + 1] : Text();
  if (had_totals_ && total.empty()) lines.fail("no total, unlike in the lines before; is the file cut short?");
  had_totals_ = !total.empty();
  // If a separator has lost a space, the features end up among the words, and the total in their place.
  if (total.empty() && words.find("|||") != Text::npos) lines.fail("a '|||' lacks a space on one side");
  if (is_derivation_tree(words))
    lines.fail("the candidate is a derivation tree; have Joshua print its words, with %s in output-format");

  ParsedList& list = list_for(id, lines);
  if (is_minus_infinity(total)) return skip(lines);
  read_words(words, has_span_marks(words, features), lines, list.candidates);
  read_features(features, lines, list.candidates);
  end_candidate(list, total.empty() ? NAN : feature_value(total, "the total", lines));
}

// The features follow the words, unless Marian has put an alignment or word scores between them.
size_t ListParser::features_field() const {
  size_t at = 1;
  for (; at + 1 < fields_.size(); ++at) {
    // Features without labels look like an alignment too, but the total follows them.
    bool is_links = is_alignment(fields_[at]) && !fields_[at + 1].empty() && !is_number(fields_[at + 1]);
    if (!is_links && !starts_with(fields_[at], "WordScores=")) break;
  }
  return at;
}

// Moses escapes the bars in words, so in its lists `|0-2|` is always a mark. In cdec's lists and ours it may be a word.
bool ListParser::has_span_marks(Text words, Text features) {
  if (words.find('|') == Text::npos) return false;
  if (has_form_of_moses(features)) return true;
  if (is_segmented(words)) had_span_marks_ = true;
  return had_span_marks_;
}

void ListParser::read_words(Text field, bool without_marks, const Lines& lines, Candidates& out) {
  for (Text word; !(word = take_word(field)).empty();) {
    if (!without_marks || !marked_span(word)) {
      out.words.push_back(words_.add(word));
      continue;
    }
    for (Text part = word; part.back() != '|';) {
      part = take_word(field);
      if (part.empty()) lines.fail("the span mark " + quote(word) + " has no closing bar");
    }
  }
}

// A label, `name=` or `name:`, takes the numbers up to the next label. The first number may follow the = at once.
void ListParser::read_features(Text field, const Lines& lines, Candidates& out) {
  Text label;
  values_.clear();
  for (Text word; !(word = take_word(field)).empty();) {
    size_t label_end = word.back() == ':' ? word.size() - 1 : word.rfind('=');
    if (label_end == 0) lines.fail("the feature " + quote(word) + " has no name");
    if (label_end != Text::npos) {
      // Older versions of Moses repeat the label before each of its values.
      if (word.substr(0, label_end) != label) end_label(label, lines, out);
      label = word.substr(0, label_end);
      word.remove_prefix(label_end + 1);
    }
    if (!word.empty()) values_.push_back(feature_value(word, label.empty() ? "a feature" : label, lines));
  }
  end_label(label, lines, out);
}

// Adds the label's values to the row, as the feature `label`, or if there are several as `label_0`, `label_1`, ...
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
  if (total == -HUGE_VAL) return skip(place);
  read_words(words, false, place, list.candidates);
  std::vector<int32_t> ids = names_.add_packed(names);
  for (size_t i = 0; i < values.size(); ++i) row_.add(list.candidates, ids.at(i), values[i]);
  end_candidate(list, total);
}

void ListParser::add_indexed(const Lines& place, uint32_t id, Text grade, Text features) {
  ParsedList& list = list_for(id, place);
  row_.add(list.candidates, names_.add("gold"), feature_value(grade, "the grade", place));
  for (Text word; !(word = take_word(features)).empty();) {
    const size_t colon = word.find_first_not_of("0123456789");
    if (colon == 0 || colon == Text::npos || word[colon] != ':')
      place.fail("expected 'index:value', found " + quote(word));
    const size_t zeros = std::min(word.find_first_not_of('0'), colon - 1);  // 01 is the feature 1
    const Text index = word.substr(zeros, colon - zeros);
    const size_t before = list.candidates.ids.size();
    row_.add(list.candidates, names_.add(index), feature_value(word.substr(colon + 1), index, place));
    if (list.candidates.ids.size() == before) place.fail("the feature " + quote(index) + " comes twice");
  }
  end_candidate(list, NAN);
}

std::vector<ParsedList> ListParser::take(bool all) {
  auto end = all || lists_.empty() ? lists_.end() : lists_.end() - 1;
  std::vector<ParsedList> whole(std::make_move_iterator(lists_.begin()), std::make_move_iterator(end));
  lists_.erase(lists_.begin(), end);
  return whole;
}

std::vector<std::pair<std::string, size_t>> ListParser::groups() const {
  std::vector<std::pair<std::string, size_t>> groups;
  for (size_t i = 0; i < labels_.size(); ++i)
    if (labels_[i].ids.size() > 1) groups.emplace_back(label_names_[i], labels_[i].ids.size());
  return groups;
}

}  // namespace shardtune
