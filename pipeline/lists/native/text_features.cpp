#include "pipeline/lists/native/text_features.h"

#include "pipeline/native/flat_map.h"

namespace shardtune {
namespace {

constexpr size_t kOrder = 4;
constexpr int64_t kPairReach = 2;  // source words to either side of the diagonal

template <class Visit>
void each_ngram(Span<Word> words, Visit visit) {
  for (size_t start = 0; start < words.size(); ++start) {
    uint64_t key = 1;
    for (size_t n = 0; n < kOrder && start + n < words.size(); ++n)
      visit(n, (key = chain_key(key, words[start + n])) | 1);
  }
}

template <class Visit>
Candidates rows_of(Sequences list, Text prefix, NameTable& names, Visit visit) {
  Candidates out;
  RowBuilder row;
  std::string name;
  for (size_t i = 0; i < list.size(); ++i) {
    visit(list[i], [&](Text first, Text separator, Text second) {
      row.add(out, names.add(name.assign(prefix).append(first).append(separator).append(second)), 1);
    });
    out.end_row();
  }
  return out;
}

}  // namespace

std::vector<double> agreement(Sequences list) {
  struct Holders {
    size_t count, last;
  };
  FlatMap<Holders> holders;
  for (size_t i = 0; i < list.size(); ++i) {
    each_ngram(list[i], [&](size_t, uint64_t key) {
      if (Holders& seen = holders[key]; seen.last != i + 1) seen = {seen.count + 1, i + 1};
    });
  }
  std::vector<double> shares(list.size());
  for (size_t i = 0; i < list.size() && list.size() > 1; ++i) {
    each_ngram(list[i], [&](size_t n, uint64_t key) {
      shares[i] += (holders.find(key)->count - 1.0) / (list.size() - 1) / (list[i].size() - n) / kOrder;
    });
  }
  return shares;
}

std::vector<int32_t> twins(Sequences list) {
  NameTable texts;
  std::vector<int32_t> firsts, twins;
  for (size_t i = 0; i < list.size(); ++i) {
    size_t text = texts.add({reinterpret_cast<const char*>(list[i].begin()), list[i].size() * sizeof(Word)});
    if (text == firsts.size()) firsts.push_back(i);
    twins.push_back(firsts[text]);
  }
  return twins;
}

Candidates ngram_features(Sequences list, const NameTable& words, Text prefix, NameTable& names) {
  return rows_of(list, prefix, names, [&](Span<Word> target, auto add) {
    for (size_t j = 0; j <= target.size(); ++j) {
      if (j < target.size()) add(words[target[j]], "", "");
      add(j ? words[target[j - 1]] : "<s>", "_", j < target.size() ? words[target[j]] : "</s>");
    }
  });
}

Candidates pair_features(Sequences list, Span<Word> source, const NameTable& words, Text prefix, NameTable& names) {
  return rows_of(list, prefix, names, [&](Span<Word> target, auto add) {
    for (size_t j = 0; j < target.size(); ++j) {
      int64_t middle = (2 * j + 1) * source.size() / (2 * target.size());
      int64_t end = std::min<int64_t>(source.size(), middle + kPairReach + 1);
      for (int64_t i = std::max<int64_t>(0, middle - kPairReach); i < end; ++i)
        add(words[source[i]], ":", words[target[j]]);
    }
  });
}

}  // namespace shardtune
