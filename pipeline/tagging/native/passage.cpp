#include "pipeline/tagging/native/passage.h"

namespace shardtune::tagging {
namespace {

constexpr double kLargestValue = 1e15;
constexpr size_t kMisc = 9;  // CoNLL-U's last column

std::string with_decimals(double probability) {
  char digits[32];
  return {digits, std::to_chars(digits, digits + sizeof digits, probability, std::chars_format::fixed, 6).ptr};
}

}  // namespace

Passage::Passage(std::string text, std::string file, int64_t first_line, Form form)
    : text_(std::move(text)), file_(std::move(file)), form_(form) {
  Lines place(text_, file_, first_line);
  for (Text line; place.next(line);) {
    if (is_between_sentences(trim(line))) {
      end_sentence();
    } else if (form.format == Format::kColumns) {
      add_columns(trim(line), place);
    } else if (form.format == Format::kConllu) {
      add_conllu(trim(line), place);
    } else {
      const size_t label = std::min(line.find('\t'), line.size());  // it may be empty
      fields_.push_back(trim(line.substr(0, label)));
      add_fields(line.substr(label), false);
      end_token(place);
    }
  }
  end_sentence();
}

// In columns, `#` is a word, unless its line comes before a sentence and has the form `# key = value`.
bool Passage::is_between_sentences(Text line) const {
  if (line.empty()) return true;
  if (form_.format != Format::kColumns) return false;
  const bool is_first = static_cast<size_t>(starts.back()) == tokens();
  return starts_with(line, "-DOCSTART-") || (is_first && starts_with(line, "# ") && line.find(" = ", 2) != Text::npos);
}

void Passage::add_fields(Text line, bool keep_empty) {
  for (size_t start = 0, end; start <= line.size(); start = end + 1) {
    end = std::min(line.find('\t', start), line.size());
    if (const Text field = trim(line.substr(start, end - start)); keep_empty || !field.empty())
      fields_.push_back(field);
  }
}

void Passage::add_columns(Text line, const Lines& place) {
  if (form_.has_tabs && line.find('\t') != Text::npos) {
    add_fields(line, false);
  } else {
    for (Text rest = line, word; !(word = take_word(rest)).empty();) fields_.push_back(word);
  }
  if (const size_t found = fields_.size() - field_ends_.back(); found != form_.columns)
    place.fail("has " + std::to_string(found) + " column(s), but should have " + std::to_string(form_.columns) + ": " +
               quote(line) + (found > form_.columns ? "; if a word holds a space, put tabs between the columns" : ""));
  end_token(place);
}

void Passage::add_conllu(Text line, const Lines& place) {
  if (line[0] == '#') return;
  add_fields(line, true);
  if (const size_t found = fields_.size() - field_ends_.back(); found != form_.columns)
    place.fail("has " + std::to_string(found) + " column(s), but CoNLL-U has 10, with tabs between: " + quote(line));
  const Text id = fields_[field_ends_.back()];
  if (id.empty() || id.find_first_not_of("0123456789-.") != Text::npos)
    place.fail("its ID is " + quote(id) + ", but should be a number such as 3, 3-4 or 3.1");
  if (id == "1") end_sentence();
  if (id.find_first_of("-.") == Text::npos) return end_token(place);
  fields_.resize(field_ends_.back());  // a range or an empty node
}

void Passage::end_token(const Lines& place) {
  field_ends_.push_back(fields_.size());
  lines.push_back(place.number());
  if (tokens() - starts.back() > kMostTokens)
    place.fail("the sentence is past the limit of 100,000 tokens; put a blank line after each sentence");
}

void Passage::end_sentence() {
  if (static_cast<size_t>(starts.back()) < tokens()) starts.push_back(tokens());
}

void Passage::fail(size_t token, const std::string& cause) const {
  throw BadInput(file_ + ", line " + std::to_string(lines[token]) + ": " + cause);
}

std::string Passage::column(size_t index) const {
  std::string out;
  for (size_t token = 0; token < tokens(); ++token) {
    if (index >= fields(token).size()) fail(token, "has no column " + std::to_string(index));
    out.append(fields(token)[index]).push_back('\0');
  }
  return out;
}

std::string Passage::normalized(std::vector<int32_t>& sizes) const {
  std::string out, scratch;
  out.reserve(text_.size() + 2);
  for (size_t sentence = 1; sentence < starts.size(); ++sentence) {
    const size_t before = out.size();
    for (int64_t token = starts[sentence - 1]; token < starts[sentence]; ++token) {
      const Span<Text> own = fields(token);
      if (own[form_.label].empty()) fail(token, "has no label");
      if (form_.format == Format::kCrfsuite)
        for (Text field : own.slice(1, own.size())) parse_attribute(*this, token, field, scratch);
      for (Text field : own) out.append(field).push_back('\t');
      out.back() = '\n';
      if (out.size() - before >= INT32_MAX) fail(token, "the sentence is past the limit of 2 GB");
    }
    out.push_back('\n');
    sizes.push_back(out.size() - before);
  }
  return out;
}

std::string Passage::relabelled(const std::vector<std::string>& names, Span<int32_t> labels,
                                Span<double> probabilities) const {
  if (labels.size() != tokens() || (!probabilities.empty() && probabilities.size() != tokens()))
    throw std::invalid_argument("each token needs one label");
  std::string out;
  const char* done = text_.data();
  auto replace = [&](Text field, Text by) {
    out.append(done, field.data()).append(by);
    done = field.data() + field.size();
  };
  auto end_of = [](Text field) { return field.substr(field.size()); };
  for (size_t token = 0; token < tokens(); ++token) {
    const Span<Text> own = fields(token);
    const Text last = own[own.size() - 1];
    const char separator = own.size() > 1 && last.data()[-1] == ' ' && !form_.has_tabs ? ' ' : '\t';
    if (form_.label < own.size()) {
      replace(own[form_.label], names.at(labels[token]));
    } else {
      replace(end_of(last), separator + names.at(labels[token]));
    }
    if (probabilities.empty()) continue;
    const std::string probability = with_decimals(probabilities[token]);
    if (form_.format != Format::kConllu) {
      out.append(1, form_.format == Format::kColumns ? separator : ':').append(probability);
    } else if (own[kMisc] == "_" && form_.label != kMisc) {
      replace(own[kMisc], "Probability=" + probability);
    } else {
      replace(end_of(own[kMisc]), "|Probability=" + probability);
    }
  }
  return out.append(done, text_.data() + text_.size());
}

Attribute parse_attribute(const Passage& passage, size_t token, Text field, std::string& scratch) {
  size_t at = 0;
  while (at < field.size() && field[at] != ':' && field[at] != '\\') ++at;
  Text name = field.substr(0, at);
  if (at < field.size() && field[at] == '\\') {
    for (scratch = name; at < field.size() && field[at] != ':'; ++at) {
      at += field[at] == '\\' && at + 1 < field.size() && (field[at + 1] == ':' || field[at + 1] == '\\');
      scratch.push_back(field[at]);
    }
    name = scratch;
  }
  double value = 1;
  if (at < field.size() && !parse_number(field.substr(at + 1), value))
    passage.fail(token, "in " + quote(field) + ", no number follows the colon; write a colon in a name as \\:");
  if (!(std::abs(value) <= kLargestValue)) passage.fail(token, "the value in " + quote(field) + " is not within ±1e15");
  return {name, static_cast<float>(value)};
}

void append_attribute(Text name, std::string& out) {
  for (size_t at = 0; at < name.size(); ++at) {
    const unsigned char byte = name[at];
    if (byte < ' ' || (byte == ' ' && (at == 0 || at + 1 == name.size()))) {
      out.append("\xe2\x90").push_back(static_cast<char>(0x80 + byte));
    } else {
      if (byte == ':' || byte == '\\') out.push_back('\\');
      out.push_back(name[at]);
    }
  }
}

}  // namespace shardtune::tagging
