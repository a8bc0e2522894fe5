#include "pipeline/decoder/native/grammar_text.h"

namespace shardtune {
namespace {

constexpr size_t kMaxArity = 64, kMaxSymbols = UINT16_MAX;
constexpr char kForm[] = "expected '[X] ||| source ||| target ||| features'";

bool is_bracketed(Text word) { return word.size() > 2 && word.front() == '[' && word.back() == ']'; }

// Cuts [X], [X,1] or [1] into its category and its index; 0 stands for no index.
std::pair<Text, uint32_t> cut_nonterminal(Text word) {
  Text inner = word.substr(1, word.size() - 2);
  size_t comma = inner.rfind(',');
  uint32_t index;
  if (!parse_index(comma == Text::npos ? inner : inner.substr(comma + 1), index)) return {inner, 0};
  return {inner.substr(0, comma == Text::npos ? 0 : comma), index};
}

// Takes a plain decimal of up to 15 digits off `text`. Both operands of the division are exact, so the result
// is rounded correctly (Clinger 1990). Anything else is left to the general parser.
bool take_decimal(Text& text, double& value) {
  static constexpr double kPowers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const char *at = text.data(), *end = at + text.size();
  bool negative = at < end && *at == '-';
  const char* first = at += negative;
  uint64_t digits = 0;
  for (; at < end && is_digit(*at); ++at) digits = digits * 10 + (*at - '0');
  size_t whole = at - first, fraction = 0;
  if (at < end && *at == '.') {
    first = ++at;
    if (uint64_t eight; end - at >= 8) {  // eight digits at once: pairs, then fours, then all
      std::memcpy(&eight, at, 8);
      eight ^= 0x3030303030303030;
      if (!(((eight + 0x7676767676767676) | eight) & 0x8080808080808080)) {
        eight = (eight * 10 + (eight >> 8)) & 0x00ff00ff00ff00ff;
        eight = (eight * 100 + (eight >> 16)) & 0x0000ffff0000ffff;
        digits = digits * 100000000 + ((eight * 10000 + (eight >> 32)) & 0xffffffff);
        at += 8;
      }
    }
    for (; at < end && is_digit(*at); ++at) digits = digits * 10 + (*at - '0');
    fraction = at - first;
  }
  if (whole == 0 || whole + fraction > 15 || (at < end && !is_space(*at))) return false;
  value = static_cast<int64_t>(digits) / (negative ? -kPowers[fraction] : kPowers[fraction]);
  text = Text(at, end - at);
  return true;
}

// Neighbouring rules mostly share their source side and their features' names, so both are remembered.
class RuleReader {
 public:
  RuleReader(const Lines& lines, bool with_links, Vocabulary& vocabulary, Grammar& grammar)
      : lines_(lines), with_links_(with_links), vocabulary_(vocabulary), grammar_(grammar) {}

  void read(Text line) {
    if (head_.empty() || !starts_with(line, head_)) read_head(line);
    line.remove_prefix(head_.size());
    read_target(line);
    read_features(line);
    if (with_links_) read_links(line);
    grammar_.end_rule(group_);
  }

 private:
  struct Column {
    Text label;  // name=
    int32_t name;
  };

  void read_head(Text line) {
    Text rest = line, category = take_word(rest), word;
    if (!is_bracketed(category) || take_word(rest) != "|||") lines_.fail(kForm + (", found " + quote(line)));
    source_.clear(), indices_.clear(), categories_.clear();
    while ((word = take_word(rest)) != "|||") {
      if (word.empty()) lines_.fail(kForm + (", found " + quote(line)));
      auto [name, index] = is_bracketed(word) ? cut_nonterminal(word) : std::pair<Text, uint32_t>();
      source_.push_back(name.empty() ? vocabulary_.add(word) : ~vocabulary_.add(name));
      if (name.empty()) continue;
      categories_.push_back(name);
      indices_.push_back(index ? index : indices_.size() + 1);
    }
    if (source_.empty()) lines_.fail("the source side is empty");
    if (indices_.size() > kMaxArity) lines_.fail("more nonterminals than the limit of 64");
    group_ = grammar_.add_group(vocabulary_.add(category.substr(1, category.size() - 2)), source_);
    head_ = line.substr(0, line.size() - rest.size() + 1);
  }

