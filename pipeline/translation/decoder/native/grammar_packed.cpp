// The bytes hold three tables: the names of features, the distinct features with their values, and the words. The
// groups of rules follow, which name features and words by their places in those tables.
#include "pipeline/translation/decoder/native/grammar_packed.h"

#include <utility>

namespace shardtune {
namespace {

// A number takes two bytes. From this one on, those are followed by four more that hold it.
constexpr uint16_t kLong = UINT16_MAX;

struct Writer {
  template <class T>
  void plain(T value) {
    std::memcpy(bytes.extend(sizeof value), &value, sizeof value);
  }
  void number(uint32_t number) {
    plain<uint16_t>(std::min<uint32_t>(number, kLong));
    if (number >= kLong) plain(number);
  }
  void text(Text text) {
    number(text.size());
    std::copy(text.begin(), text.end(), bytes.extend(text.size()));
  }
  Text all() const { return {bytes.data(), bytes.size()}; }

  Stack<char> bytes;
};

struct Reader {
  template <class T>
  T plain() {
    T value;
    std::memcpy(&value, std::exchange(at, at + sizeof value), sizeof value);
    return value;
  }
  uint32_t number() {
    const uint16_t number = plain<uint16_t>();
    return number < kLong ? number : plain<uint32_t>();
  }
  Text text() {
    const size_t size = number();
    return {std::exchange(at, at + size), size};
  }

  const char* at;
};

// The distinct items of one kind, in the order of their first use.
template <class Item>
struct Table {
  uint32_t place_of(uint64_t key, Item item) {
    auto [place, fresh] = places.insert(key);
    if (fresh) {
      place = items.size();
      items.push_back(item);
    }
    return place;
  }

  FlatMap<uint32_t> places;
  std::vector<Item> items;
};

uint64_t key_of(RuleFeature feature) {
  uint64_t bits;
  std::memcpy(&bits, &feature.value, sizeof bits);
  return chain_key(scramble(bits), feature.name) | uint64_t{1} << 63;
}

}  // namespace

std::string pack_rules(const Grammar& grammar, const Vocabulary& vocabulary) {
  Table<RuleFeature> features;
  Table<Word> words;
  features.places.clear(2 * grammar.size());
  words.places.clear(grammar.size() / 2);
  auto place_of = [&](Word word) { return words.place_of(pair_key(0, word), word); };
  Writer rules;
  rules.number(grammar.groups().size());
  for (const Grammar::Group& group : grammar.groups()) {
    rules.number(place_of(group.category));
    rules.number(group.length);
    for (Symbol s : grammar.source(group)) rules.number(is_nonterminal(s) ? 2 * place_of(~s) + 1 : 2 * place_of(s));
    for (int32_t id = group.first_rule; id != Grammar::kNone; id = grammar.next_rule(id)) {
      rules.number(1 + grammar.target(id).size());
      for (Symbol s : grammar.target(id)) rules.number(Grammar::kMaxArity + (is_nonterminal(s) ? s : place_of(s)));
      rules.number(grammar.features(id).size());
      for (RuleFeature feature : grammar.features(id)) rules.number(features.place_of(key_of(feature), feature));
      rules.number(grammar.links(id).size());
      for (Link link : grammar.links(id)) rules.plain(link);
    }
    rules.number(0);
  }

  Writer tables;
  tables.text(grammar.feature_names.packed());
  tables.number(features.items.size());
  for (RuleFeature feature : features.items) {
    tables.number(feature.name);
    tables.plain(feature.value);
  }
  tables.number(words.items.size());
  for (Word word : words.items) tables.text(vocabulary[word]);
  return std::string(tables.all()).append(rules.all());
}

void unpack_rules(Text packed, Vocabulary& vocabulary, Grammar& grammar) {
  Reader in{packed.data()};
  const std::vector<int32_t> names = grammar.feature_names.add_packed(in.text());
  std::vector<RuleFeature> features(in.number());
  for (RuleFeature& feature : features) feature = {names[in.number()], in.plain<double>()};
  std::vector<Symbol> symbols(Grammar::kMaxArity + in.number());  // of targets: the children, and then the words
  Word* const words = symbols.data() + Grammar::kMaxArity;
  std::iota(symbols.data(), words, -static_cast<Symbol>(Grammar::kMaxArity));
  std::generate(words, symbols.data() + symbols.size(), [&] { return vocabulary.add(in.text()); });

  std::vector<Symbol> source;
  for (uint32_t groups = in.number(); groups > 0; --groups) {
    const Word category = words[in.number()];
    source.resize(in.number());
    for (Symbol& symbol : source) {
      const uint32_t number = in.number();
      symbol = number % 2 ? ~words[number / 2] : words[number / 2];
    }
    const int32_t group = grammar.add_group(category, source);
    while (uint32_t length = in.number()) {
      while (--length) grammar.add_target(symbols[in.number()]);
      grammar.add_features(in.number(), [&] { return features[in.number()]; });
      for (uint32_t links = in.number(); links > 0; --links) grammar.add_link(in.plain<Link>());
      grammar.end_rule(group);
    }
  }
}

}  // namespace shardtune
