#include "pipeline/tagging/native/encoder.h"

namespace shardtune::tagging {
namespace {

struct Hashed {
  Text text;
  TextHash hash;
  Hashed(Text text) : text(text), hash(TextHash::of(text)) {}
};

Text take_field(Text& column) {
  const size_t end = column.find('\0');
  if (end == Text::npos) throw std::invalid_argument("a column has too few fields");
  const Text field = column.substr(0, end);
  column.remove_prefix(end + 1);
  return field;
}

Text first_characters(Text field, int characters) {
  size_t at = 0;
  for (; characters > 0 && at < field.size(); --characters)
    for (++at; at < field.size() && is_continuation(field[at]);) ++at;
  return field.substr(0, at);
}

Text last_characters(Text field, int characters) {
  size_t at = field.size();
  for (; characters > 0 && at > 0; --characters)
    for (--at; at > 0 && is_continuation(field[at]);) --at;
  return field.substr(at);
}

bool is_of_edges(const Template& each) { return each.texts[0][0] == kEdgeMark; }

}  // namespace

// The parts of one sentence's record, and what they are made from.
struct Encoder::Work {
  Work(NameTable& attributes, bool may_add) : attributes(attributes), may_add(may_add) {}
  NameTable& attributes;
  const bool may_add;
  std::vector<Text> unread;                // of each source's column
  std::vector<std::vector<Hashed>> cells;  // by source, and by token from `reach_` before the sentence
  std::vector<uint64_t> hashes;
  std::vector<int32_t> ends, edges, ids;
  std::vector<float> values;
  std::string name;
};

Encoder::Encoder(std::vector<Source> sources, std::vector<Template> templates)
    : sources_(std::move(sources)), templates_(std::move(templates)) {
  for (const Template& each : templates_) {
    if (each.texts.size() != each.cells.size() + 1) throw std::invalid_argument("texts and cells must alternate");
    for (const Template::Cell& cell : each.cells) {
      if (cell.source >= sources_.size()) throw std::invalid_argument("a template names no source");
      reach_ = std::max(reach_, std::abs(cell.offset));
    }
  }
  edge_templates_ = templates_.end() - std::stable_partition(templates_.begin(), templates_.end(),
                                                             [](const Template& each) { return !is_of_edges(each); });
  for (const Template& each : templates_) {
    text_hashes_.emplace_back();
    for (Text text : each.texts) text_hashes_.back().push_back(TextHash::of(text));
  }
  for (int distance = reach_; distance > 0; --distance) outside_.push_back("_B-" + std::to_string(distance));
  for (int distance = 1; distance <= reach_; ++distance) outside_.push_back("_B+" + std::to_string(distance));
}

void Encoder::read_sources(size_t tokens, Work& work) const {
  for (size_t source = 0; source < sources_.size(); ++source) {
    std::vector<Hashed>& cells = work.cells[source];
    const int characters = sources_[source].characters;
    cells.clear();
    for (int i = 0; i < reach_; ++i) cells.emplace_back(outside_[i]);
    for (size_t token = 0; token < tokens; ++token) {
      Text field = take_field(work.unread[source]);
      if (characters)
        field = characters < 0 ? last_characters(field, -characters) : first_characters(field, characters);
      cells.emplace_back(field);
    }
    for (int i = 0; i < reach_; ++i) cells.emplace_back(outside_[reach_ + i]);
  }
}

void Encoder::expand_templates(size_t tokens, Work& work) const {
  const size_t count = templates_.size();
  auto cell_at = [&](Template::Cell cell, size_t t) -> Hashed& {
    return work.cells[cell.source][t + reach_ + cell.offset];
  };
  work.hashes.resize(tokens * count);
  for (size_t k = 0; k < count; ++k) {
    const std::vector<Template::Cell>& cells = templates_[k].cells;
    for (size_t t = 0; t < tokens; ++t) {
      TextHash hash = text_hashes_[k][0];
      for (size_t i = 0; i < cells.size(); ++i) hash = hash + cell_at(cells[i], t).hash + text_hashes_[k][i + 1];
      work.attributes.prefetch(work.hashes[t * count + k] = hash.value);
    }
  }
  for (size_t t = 0; t < tokens; ++t) {
    for (size_t k = 0; k < count; ++k) {
      int32_t id = work.attributes.find_hash(work.hashes[t * count + k]);
      if (id == NameTable::kAbsent && work.may_add) {
        const Template& each = templates_[k];
        work.name = each.texts[0];
        for (size_t i = 0; i < each.cells.size(); ++i)
          work.name.append(cell_at(each.cells[i], t).text) += each.texts[i + 1];
        id = work.attributes.add(work.name, work.hashes[t * count + k]);
      }
      if (k + edge_templates_ >= count) {
        work.edges.push_back(id);
      } else if (id != NameTable::kAbsent) {
        work.ids.push_back(id);
      }
    }
    work.ends.push_back(work.ids.size());
  }
}

void Encoder::take_listed(const Passage& passage, size_t first, size_t tokens, Work& work) {
  for (size_t token = first; token < first + tokens; ++token) {
    const Span<Text> fields = passage.fields(token);
    for (Text field : fields.slice(1, fields.size())) {
      const auto [name, value] = parse_attribute(passage, token, field, work.name);
      if (value == 0) continue;
      const int32_t id = work.may_add ? work.attributes.add(name) : work.attributes.find(name);
      if (id == NameTable::kAbsent) continue;
      work.ids.push_back(id);
      work.values.push_back(value);
    }
    work.ends.push_back(work.ids.size());
  }
  if (std::all_of(work.values.begin(), work.values.end(), [](float value) { return value == 1; })) work.values.clear();
}

Encoded Encoder::encode(const Passage& passage, const std::vector<std::string>& columns, Span<int32_t> gold,
                        NameTable& attributes) const {
  if (!gold.empty() && gold.size() != passage.tokens()) throw std::invalid_argument("each token needs one state");
  Work work(attributes, !gold.empty());
  for (const Source& source : sources_) work.unread.push_back(columns.at(source.column));
  work.cells.resize(sources_.size());
  Encoded out;
  std::vector<int32_t>& words = out.words;
  for (size_t sentence = 1; sentence < passage.starts.size(); ++sentence) {
    const size_t first = passage.starts[sentence - 1], tokens = passage.starts[sentence] - first, before = words.size();
    for (auto* part : {&work.ends, &work.edges, &work.ids}) part->clear();
    work.values.clear();
    if (templates_.empty()) {
      take_listed(passage, first, tokens, work);
    } else {
      read_sources(tokens, work);
      expand_templates(tokens, work);
    }
    for (size_t number : {tokens, work.ids.size(), edge_templates_, size_t{!work.values.empty()}})
      words.push_back(number);
    for (size_t t = 0; t < tokens; ++t) words.push_back(gold.empty() ? 0 : gold[first + t]);
    for (auto* part : {&work.ends, &work.edges, &work.ids}) words.insert(words.end(), part->begin(), part->end());
    for (float value : work.values) std::memcpy(&words.emplace_back(), &value, sizeof value);
    if (words.size() - before > INT32_MAX / 4) passage.fail(first, "the sentence has too many attributes; split it");
    out.sizes.push_back(4 * (words.size() - before));
  }
  return out;
}

}  // namespace shardtune::tagging
