#include "mixing/native/weight_text.h"

namespace shardtune {
namespace {

constexpr char kHex[] = "0123456789abcdef";

// The byte that an escape at the start of `text` stands for, or 0. Only bytes that we escape count, so that
// other programs' names with a backslash are read as they stand.
char escaped_byte(Text text) {
  unsigned byte = 0;
  if (text.size() < 4 || text[0] != '\\' || text[1] != 'x') return 0;
  if (std::from_chars(text.data() + 2, text.data() + 4, byte, 16).ptr != text.data() + 4) return 0;
  return is_space(byte) || byte == '#' || byte == '\\' || byte == '=' ? byte : 0;
}

void append_unescaped(Text name, std::string& out) {
  for (size_t at; (at = name.find('\\')) != Text::npos;) {
    char byte = escaped_byte(name.substr(at));
    out.append(name.substr(0, at)).push_back(byte ? byte : '\\');
    name.remove_prefix(at + (byte ? 4 : 1));
  }
  out.append(name);
}

bool needs_escape(Text name, size_t at) {
  switch (name[at]) {
    case '#':
      return at == 0;  // it would start a comment
    case '=':
      return at + 1 == name.size();  // it would pass for the separator
    case '\\':
      return escaped_byte(name.substr(at)) != 0;
    default:
      return is_space(name[at]);
  }
}

void append_escaped(Text name, std::string& out) {
  if (starts_with(name, "\xef\xbb\xbf")) out.push_back(' ');  // or it would pass for a byte order mark
  size_t done = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    if (!needs_escape(name, i)) continue;
    out.append(name.substr(done, i - done)).append({'\\', 'x', kHex[name[i] >> 4], kHex[name[i] & 15]});
    done = i + 1;
  }
  out.append(name.substr(done));
}

// A line, cut at its last space, tab or =.
struct Entry {
  Text name, value;
  bool has_tab;  // between the two
};

Entry cut_entry(Text line) {
  size_t start = line.size();  // of the value
  for (; start >= 8; start -= 8) {
    // Digits, signs and the point lie between ' ' and '='. For any other byte, one of the terms sets its high bit.
    uint64_t eight = eight_bytes(line.data() + start - 8);
    if (((eight - eight_times(' ' + 1)) | (eight + eight_times(0x80 - '=')) | eight) & eight_times(0x80)) break;
  }
  while (start > 0 && !is_space(line[start - 1]) && line[start - 1] != '=') --start;
  Text name = trim(line.substr(0, start));
  if (!name.empty() && name.back() == '=') name = trim(name.substr(0, name.size() - 1));
  return {name, line.substr(start), start > 0 && line[start - 1] == '\t'};
}

bool is_one_word(Text text) {
  take_word(text);
  return text.empty();
}

// cdec reads a name and a value, and ignores the rest of the line. We ignore that rest if it is a comment.
Text without_comment(Text line) {
  for (size_t at = 1; (at = line.find('#', at)) != Text::npos; ++at) {
    if (!is_space(line[at - 1])) continue;
    Text before = trim(line.substr(0, at));
    Entry entry = cut_entry(before);
    double value;
    return !entry.name.empty() && is_one_word(entry.name) && parse_number(entry.value, value) ? before : line;
  }
  return line;
}

bool starts_like_number(Text word) {
  size_t at = word.find_first_not_of("+-.");
  return at != Text::npos && is_digit(word[at]);
}

// A name may have several words, but not such that the line could be a weight with something else after it.
void check_name_of_several_words(const Entry& entry, Text line, const Lines& lines) {
  Text rest = entry.name;
  Text first = take_word(rest);
  bool has_number = false;
  bool has_comment = first[0] == '#';
  for (Text word; !(word = take_word(rest)).empty();) {
    has_number |= starts_like_number(word);
    has_comment |= word[0] == '#';
  }
  if (has_number && first.back() == '=')
    lines.fail("several values for one name, as Moses writes them; write NAME_0, NAME_1, ... on a line each");
  bool is_column = entry.has_tab && entry.name.find('\t') == Text::npos;  // as in `in 1990<TAB>0.5`
  if (has_comment || (!is_column && (has_number || entry.name.find('=') != Text::npos)))
    lines.fail("expected 'name value', found " + quote(line) + "; write a space in a name as \\x20");
}

}  // namespace

WeightLines parse_weights(Lines lines) {
  WeightLines out;
  for (Text line; lines.next(line);) {
    if (starts_with(line, "#")) continue;
    line = trim(line);
    if (line.empty()) continue;
    Entry entry = cut_entry(line);
    if (!is_one_word(entry.name) || starts_with(entry.value, "#")) {
      entry = cut_entry(without_comment(line));
      if (!is_one_word(entry.name)) check_name_of_several_words(entry, line, lines);
    }
    if (entry.name.empty()) lines.fail("expected 'name value', found " + quote(line));
    out.values.push_back(feature_value(entry.value, entry.name, lines));
    append_unescaped(entry.name, out.names);
    out.names.push_back('\0');
  }
  return out;
}

std::string format_weights(Text names, Span<double> values, char separator) {
  std::string out;
  out.reserve(names.size() + 24 * values.size());
  for (double value : values) {
    size_t end = names.find('\0');
    if (end == Text::npos) throw std::invalid_argument("more values than names");
    append_escaped(names.substr(0, end), out);
    names.remove_prefix(end + 1);
    out.push_back(separator);
    append_number(out, value);
    out.push_back('\n');
  }
  return out;
}

}  // namespace shardtune
