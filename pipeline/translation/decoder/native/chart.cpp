#include "pipeline/translation/decoder/native/chart.h"

#include <functional>
#include <map>

namespace shardtune {

int32_t Chart::parse(const std::vector<ChartGrammar>& grammars, Span<Mask> masks, size_t span_limit, Word goal) {
  length_ = grammars[0].words.size(), grammars_ = grammars, masks_ = masks, span_limit_ = span_limit;
  cells.clear(), cubes.clear(), children.clear(), dots_.clear();
  if (!length_) return kNone;
  order_unary_rules();
  span_dots_.assign(at(length_, 0), Range());
  span_cells_.assign(span_dots_.size(), Range());
  for (uint32_t grammar = 0; grammar < grammars.size(); ++grammar)
    dots_.push_back({grammar, Grammar::kRoot, kNone, kNone});
  for (size_t start = 0; start < length_; ++start) span_dots_[at(start, start)].end = grammars.size();
  for (size_t width = 1; width <= length_; ++width)
    for (size_t start = 0; start + width <= length_ && (start == 0 || width <= span_limit); ++start)
      fill(start, start + width);
  return find_cell(first_cell_, goal);
}

void Chart::fill(size_t start, size_t end) {
  start_ = start, width_ = end - start, first_cell_ = cells.size();
  masked_ = masks_.empty() ? Masked() : Masked::of(masks_.slice(start, end));
  int32_t first_dot = dots_.size();
  for (auto [dot, last] = span_dots_[at(start, end - 1)]; dot < last; ++dot)
    advance(dot, grammars_[dots_[dot].grammar].words[end - 1], kNone);
  for (size_t middle = start + 1; middle < end; ++middle)
    for (auto [cell, last_cell] = span_cells_[at(middle, end)]; cell < last_cell; ++cell)
      for (auto [dot, last] = span_dots_[at(start, middle)]; dot < last; ++dot)
        advance(dot, ~cells[cell].category, cell);

  for (int32_t dot = first_dot; dot < static_cast<int32_t>(dots_.size()); ++dot) {
    const Grammar* grammar = grammars_[dots_[dot].grammar].grammar;
    for (int32_t group = grammar->first_group(dots_[dot].node); group != kNone; group = grammar->groups()[group].next)
      add_cube({grammar, group}, dot, kNone);
  }
  for (const Unary& unary : unary_)
    if (int32_t child = find_cell(first_cell_, ~unary.rules.source()[0]); child != kNone && covers(unary.is_glue))
      add_cube(unary.rules, kNone, child);

  int32_t last_cell = cells.size();
  for (int32_t cell = first_cell_; cell < last_cell; ++cell)
    for (size_t root = 0; root < grammars_.size(); ++root) advance(root, ~cells[cell].category, cell);
  span_dots_[at(start, end)] = {first_dot, static_cast<int32_t>(dots_.size())};
  span_cells_[at(start, end)] = {first_cell_, last_cell};
  interrupts_.count(width_ + dots_.size() - first_dot);
}

void Chart::advance(int32_t dot, Symbol symbol, int32_t cell) {
  const ChartGrammar& source = grammars_[dots_[dot].grammar];
  if (!covers(source.grammar->is_glue)) return;
  if (int32_t node = source.grammar->child(dots_[dot].node, symbol); node != kNone)
    dots_.push_back({dots_[dot].grammar, node, dot, cell});
}

void Chart::add_cube(RuleRef rules, int32_t last_dot, int32_t only_child) {
  uint32_t first_child = children.size();
  if (only_child != kNone) children.push_back(only_child);
  for (int32_t dot = last_dot; dot != kNone; dot = dots_[dot].before)
    if (dots_[dot].cell != kNone) children.push_back(dots_[dot].cell);
  std::reverse(children.begin() + first_child, children.end());
  if (masked_.orders && !rules.grammar->is_glue &&
      !keeps_masks(rules.group().crossings, Span<int32_t>(children).slice(first_child, children.size())))
    return children.resize(first_child);

  int32_t cube = cubes.size(), cell = find_cell(first_cell_, rules.group().category);
  cubes.push_back({rules, first_child, kNone});
  if (cell == kNone) {
    const Extent span{static_cast<int32_t>(start_), static_cast<int32_t>(start_ + width_)};
    cells.push_back({rules.group().category, span, cube, cube, masked_});
    return;
  }
  cubes[cells[cell].last_cube].next = cube;
  cells[cell].last_cube = cube;
}

// Only glue, which reorders nothing, joins an unbalanced span to other words.
bool Chart::keeps_masks(const Crossings& crossings, Span<int32_t> of_cube) const {
  if (width_ == 1) return true;
  auto is_unbalanced = [&](int32_t child) { return cells[child].masked.is_unbalanced; };
  if (masked_.is_unbalanced || std::any_of(of_cube.begin(), of_cube.end(), is_unbalanced)) return false;
  auto orders = [&](size_t child) { return child < of_cube.size() ? cells[of_cube[child]].masked.orders : 0; };
  return !((orders(0) & crossings[0]) | (orders(1) & crossings[1]) | (orders(0) & orders(1) & crossings[2]));
}

int32_t Chart::find_cell(int32_t first, Word category) const {
  for (size_t cell = first; cell < cells.size(); ++cell)
    if (cells[cell].category == category) return cell;
  return kNone;
}

// A depth-first search from each left-hand side to its children. Glue comes first, so it is never dropped.
void Chart::order_unary_rules() {
  std::map<Word, std::vector<Unary>> makers;
  std::vector<Word> categories;  // in the order of the rules, as ids must not decide
  for (bool glue : {true, false}) {
    for (const ChartGrammar& source : grammars_) {
      if (source.grammar->is_glue != glue) continue;
      for (int32_t group : source.grammar->unary_groups()) {
        categories.push_back(source.grammar->groups()[group].category);
        makers[categories.back()].push_back({{source.grammar, group}, glue});
      }
    }
  }
  std::map<Word, bool> is_open;
  std::function<bool(Word)> visit = [&](Word category) {
    if (auto seen = is_open.find(category); seen != is_open.end()) return !seen->second;
    is_open[category] = true;
    for (const Unary& unary : makers[category]) {
      if (visit(~unary.rules.source()[0])) {
        unary_.push_back(unary);
      } else {
        dropped_cycle = true;
      }
    }
    is_open[category] = false;
    return true;
  };
  unary_.clear();
  for (Word category : categories) visit(category);
}

}  // namespace shardtune
