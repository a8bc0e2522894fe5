#include "pipeline/translation/decoder/native/grammar_text.h"

#include <deque>
#include <utility>

#include "pipeline/translation/decoder/native/padded_text.h"

namespace shardtune {
namespace {

constexpr size_t kMaxSymbols = UINT16_MAX;
constexpr char kForm[] = "expected '[X] ||| source ||| target ||| features'";

bool is_bracketed(Text word) { return word.size() > 2 && word.front() == '[' && word.back() == ']'; }

// A word's reading as a nonterminal. For a plain word, the category is empty and the index 0.
struct Nonterminal {
  Text category;
  uint32_t index = 0;
};

// As in cdec, an index is 1 to 99 without a leading zero; anything else gives 0.
uint32_t index_in(Text text) {
  if (text.empty() || text.size() > 2 || text[0] == '0' || !is_digit(text[0]) || !is_digit(text.back())) return 0;
  return text.size() == 1 ? text[0] - '0' : 10 * (text[0] - '0') + (text[1] - '0');
}

// Reads [X], [X,1] and [1]. Other words in brackets, such as [2010] and [a,b], are plain words.
Nonterminal as_nonterminal(Text word) {
  if (!is_bracketed(word)) return {};
  const Text inner = word.substr(1, word.size() - 2);
  if (const size_t comma = inner.rfind(','); comma != Text::npos) {
    const uint32_t index = index_in(inner.substr(comma + 1));
    return index && comma > 0 ? Nonterminal{inner.substr(0, comma), index} : Nonterminal();
  }
  if (std::all_of(inner.begin(), inner.end(), is_digit)) return {Text(), index_in(inner)};
  return inner.find_first_of("[]") == Text::npos ? Nonterminal{inner} : Nonterminal();
}

// Takes the first feature off `line`; empty if there is none. As in cdec, a semicolon separates features like a
// space. One that follows no value is part of a name.
Text take_feature(Text& line) {
  while (!line.empty() && (is_space(line.front()) || line.front() == ';')) line.remove_prefix(1);
  const Text rest = line, word = take_word(line);
  for (size_t end = word.find(';'); end != Text::npos; end = word.find(';', end + 1)) {
    const Text feature = word.substr(0, end);
    if (double value; parse_number(feature.substr(feature.rfind('=') + 1), value)) {
      line = rest.substr(end);
      return feature;
    }
  }
  return word;
}

// Adds the rule of each line to a grammar. Neighbouring rules mostly share their source side and their features'
// names, so both are remembered.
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
    padded::Prefix label;  // ` name=`
    int32_t name;
  };

  void read_head(Text line) {
    Text rest = line, category = take_word(rest), word;
    if (!is_bracketed(category) || take_word(rest) != "|||") lines_.fail(kForm + (", found " + quote(line)));
    if (as_nonterminal(category).index) lines_.fail("the left-hand side " + quote(category) + " cannot have an index");
    source_.clear();
    indices_.clear();
    categories_.clear();
    while ((word = take_word(rest)) != "|||") {
      if (word.empty()) lines_.fail(kForm + (", found " + quote(line)));
      auto [name, index] = as_nonterminal(word);
      source_.push_back(name.empty() ? vocabulary_.add(word) : ~vocabulary_.add(name));
      if (name.empty()) continue;
      categories_.push_back(name);
      indices_.push_back(index ? index : indices_.size() + 1);
    }
    if (source_.empty()) lines_.fail("the source side is empty");
    if (indices_.size() > Grammar::kMaxArity) lines_.fail("more nonterminals than the limit of 64");
    group_ = grammar_.add_group(vocabulary_.add(category.substr(1, category.size() - 2)), source_);
    head_ = line.substr(0, line.size() - rest.size() + 1);
  }

