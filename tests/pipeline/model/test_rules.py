import random
from pathlib import Path

import pytest
from decoding import decode, features_of
from harness import write
from oracles import extract

from pipeline.decoder.decoder import Decoder
from pipeline.decoder.ini import read_ini
from pipeline.decoder.markup import Segment
from pipeline.model.prepare import Recipe, prepare_file


def random_corpus(pick, size, longest, vocabulary):
    corpus = []
    for _ in range(size):
        source = pick.choices(vocabulary, k=pick.randint(1, longest))
        order = sorted(range(len(source)), key=lambda i: i + pick.gauss(0, 0.7))
        target, links = [], set()
        for i in order:
            for _ in range(pick.choice([0, 1, 1, 1, 1, 2])):
                links |= {(i, len(target))} if pick.random() < 0.9 else set()
                target.append(source[i].upper() + pick.choice(["", "", "2"]))
        target.append("END")
        corpus.append(
            (source, target, links | {(pick.randrange(len(source)), len(target) - 1)} if pick.random() < 0.2 else links)
        )
    return corpus


def decoder_for(corpus, name):
    write("bitext", "".join(f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target, _ in corpus))
    write("links", "".join(" ".join(f"{i}-{j}" for i, j in links) + "\n" for *_, links in corpus))
    ini = prepare_file("bitext", Path(name), Recipe(alignment="links"), 200)
    return Decoder(read_ini(str(ini)))


def rules_of(decoder, words, without=None):
    decoder.load_sentence(Segment(" ".join(words).encode(), []), without)
    rows = [[field.strip() for field in line.split("|||")] for line in decoder.sentence_rules().decode().splitlines()]
    return {
        (source, target): (pytest.approx(features_of(features)), links) for _, source, target, features, links in rows
    }


@pytest.mark.parametrize(
    ("seed", "size", "longest", "vocabulary"),
    [*((seed, 25, 8, "abcd") for seed in range(6)), (6, 4, 19, "abcdefg"), (7, 330, 5, "ab")],
)
def test_rules_and_features_equal_brute_force(seed, size, longest, vocabulary):
    pick = random.Random(seed)
    corpus = random_corpus(pick, size, longest, vocabulary)
    decoder = decoder_for(corpus, "model")
    for words in (max((source for source, *_ in corpus), key=len), pick.choices(vocabulary + "z", k=6)):
        assert rules_of(decoder, words) == extract(corpus, words) != {}


@pytest.mark.parametrize(("seed", "size"), [(0, 12), (1, 40), (2, 400)])
def test_leaving_a_pair_out_equals_the_corpus_without_all_its_copies(seed, size):
    pick = random.Random(seed)
    corpus = random_corpus(pick, size, 7, "abc")
    corpus.append((["a", "rare", "b"], ["A", "RARE", "B"], {(0, 0), (1, 1), (2, 2)}))
    corpus += [corpus[0], corpus[0], corpus[-1]]
    whole, weights = decoder_for(corpus, "whole"), {"LanguageModel": 1, "CountEF": 0.3, "MaxLexEgivenF": -0.4}
    for number, (source, target, _) in enumerate([corpus[0], corpus[5], corpus[-1]]):
        rest = decoder_for([pair for pair in corpus if pair[:2] != (source, target)], f"rest{number}")
        reference = " ".join(target).encode()
        whole.load_sentence(Segment(" ".join(source).encode(), []), reference)
        rest.load_sentence(Segment(" ".join(source).encode(), []))
        assert whole.sentence_rules() == rest.sentence_rules()
        left_out = decode(whole, " ".join(source), weights, 30, without=reference)
        assert left_out == decode(rest, " ".join(source), weights, 30) != decode(whole, " ".join(source), weights, 30)
