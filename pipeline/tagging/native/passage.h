// Tagged text in any of its three forms: reading it, and writing it back with other labels.
#pragma once

#include "shards/native/name_table.h"

namespace shardtune::tagging {

constexpr size_t kMostTokens = 100000;  // of a sentence

enum class Format { kColumns, kConllu, kCrfsuite };

struct Form {
  Format format;
  size_t columns;  // of each token; CRFsuite's lines may have any number
  size_t label;    // its column; `columns` if there is none
  bool has_tabs;   // whether only tabs part the columns of a line that has some, so that a word may hold a space
};

// Whole sentences, cut into tokens and their fields. Comments and the like are kept for `relabelled`.
class Passage {
 public:
  Passage(std::string text, std::string file, int64_t first_line, Form form);
  Passage(const Passage&) = delete;

  size_t tokens() const { return lines.size(); }
  Span<Text> fields(size_t token) const {
    return Span<Text>(fields_).slice(field_ends_[token], field_ends_[token + 1]);
  }
  [[noreturn]] void fail(size_t token, const std::string& cause) const;

  // A field of every token, each followed by NUL.
  std::string column(size_t index) const;
  // The tokens alone, with tabs between fields and a blank line after each sentence. Adds each sentence's bytes to
  // `sizes`.
  std::string normalized(std::vector<int32_t>& sizes) const;
  // The text as it came, with these labels in place of its own, and their probabilities if there are any.
  std::string relabelled(const std::vector<std::string>& names, Span<int32_t> labels, Span<double> probabilities) const;

  std::vector<int64_t> starts{0};  // the first token of each sentence, and then the number of tokens
  std::vector<int64_t> lines;      // of each token

 private:
  bool is_between_sentences(Text line) const;
  void add_columns(Text line, const Lines& place);
  void add_conllu(Text line, const Lines& place);
  void add_fields(Text line, bool keep_empty);
  void end_token(const Lines& place);
  void end_sentence();

  std::string text_, file_;
  Form form_;
  std::vector<Text> fields_;
  std::vector<size_t> field_ends_{0};
};

// A field of CRFsuite's lines, as `name` or `name:value`. `name` may come to lie in `scratch`.
struct Attribute {
  Text name;
  float value;
};
Attribute parse_attribute(const Passage& passage, size_t token, Text field, std::string& scratch);

// Appends a name as such a field spells it. What the format cannot hold becomes Unicode's picture of it, such as ␉.
void append_attribute(Text name, std::string& out);

}  // namespace shardtune::tagging
