// Parses the source with the grammars' source sides (CKY+). Scores play no part yet.
#pragma once

#include "pipeline/translation/decoder/native/grammar.h"
#include "pipeline/translation/decoder/native/interrupts.h"

namespace shardtune {

struct ChartGrammar {
  const Grammar* grammar;
  Span<Word> words;  // the sentence, as this grammar reads it; all are of one length
};

class Chart {
 public:
  static constexpr int32_t kNone = -1;

  // A group of rules over given child cells. Its hypotheses have a dimension for the rule and one per child.
  struct Cube {
    RuleRef rules;
    uint32_t children;  // the first, in `children`
    int32_t next;       // in its cell
  };
  // A category over a span.
  struct Cell {
    Word category;
    Extent span;
    int32_t first_cube, last_cube;
    Masked masked;
  };

  explicit Chart(Interrupts& interrupts) : interrupts_(interrupts) {}
  // Returns the cell of `goal` over all words, or kNone. `masks` has one for each word, or is empty.
  int32_t parse(const std::vector<ChartGrammar>& grammars, Span<Mask> masks, size_t span_limit, Word goal);

  std::vector<Cell> cells;
  std::vector<Cube> cubes;
  std::vector<int32_t> children;
  bool dropped_cycle = false;  // unary rules that close a cycle are left out

 private:
  // The start of a source side, matched over a span.
  struct Dot {
    uint32_t grammar;
    int32_t node;
    int32_t before, cell;  // the dot that it extends, and the cell by which, or kNone for a word
  };
  struct Range {
    int32_t begin = 0, end = 0;
  };
  struct Unary {
    RuleRef rules;
    bool is_glue;
  };

  void fill(size_t start, size_t end);
  void advance(int32_t dot, Symbol symbol, int32_t cell);
  void add_cube(RuleRef rules, int32_t last_dot, int32_t only_child);
  bool keeps_masks(const Crossings& crossings, Span<int32_t> of_cube) const;
  int32_t find_cell(int32_t first, Word category) const;
  void order_unary_rules();
  bool covers(bool is_glue) const { return is_glue ? start_ == 0 : width_ <= span_limit_; }
  size_t at(size_t start, size_t end) const { return start * (length_ + 1) + end; }

  Interrupts& interrupts_;
  std::vector<ChartGrammar> grammars_;
  size_t length_ = 0, span_limit_ = 0, start_ = 0, width_ = 0;
  Span<Mask> masks_;
  int32_t first_cell_ = 0;  // of the span that is being filled
  Masked masked_;           // likewise
  std::vector<Dot> dots_;
  std::vector<Range> span_dots_, span_cells_;
  std::vector<Unary> unary_;  // a rule comes after all that make its child
};

}  // namespace shardtune
