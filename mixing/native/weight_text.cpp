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

void append_escaped(Text name, std::string& out) {
  size_t done = 0;
  if (starts_with(name, "\xef\xbb\xbf")) out.push_back(' ');  // or it would pass for a byte order mark
  for (size_t i = 0; i < name.size(); ++i) {
    char c = name[i];
    if (is_space(c) || (c == '#' && i == 0) || (c == '=' && i + 1 == name.size()) ||
        (c == '\\' && escaped_byte(name.substr(i)))) {
      out.append(name.substr(done, i - done)).append({'\\', 'x', kHex[c >> 4], kHex[c & 15]});
      done = i + 1;
    }
  }
  out.append(name.substr(done));
}

}  // namespace

WeightLines parse_weights(Lines lines) {
  WeightLines out;
  for (Text line; lines.next(line);) {
    if (starts_with(line, "#") || (line = trim(line)).empty()) continue;
    size_t value = line.size();
    for (uint64_t eight; value >= 8; value -= 8) {  // past eight bytes at once, if all lie between ' ' and '='
      std::memcpy(&eight, line.data() + value - 8, 8);
      if (((eight - 0x2121212121212121) | (eight + 0x4343434343434343) | eight) & 0x8080808080808080) break;
    }
    while (value > 0 && !is_space(line[value - 1]) && line[value - 1] != '=') --value;
    Text name = trim(line.substr(0, value));
    if (!name.empty() && name.back() == '=') name = trim(name.substr(0, name.size() - 1));
    if (name.empty()) lines.fail("expected 'name value', found " + quote(line));
    out.values.push_back(feature_value(line.substr(value), name, lines));
    if (double number; name.find("= ") != Text::npos && parse_number(name.substr(name.rfind(' ') + 1), number))
      lines.fail("several values for one name, as Moses writes them; write NAME_0, NAME_1, ... on a line each");
    append_unescaped(name, out.names);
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