  void read_target(Text& line) {
    uint64_t used = 0;
    size_t children = 0;
    for (Text word; !(word = take_word(line)).empty() && word != "|||";) {
      auto [category, index] = as_nonterminal(word);
      size_t child = 0;
      if (index) {
        child = std::find(indices_.begin(), indices_.end(), index) - indices_.begin();
        if (child == indices_.size() || used >> child & 1 || !(category.empty() || category == categories_[child]))
          lines_.fail("the target's " + quote(word) + " has no nonterminal of its own on the source side");
        used |= uint64_t{1} << child;
        ++children;
      }
      grammar_.add_target(index ? ~static_cast<Symbol>(child) : vocabulary_.add_padded(word));
    }
    if (children < indices_.size())
      lines_.fail("a nonterminal of the source is missing from the target; write [1] or [X,1]");
  }

  void read_features(Text& line) {
    for (size_t column = 0;; ++column) {
      column = read_as_before(line, column);
      Text word = take_feature(line);
      if (word.empty() || word == "|||") return;
      size_t equals = word.rfind('=');
      if (equals == 0) lines_.fail("the feature " + quote(word) + " has no name");
      Text label = word.substr(0, equals + 1);  // empty for a bare value
      int32_t name = label.empty() ? grammar_.feature_names.add("PhraseModel_" + std::to_string(column))
                                   : grammar_.feature_names.add(word.substr(0, equals));
      set_feature(name, feature_value(word.substr(label.size()), grammar_.feature_names[name], lines_));
      if (column == columns_.size()) columns_.emplace_back();
      columns_[column] = {padded::Prefix(Text(word.data() - 1, label.size() + 1)), name};
    }
  }

  // Takes features for as long as they have the last rule's names and plain values. Returns the next column.
  size_t read_as_before(Text& line, size_t column) {
    const char *at = line.data(), *end = at + line.size();
    for (double value; column < columns_.size(); ++column) {
      const auto& [label, name] = columns_[column];
      const char* next = label.starts(Text(at, end - at)) ? padded::read_decimal(at + label.size(), value) : nullptr;
      if (!next) break;
      set_feature(name, value);
      at = next;
    }
    line = Text(at, end - at);
    return column;
  }

  // As in cdec, the last value counts if a rule names a feature twice.
  void set_feature(int32_t name, double value) {
    if (static_cast<size_t>(name) >= last_lines_.size()) last_lines_.resize(name + 1, -1);
    if (std::exchange(last_lines_[name], lines_.number()) == lines_.number()) grammar_.drop_feature(name);
    grammar_.add_feature(name, value);
  }

  void read_links(Text line) {
    Span<Symbol> targets = grammar_.open_target();
    for (Text word; !(word = take_word(line)).empty() && word != "|||";) {
      uint32_t source, target;
      if (!parse_link(word, source, target) || source >= std::min(source_.size(), kMaxSymbols) ||
          target >= std::min(targets.size(), kMaxSymbols))
        lines_.fail(quote(word) + " is no link between this rule's symbols; they count from 0, nonterminals too");
      if (source_[source] >= 0 && targets[target] >= 0) grammar_.add_link({uint16_t(source), uint16_t(target)});
    }
  }

  const Lines& lines_;
  bool with_links_;
  Vocabulary& vocabulary_;
  Grammar& grammar_;
  Text head_;  // `[X] ||| source ||| `
  int32_t group_ = 0;
  std::vector<Symbol> source_;
  std::vector<uint32_t> indices_;
  std::vector<Text> categories_;
  std::vector<Column> columns_;
  std::vector<int64_t> last_lines_;  // on which each feature was seen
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
  std::deque<std::string> last_lines;  // copies, as too few bytes follow them
  for (Text line; lines.next(line);) {
    if (lines.bytes_left() < padded::kPadding) line = last_lines.emplace_back(line).append(1 + padded::kPadding, ' ');
    if (!(line = trim(line)).empty() && line[0] != '#') reader.read(line);
  }
}

std::string write_rules(const Grammar& grammar, const Vocabulary& vocabulary) {
  std::string out;
  for (int32_t group = 0; group < static_cast<int32_t>(grammar.groups().size()); ++group)
    for (int32_t id = grammar.groups()[group].first_rule; id != Grammar::kNone; id = grammar.next_rule(id))
      write_rule({&grammar, group, id}, vocabulary, out);
  return out;
}

}  // namespace shardtune
