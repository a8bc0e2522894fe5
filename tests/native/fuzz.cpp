// Feeds any bytes to each C++ reader, and uses what it accepts. The first byte chooses the reader.
// With clang's -fsanitize=fuzzer and -DLIBFUZZER this is a coverage-guided target; otherwise `main` mutates seeds.
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "mixing/native/weight_text.h"
#include "pipeline/lists/native/list_parser.h"
#include "pipeline/lists/native/text_features.h"
#include "pipeline/lm/native/arpa.h"
#include "pipeline/translation/decoder/native/decoder.h"
#include "pipeline/translation/decoder/native/grammar_text.h"
#include "pipeline/translation/model/native/aligner.h"
#include "pipeline/translation/model/native/estimator.h"
#include "pipeline/translation/model/native/extractor.h"
#include "pipeline/translation/model/native/word_classes.h"
#include "shards/native/bitext.h"

using namespace shardtune;

namespace {

const char* const kSeeds[] = {
    "a 1\nb\\x20c\t-2.5e-3\n# d\ne=7\n",
    "[X] ||| a ||| p q ||| f=0.123456789012 2 ||| 0-0\n[X] ||| [X,1] b [Y] ||| [2] [X,1] ||| f=-1\n[Y] ||| [X] ||| "
    "[1]\n",
    "\\data\\\nngram 1=4\nngram 2=1\nngram 3=1\n\\1-grams:\n-1 <unk>\n-1 <s> -1\n-1 </s>\n-2 a -inf\n\\2-grams:\n"
    "-1 <s> a -1\n\\3-grams:\n-1 a a </s>\n\\end\\\n",
    "0 ||| a |0-1| b ||| 0-0 ||| WordScores= 1 ||| x= 1 2 y=3 z: 4 ||| 5\n1||| ||| y=1 ||| 2 ||| more\n",
    "a bärens-bär a ||| p q\n\n<seg grammar=\"g\"> bär a </seg> ||| q p r ||| s\nbären a b a ||| q p q p\n",
    "0-0 1-1\n\n2-1 0-0\n",
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"};
constexpr size_t kReaders = std::size(kSeeds);

void require(bool holds) {
  if (!holds) std::abort();
}

// A decoder with feature functions of each kind.
struct FeaturedDecoder : Decoder {
  FeaturedDecoder() : Decoder({"S", "X", true, true, true, 3, 15, 8}) {
    ClassMap* classes = &add_class_map(ClassMap::kEmissions);
    classes->read({"C a -1\nC p 0\n", "", 1});
    for (const char* name : {"RuleIdentityFeatures", "RuleTargetBigramFeatures", "RuleShape", "LT", "LI", "LD"})
      add_feature_function({name, {}, {}});
    for (const char* name : {"N1", "N4", "LSA", "LTB", "DB", "EI", "OO", "SpanFeatures", "CMR2008ReorderingFeatures"})
      add_feature_function({name, {"f"}, {}, classes});  // as `f` has a weight, the search uses them
  }
};

void decode(Decoder& decoder) {
  NameTable names;
  names.add("f"), names.add("LanguageModel");
  for (auto seed : {std::optional<uint64_t>(), std::optional<uint64_t>(1)})
    require(decoder.decode(names, std::vector<double>{1e-30, 1}, {5, true, seed}).row_starts.size() >
            1);  // every word passes through
}

void weights(Text text) {
  WeightLines first = parse_weights({text, "", 1});
  WeightLines again = parse_weights({format_weights(first.names, first.values, ' '), "", 1});
  require(first.names == again.names && first.values == again.values);
}

void grammar(Text text) {
  FeaturedDecoder decoder;
  read_rules({text, "", 1}, true, decoder.vocabulary, decoder.global_rules);
  write_rules(decoder.global_rules, decoder.vocabulary);
  decoder.start_sentence("a b a a");
  decode(decoder);
}

void arpa(Text text) {
  ArpaReader reader;
  reader.read({text, "", 1});
  reader.finish("");
  FeaturedDecoder decoder;
  const BackoffTables& tables = reader.tables;
  auto model =
      std::make_shared<BackoffModel>(reader.order(), tables.words.slots(), tables.unigrams, tables.ngrams.slots());
  decoder.language_models.add("LanguageModel", model, nullptr, false);
  decoder.start_sentence("a a b a");
  decode(decoder);
}

void lists(Text text) {
  NameTable words, names;
  ListParser parser(words, names);
  try {  // as the features of an SVMlight line
    ListParser(words, names).add_indexed({text, "", 1}, 0, "1", text.substr(text.rfind('|') + 1));
  } catch (const BadInput&) {
  }
  parser.read({text, "", 1});
  for (const ParsedList& list : parser.take(true)) {
    Sequences texts{list.candidates.words, list.candidates.word_starts};
    require(agreement(texts).size() == list.totals.size() && twins(texts).size() == list.totals.size());
    ngram_features(texts, words, "", names), pair_features(texts, texts[0], words, "", names),
        ngram_matches(texts, texts, 4);
  }
}

// Every four bytes of `damage` name a table, a place in it, and the bits to flip there.
template <class Record>
void flip_bits(std::vector<Record>& table, size_t number, Text damage) {
  const size_t size = table.size() * sizeof(Record);
  for (size_t i = 0; i + 4 <= damage.size() && size; i += 4)
    if (damage[i] % 17u == number)
      reinterpret_cast<char*>(table.data())[(damage[i + 1] * 128u + damage[i + 2]) % size] ^=
          2 * (damage[i + 3] ^ 'a') + (damage[i + 3] < '0');
}

// Builds a model, with the given links or else its own, and decodes a training pair without it. Its tables are
// damaged first, as those of a stored model may be.
void model(Text text, std::optional<Text> links, Text damage = "") {
  BitextCleaner cleaner(200, true);
  CleanLines clean = cleaner.clean({text, "", 1});
  NumberedBitext bitext;
  bitext.add(clean.text, clean.ids);
  if (!bitext.size()) return;
  Alignment alignment;
  if (links) {
    AlignmentReader reader(bitext, cleaner.lines_used);
    reader.read({*links, "", 1});
    alignment = reader.finish("");
  } else {
    Aligner aligner(bitext.source, bitext.target);
    for (bool with_jumps : {false, true}) aligner.expect(0, bitext.size(), with_jumps), aligner.maximize();
    alignment = aligner.align(0, bitext.size());
  }
  IndexTables<Owned> owned = build_index(bitext, alignment, !links);
  size_t number = 0;
  owned.each([&](const char*, auto& table) { flip_bits(table, number++, damage); });
  Index index{owned.source_names, owned.target_names,  owned.sentences,     owned.tokens,
              owned.target_words, owned.links,         owned.occurrences,   owned.word_starts,
              owned.link_counts,  owned.source_totals, owned.target_totals, owned.pairs};
  Estimator estimator(bitext.target, 3);
  estimator.write_arpa([](Text) {});
  CountTables tables = estimator.tables();
  std::vector<Slot<uint64_t>> words(estimator.words().slots().begin(), estimator.words().slots().end());
  flip_bits(words, number++, damage), flip_bits(tables.packed, number++, damage);
  flip_bits(tables.large, number++, damage), flip_bits(tables.histogram, number++, damage);
  auto counts = std::make_shared<CountModel>(3, words, tables.view(), tables.histogram);
  check_sizes(index);
  FeaturedDecoder decoder;
  decoder.language_models.add("LanguageModel", counts, nullptr, true);
  std::vector<Text> fields;
  split_at_bars(Text(clean.text).substr(0, clean.text.find('\n')), fields);
  Extractor extractor(index, decoder, {true, false, true, 0.02, true});
  decoder.start_sentence(fields[0], &extractor, fields[1]);
  decode(decoder);
  require(WordClasses(bitext.target, 2).text.sentences.size() == bitext.size());
}

// Whether the reader accepted the text.
bool feed(size_t reader, Text text) {
  try {
    if (text.find('\0') != Text::npos) return false;  // as Python's reader does
    static const bool has_utf8 = std::setlocale(LC_CTYPE, "C.UTF-8");
    require(has_utf8);
    if (std::mbstowcs(nullptr, std::string(text).c_str(), 0) == size_t(-1)) return false;  // as Python's reader does
    void (*const readers[])(Text) = {weights,
                                     grammar,
                                     arpa,
                                     lists,
                                     [](Text t) { model(t, std::nullopt); },
                                     [](Text t) { model("a b ||| p q\n\nb a b ||| q p\n", t); },
                                     [](Text t) { model(kSeeds[4], std::nullopt, t); }};
    readers[reader](text);
    return true;
  } catch (const BadInput&) {
    return false;
  }
}

}  // namespace

#ifdef LIBFUZZER
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (size) feed(static_cast<unsigned char>(data[0]) % kReaders, {data + 1, size - 1});
  return 0;
}
#else
// Prints how many of the mutations each reader accepted.
int main(int, char** arguments) {
  const std::string bytes = std::string(" \t\n|[],=:-.e019\\<>\"x\xc3\xa4") + '\0';
  std::mt19937 random(1);
  for (size_t reader = 0; reader < kReaders; ++reader) {
    require(feed(reader, kSeeds[reader]));
    int accepted = 0;
    for (int round = std::atoi(arguments[1]); round > 0; --round) {
      std::string text = kSeeds[reader];
      for (int edits = 1 + random() % 3; edits > 0 && !text.empty(); --edits) {
        size_t at = random() % text.size(), from = random() % text.size(), length = random() % 12, kind = random() % 4;
        if (kind == 0) text[at] = bytes[random() % bytes.size()];
        if (kind == 1) text.erase(at, length);
        if (kind == 2) text.insert(at, text.substr(from, 3 * length));
        if (kind == 3 && length < 3) text.resize(at);
      }
      std::vector<char> exact(text.begin(), text.end());  // so that reading past the end is caught
      accepted += feed(reader, {exact.data(), exact.size()});
    }
    std::printf("%d\n", accepted);
  }
}
#endif