  void read_target(Text& line) {
    uint64_t used = 0;
    size_t children = 0;
    target_.clear();
    for (Text word; !(word = take_word(line)).empty() && word != "|||";) {
      auto [category, index] = is_bracketed(word) ? cut_nonterminal(word) : std::pair<Text, uint32_t>();
      size_t child = std::find(indices_.begin(), indices_.end(), index) - indices_.begin();
      if (index) {
        if (child == indices_.size() || used >> child & 1 || !(category.empty() || category == categories_[child]))
          lines_.fail("the target's " + quote(word) + " has no nonterminal of its own on the source side");
        used |= uint64_t{1} << child;
        ++children;
      }
      target_.push_back(index ? ~static_cast<Symbol>(child) : vocabulary_.add(word));
      grammar_.add_target(target_.back());
    }
    if (children < indices_.size())
      lines_.fail("a nonterminal of the source is missing from the target; write [1] or [X,1]");
  }

  void read_features(Text& line) {
    for (size_t i = 0; skip_spaces(line), !line.empty(); ++i) {
      if (i == columns_.size()) columns_.emplace_back();
      Column& column = columns_[i];
      double value;
      if (!column.label.empty() && starts_with(line, column.label)) {
        if (Text rest = line.substr(column.label.size()); take_decimal(rest, value)) {
          grammar_.add_feature(column.name, value);
          line = rest;
          continue;
        }
      }
      Text word = take_word(line);
      if (word == "|||") return;
      size_t equals = word.rfind('=');
      if (equals == 0) lines_.fail("the feature " + quote(word) + " has no name");
      column.label = word.substr(0, equals + 1);  // empty for a bare value
      column.name = equals == Text::npos ? bare_name(i) : grammar_.feature_names.add(word.substr(0, equals));
      value = feature_value(word.substr(column.label.size()), grammar_.feature_names[column.name], lines_);
      grammar_.add_feature(column.name, value);
    }
  }

  int32_t bare_name(size_t column) {
    if (column >= bare_names_.size()) bare_names_.resize(column + 1, NameTable::kAbsent);
    if (bare_names_[column] == NameTable::kAbsent)
      bare_names_[column] = grammar_.feature_names.add("PhraseModel_" + std::to_string(column));
    return bare_names_[column];
  }

  void read_links(Text line) {
    for (Text word; !(word = take_word(line)).empty() && word != "|||";) {
      uint32_t source, target;
      if (!parse_link(word, source, target) || source >= std::min(source_.size(), kMaxSymbols) ||
          target >= std::min(target_.size(), kMaxSymbols))
        lines_.fail(quote(word) + " is no link between this rule's symbols; they count from 0, nonterminals too");
      if (source_[source] >= 0 && target_[target] >= 0) grammar_.add_link({uint16_t(source), uint16_t(target)});
    }
  }

  const Lines& lines_;
  bool with_links_;
  Vocabulary& vocabulary_;
  Grammar& grammar_;
  Text head_;  // `[X] ||| source ||| `
  int32_t group_ = 0;
  std::vector<Symbol> source_, target_;
  std::vector<uint32_t> indices_;
  std::vector<Text> categories_;
  std::vector<Column> columns_;
  std::vector<int32_t> bare_names_;
};

void write_rule(RuleRef rule, const Vocabulary& vocabulary, std::string& out) {
  out.append("[").append(vocabulary[rule.group().category]).append("] |||");
  int children = 0;
  for (Symbol s : rule.source()) {
    out.append(s < 0 ? " [" : " ").append(vocabulary[s < 0 ? ~s : s]);
    if (s < 0) out.append("," + std::to_string(++children) + "]");
  }
  out.append(" |||");
  for (Symbol s : rule.target())
    out.append(" ").append(s < 0 ? "[" + std::to_string(~s + 1) + "]" : std::string(vocabulary[s]));
  out.append(" |||");
  for (RuleFeature feature : rule.grammar->features(rule.id))
    append_number(out.append(" ").append(rule.grammar->feature_names[feature.name]).append("="), feature.value);
  out.append(" |||");
  for (Link link : rule.grammar->links(rule.id))
    out.append(" " + std::to_string(link.source) + "-" + std::to_string(link.target));
  out.push_back('\n');
}

}  // namespace

void read_rules(Lines lines, bool with_links, Vocabulary& vocabulary, Grammar& grammar) {
  RuleReader reader(lines, with_links, vocabulary, grammar);
  for (Text line; lines.next(line);)
    if (!(line = trim(line)).empty() && line[0] != '#') reader.read(line);
}

std::string write_rules(const Grammar& grammar, const Vocabulary& vocabulary) {
  std::string out;
  for (int32_t group = 0; group < static_cast<int32_t>(grammar.groups().size()); ++group)
    for (int32_t id = grammar.groups()[group].first_rule; id != Grammar::kNone; id = grammar.next_rule(id))
      write_rule({&grammar, group, id}, vocabulary, out);
  return out;
}

}  // namespace shardtune
