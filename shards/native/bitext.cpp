#include "shards/native/bitext.h"

#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace shardtune {
namespace {

// The end of the opening tag of `<seg ...> words </seg>`, or 0 for a plain source.
size_t tag_size(Text source) {
  if (!starts_with(source, "<seg") || source.size() < 5 || !(is_space(source[4]) || source[4] == '>')) return 0;
  char open_quote = 0;
  for (size_t i = 4; i < source.size(); ++i) {
    if (open_quote) {
      if (source[i] == open_quote) open_quote = 0;
    } else if (source[i] == '"' || source[i] == '\'') {
      open_quote = source[i];
    } else if (source[i] == '>') {
      return i + 1;
    }
  }
  return 0;
}

// The words of a source, without its tags.
size_t source_length(Text source) {
  size_t tag = tag_size(source);
  return count_words(tag ? source.substr(tag, source.rfind("</seg>") - tag) : source);
}

// Appends each word and a space.
void append_words(Text text, std::string& out) {
  for (Text word; !(word = take_word(text)).empty();) out.append(word).push_back(' ');
}

// A word that begins or ends with ||| is most likely a separator that has lost a space, as in `a |||<b> c`.
void refuse_glued_bars(Text field, const Lines& lines) {
  if (field.find("|||") == Text::npos) return;
  for (Text word; !(word = take_word(field)).empty();) {
    if (word.size() < 4 || word.find_first_not_of('|') == Text::npos) continue;
    if (starts_with(word, "|||") || word.substr(word.size() - 3) == "|||")
      lines.fail("the bars in " + quote(word) + " lack a space; write ' ||| ', or escape the bars of a word");
  }
}

}  // namespace

std::string BitextCleaner::describe(Form form) {
  return form == Form::kTabs ? "a tab" : form == Form::kTightBars ? "'|||' without spaces" : "' ||| '";
}

// Cuts the line into `fields_`, and says which separator it has.
BitextCleaner::Form BitextCleaner::cut(Text line, const Lines& lines) {
  split_at_bars(line, fields_);
  if (fields_.size() > 1) {
    // With an empty side, `a |||` fits both forms of bars.
    bool fits_both = fields_.size() == 2 && (fields_[0].empty() || fields_[1].empty());
    return fits_both && form_ == Form::kTightBars ? Form::kTightBars : Form::kSpacedBars;
  }
  bool has_bars = line.find("|||") != Text::npos;
  bool has_tab = line.find('\t') != Text::npos;
  if (!has_bars && !has_tab)
    lines.fail("no separator; write 'source ||| reference', or name a file of references with --reference");
  bool by_tabs = has_tab && (!has_bars || form_ == Form::kTabs);
  split(line, by_tabs ? "\t" : "|||", fields_);
  return by_tabs ? Form::kTabs : Form::kTightBars;
}

// The first line sets the form. A later line in another form is more likely broken than meant.
void BitextCleaner::check_form(Form form, const Lines& lines) {
  if (form_ == Form::kUnknown) {
    form_ = form;
    form_line_ = lines.number();
  }
  if (form != form_)
    lines.fail("the separator is " + describe(form) + ", but in line " + std::to_string(form_line_) + " it is " +
               describe(form_) + "; use ' ||| ' in every line");
}

void BitextCleaner::keep(int64_t id, size_t length, bool with_empty, CleanLines& out) const {
  size_t start = out.text.size();
  size_t tag = tag_size(fields_[0]);
  if (tag) out.text.append(fields_[0].substr(0, tag)).push_back(' ');  // its paths may hold several spaces
  append_words(fields_[0].substr(tag), out.text);
  for (size_t i = 1; i < fields_.size(); ++i) {
    if (!fields_[i].empty()) append_words(fields_[i], out.text.append("||| "));
    if (fields_[i].empty() && with_empty) out.text.append("|||  ");
  }
  out.text.back() = '\n';
  out.ids.push_back(id);
  out.sizes.push_back(out.text.size() - start);
  out.lengths.push_back(length);
}

CleanLines BitextCleaner::clean(Lines lines, bool joined) {
  CleanLines out;
  const bool keeps_all = max_length_ == 0;
  for (Text line; lines.next(line);) {
    lines_read = lines.number();
    if (trim(line).empty()) continue;
    for (; keeps_all && lines_used + 1 < lines.number(); ++lines_used) {
      fields_.assign(2, Text());
      keep(lines_used, 0, true, out);
    }
    if (int64_t gap = lines.number() - lines_used - 1) blank.add(lines_used + 1, gap);
    lines_used = lines.number();
    check_form(cut(line, lines), lines);
    if (form_ == Form::kSpacedBars && !joined)
      for (Text field : fields_) refuse_glued_bars(field, lines);

    size_t length = source_length(fields_[0]);
    size_t references = std::count_if(fields_.begin() + 1, fields_.end(), [](Text field) { return !field.empty(); });
    if (!keeps_all && (references == 0 || (needs_source_ && length == 0))) {
      empty_side.add(lines.number());
    } else if (!keeps_all && length > max_length_) {
      too_long.add(lines.number());
    } else {
      if (form_ == Form::kTabs && references && length) tab_columns[1 + references].add(lines.number());
      // To sacrebleu, an empty line in one of several files is a reference too.
      keep(lines.number() - 1, length, keeps_all && (joined || references == 0), out);
    }
  }
  return out;
}

std::string gather(int descriptor, Span<int64_t> offsets, Span<int32_t> sizes) {
  std::string out;
  for (size_t i = 0; i < offsets.size();) {
    int64_t start = offsets[i];
    int64_t end = start;
    for (; i < offsets.size() && offsets[i] == end; ++i) end += sizes[i];  // neighbours take one read
    out.resize(out.size() + (end - start));
    while (start < end) {
      ssize_t got = pread(descriptor, out.data() + out.size() - (end - start), end - start, start);
      if (got <= 0) throw std::system_error(got ? errno : EIO, std::generic_category(), "reading the corpus");
      start += got;
    }
  }
  return out;
}

}  // namespace shardtune
