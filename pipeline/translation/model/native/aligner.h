// Word alignment by two hidden Markov models, one for each direction, that are trained to agree (Liang, Taskar and
// Klein 2006). They share one table of counts, and a jump depends on the word that it leaves (He 2007).
#pragma once

#include "pipeline/translation/model/native/side_model.h"

namespace shardtune {

// An iteration of training is `expect` on all sentences, and then `maximize`. Threads may call `expect` or `align`
// on several ranges at once, and the result does not depend on how the sentences are shared out.
class Aligner {
 public:
  Aligner(const Side& source, const Side& target);
  // Without jumps, word order plays no part. The first iterations need that, to learn what words mean.
  void expect(size_t begin, size_t end, bool with_jumps);
  void maximize();
  Alignment align(size_t begin, size_t end) const;

 private:
  // The sentence pair that a thread is working on.
  struct Work {
    explicit Work(const PairCounts& pairs) : matcher(pairs) {}

    Span<uint32_t> words[2];  // by side
    PairCounts::Matcher matcher;
    LinkChain chains[2];  // by the side that is given
  };

  void load(size_t sentence, bool with_jumps, Work& work) const;
  void set_emissions(int given_side, Work& work) const;
  void count_links(const Work& work);

  PairCounts pairs_;
  SideModel sides_[2];
};

}  // namespace shardtune
