// From the fields of tokens to the numbers of their attributes.
#pragma once

#include "pipeline/tagging/native/passage.h"

namespace shardtune::tagging {

// Begins the name of an attribute of edges. No field holds it, so no other attribute can have such a name.
constexpr char kEdgeMark = '\n';

// What a template reads of a token: a column, or so many of its first characters, or if negative of its last.
struct Source {
  size_t column;
  int characters;
};

// An attribute is `texts` with the value of one of the `cells` between each two.
struct Template {
  struct Cell {
    int offset;  // from the token
    size_t source;
  };
  std::vector<std::string> texts;
  std::vector<Cell> cells;
};

struct Encoded {
  std::vector<int32_t> words;  // a Record for each sentence
  std::vector<int32_t> sizes;  // of each, in bytes
};

// Attributes are looked up by their hashes, which are put together from those of their parts. So only a new attribute
// is ever spelled out.
class Encoder {
 public:
  // Without templates, the tokens list their attributes, as CRFsuite's lines do.
  Encoder(std::vector<Source> sources, std::vector<Template> templates);

  // `columns` are those that the sources name, as `Passage::column` gives them. With `gold` states, new attributes are
  // added to the table. Without, they are left out.
  Encoded encode(const Passage& passage, const std::vector<std::string>& columns, Span<int32_t> gold,
                 NameTable& attributes) const;

 private:
  struct Work;
  void read_sources(size_t tokens, Work& work) const;
  void expand_templates(size_t tokens, Work& work) const;
  static void take_listed(const Passage& passage, size_t first, size_t tokens, Work& work);

  std::vector<Source> sources_;
  std::vector<Template> templates_;  // those of edges last
  std::vector<std::vector<TextHash>> text_hashes_;
  size_t edge_templates_ = 0;
  int reach_ = 0;
  std::vector<std::string> outside_;  // what stands for the tokens before a sentence, and then for those after it
};

}  // namespace shardtune::tagging
