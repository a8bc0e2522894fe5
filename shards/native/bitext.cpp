#include "shards/native/bitext.h"

#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace shardtune {
namespace {

void skip(Skipped& skipped, int64_t line, int64_t count = 1) {
  if (!skipped.count) skipped.first = line;
  skipped.count += count;
}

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

size_t source_length(Text source) {
  size_t tag = tag_size(source);
  return count_words(tag ? source.substr(tag, source.rfind("</seg>") - tag) : source);
}

void append_words(Text text, std::string& out) {
  for (Text word; !(word = take_word(text)).empty();) out.append(word).push_back(' ');
}

}  // namespace

// The first line sets the form. A later line in another form is more likely broken than meant.
void BitextCleaner::cut(Text line, const Lines& lines) {
  Form form = Form::kSpacedBars;
  split_at_bars(line, fields_);
  bool has_bars = line.find("|||") != Text::npos, has_tab = line.find('\t') != Text::npos;
  if (form_ == Form::kTightBars && fields_.size() == 2 && (fields_[0].empty() || fields_[1].empty())) {
    form = form_;
  } else if (fields_.size() == 1) {
    if (!has_bars && !has_tab)
      lines.fail("no separator; write 'source ||| reference', or name a file of references with --reference");
    form = has_bars && !(has_tab && form_ == Form::kTabs) ? Form::kTightBars : Form::kTabs;
    split(line, form == Form::kTabs ? "\t" : "|||", fields_);
  }
  if (form_ == Form::kUnknown) form_ = form, form_line_ = lines.number();
  if (form == form_) return;
  const char* names[] = {"", "' ||| '", "'|||' without spaces", "a tab"};
  lines.fail(std::string("the separator is ") + names[static_cast<int>(form)] + ", but in line " +
             std::to_string(form_line_) + " it is " + names[static_cast<int>(form_)] + "; use ' ||| ' in every line");
}

void BitextCleaner::keep(int64_t id, size_t length, CleanLines& out) const {
  size_t start = out.text.size(), tag = tag_size(fields_[0]);
  if (tag) out.text.append(fields_[0].substr(0, tag)).push_back(' ');  // its paths may hold several spaces
  append_words(fields_[0].substr(tag), out.text);
  for (size_t i = 1; i < fields_.size(); ++i)
    if (!fields_[i].empty()) append_words(fields_[i], out.text.append("||| "));
  out.text.back() = '\n';
  out.ids.push_back(id);
  out.sizes.push_back(out.text.size() - start);
  out.lengths.push_back(length);
}

CleanLines BitextCleaner::clean(Lines lines) {
  CleanLines out;
  for (Text line; lines.next(line);) {
    lines_read = lines.number();
    if (trim(line).empty()) continue;
    if (int64_t gap = lines.number() - lines_used - 1) skip(blank, lines_used + 1, gap);
    lines_used = lines.number();
    cut(line, lines);
    size_t length = source_length(fields_[0]);
    bool has_reference = std::any_of(fields_.begin() + 1, fields_.end(), [](Text f) { return !f.empty(); });
    if (!has_reference || (needs_source_ && !length)) {
      skip(empty_side, lines.number());
    } else if (length > max_length_) {
      skip(too_long, lines.number());
    } else {
      keep(lines.number() - 1, length, out);
    }
  }
  return out;
}

std::string gather(int descriptor, Span<int64_t> offsets, Span<int32_t> sizes) {
  std::string out;
  for (size_t i = 0; i < offsets.size();) {
    int64_t start = offsets[i], end = start;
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
