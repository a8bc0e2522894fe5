#include "pipeline/translation/decoder/native/class_map.h"

#include "pipeline/lm/native/rare_words.h"

namespace shardtune {

ClassMap::ClassMap(Vocabulary& vocabulary, Format format)
    : vocabulary_(vocabulary),
      format_(format),
      unknown_(vocabulary.add(format == kWordFirst ? "OOV" : "<unk>")),
      start_(vocabulary.add(format == kWordFirst ? "BOS" : "<s>")),
      end_(vocabulary.add(format == kWordFirst ? "EOS" : "</s>")) {}

void ClassMap::read(Lines lines) {
  for (Text line; lines.next(line);) {
    Text name = take_word(line);
    Text word = take_word(line);
    if (name.empty() || (format_ == kClusters && name[0] == '#')) continue;
    double logp = 0;
    if (format_ == kEmissions) {
      if (!parse_number(trim(line), logp)) lines.fail("expected 'CLASS WORD logprob'");
      if (!std::isfinite(logp)) lines.fail("the log probability is not finite");
    } else if (format_ == kWordFirst) {
      if (word.empty() || !trim(line).empty()) lines.fail("expected 'WORD CLASS'");
      std::swap(name, word);
    } else if (word.empty()) {
      lines.fail("expected 'CLASS WORD'");
    }
    size_t id = words_.add(word);
    members_.resize(words_.size());
    members_[id] = {vocabulary_.add(name), logp};
  }
}

const ClassMap::Member* ClassMap::find(Text word) const {
  int32_t id = words_.find(word);
  if (id == NameTable::kAbsent) id = words_.find(rare_name(word));
  return id == NameTable::kAbsent ? nullptr : &members_[id];
}

Word ClassMap::look_up(Word word) {
  for (Word next = classes_.size(); next <= word; ++next) {
    const Member* member = find(vocabulary_[next]);
    if (next == start_ || next == end_) {
      classes_.push_back(next);
    } else {
      classes_.push_back(member ? member->word_class : unknown_);
    }
  }
  return classes_[word];
}

}  // namespace shardtune
