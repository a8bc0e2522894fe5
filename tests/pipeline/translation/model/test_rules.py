import random
from dataclasses import replace
from pathlib import Path

import pytest
from decoding import decode, features_of
from harness import write
from models import prepare_file
from oracles import extract

from pipeline.translation.decoder.ini import read_ini
from pipeline.translation.decoder.markup import Segment
from pipeline.translation.model.prepare import Recipe
from pipeline.translation.opening import open_decoder

PLAIN = {
    "split_unknown_words": False,
    "extra_rule_features": False,
    "keep_names_and_numbers": False,
    "min_rule_share": 0,
}


def random_corpus(pick, size, longest, vocabulary):
    corpus = []
    for _ in range(size):
        source = pick.choices(vocabulary, k=pick.randint(1, longest))
        order = sorted(range(len(source)), key=lambda i: i + pick.gauss(0, 0.7))
        target, links = [], set()
        for i in order:
            for _ in range(pick.choice([0, 1, 1, 1, 1, 1, 2, 3])):
                links |= {(i, len(target))} if pick.random() < 0.9 else set()
                target.append(source[i].upper() + pick.choice(["", "", "2"]))
        target.append("END")
        corpus.append(
            (source, target, links | {(pick.randrange(len(source)), len(target) - 1)} if pick.random() < 0.2 else links)
        )
    return corpus


def ini_for(corpus, name, order=4):
    write("bitext", "".join(f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target, _ in corpus))
    write("links", "".join(" ".join(f"{i}-{j}" for i, j in links) + "\n" for *_, links in corpus))
    return read_ini(str(prepare_file("bitext", Path(name), Recipe(alignment="links", order=order), 200)))


def decoder_for(corpus, name, **keys):
    return open_decoder(replace(ini_for(corpus, name), **keys))


def word_for_word(*pairs):
    return [(s.split(), t.split(), {(i, i) for i in range(len(s.split()))}) for s, t in pairs]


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
    decoder = decoder_for(corpus, "model", **PLAIN)
    for words in (max((source for source, *_ in corpus), key=len), pick.choices(vocabulary + "z", k=6)):
        assert rules_of(decoder, words) == extract(corpus, words) != {}


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "size", "longest"), [(0, 1100, 6), (1, 12, 20)])
def test_rare_words_among_common_ones_give_the_rules_of_brute_force_whatever_came_before(seed, size, longest):
    pick = random.Random(seed)
    corpus = random_corpus(pick, size, longest, "a" * 16 + "b" * 5 + "cd")
    decoder, words = decoder_for(corpus, "model", **PLAIN), list("abacaadb")
    expected = extract(corpus, words)
    for earlier in ([], words, words[::-1]):
        rules_of(decoder, earlier)
        assert rules_of(decoder, words) == expected != {}


@pytest.mark.parametrize(("seed", "size", "share"), [(0, 60, 0), (1, 400, 0.02), (2, 400, 0.3)])
def test_the_rules_without_a_pair_do_not_depend_on_the_sentences_before(seed, size, share):
    corpus = random_corpus(random.Random(seed), size, 17, "aaaabbc")
    ini = replace(ini_for(corpus, "model"), min_rule_share=share)
    used = open_decoder(ini)
    for number, (source, target, _) in enumerate([*corpus[:40], *corpus[-40:]] * 2):
        sentence = Segment(" ".join(source).encode(), []), " ".join(target).encode() if number % 7 else None
        used.load_sentence(*sentence)
        if number % 3 == 0:
            fresh = open_decoder(ini)
            fresh.load_sentence(*sentence)
            assert used.sentence_rules() == fresh.sentence_rules() != b""


def test_a_sentence_may_have_more_distinct_words_than_a_byte_can_number():
    words = [f"w{number}" for number in range(300)]
    pairs = [words[i : i + 2] for i in range(0, 300, 2)]
    corpus = word_for_word(*((text, text.upper()) for text in map(" ".join, pairs + [[w, w] for w in words])))
    decoder = decoder_for(corpus, "model", **PLAIN)
    for _ in range(2):
        phrases = {source for source, _ in rules_of(decoder, words + words) if " " in source and "[" not in source}
        assert phrases == set(map(" ".join, pairs))


@pytest.mark.parametrize(("seed", "copies"), [(0, 5), (1, 31), (2, 32), (3, 900)])
def test_many_copies_are_left_out_wherever_they_stand_and_however_each_is_aligned(seed, copies):
    pick = random.Random(seed)
    others = random_corpus(pick, 500, 6, ["ast", "boot", "boote"])
    pairs = word_for_word(("ast boot ast astboot boote", "AST BOOT AST RARE END"), ("boot boot ast", "BOOT AST RARE"))
    corpus = list(others)
    for source, target, links in pairs:
        for _ in range(copies):
            place = pick.choice([0, len(corpus), pick.randrange(len(corpus))])
            corpus.insert(place, (source, target, pick.choice([links, links, {(0, 1), (2, 0)}])))
    whole = decoder_for(corpus, "whole")
    rests = [decoder_for([p for p in corpus if p[:2] != pair[:2]], f"rest{n}") for n, pair in enumerate(pairs)]
    for (source, target, _), rest in [*zip(pairs, rests, strict=True)] * 2:
        segment = Segment(" ".join(source).encode(), [])
        whole.load_sentence(segment)
        with_copies = whole.sentence_rules()
        whole.load_sentence(segment, " ".join(target).encode())
        rest.load_sentence(segment)
        assert whole.sentence_rules() == rest.sentence_rules() != with_copies


@pytest.mark.parametrize(("seed", "share"), [(0, 0.02), (1, 0.1), (2, 0.6)])
def test_extra_features_and_the_least_share_follow_from_the_plain_rules(seed, share):
    pick = random.Random(seed)
    corpus, words = random_corpus(pick, 120, 6, "abc"), pick.choices("abc", k=5)
    plain, expected = extract(corpus, words), {}
    for (source, target), (features, links) in plain.items():
        count, samples = (round(10 ** features[name]) - 1 for name in ("CountEF", "SampleCountF"))
        is_best = features["CountEF"] == max(other["CountEF"] for (s, _), (other, _) in plain.items() if s == source)
        if count >= share * samples or (is_best and source in words):
            extra = {"IsDoubletonFE": count == 2, "IsRareFE": count in (3, 4)}
            for column, (name, side) in enumerate([("UnlinkedF", source), ("UnlinkedE", target)]):
                linked = {link.split("-")[column] for link in links.split()}
                extra[name] = sum(word[0] != "[" for word in side.split()) - len(linked)
            expected[source, target] = (features | {name: value for name, value in extra.items() if value}, links)
    assert rules_of(decoder_for(corpus, "model", min_rule_share=share, keep_names_and_numbers=False), words) == expected
    assert 0 < len(expected) < len(plain)


@pytest.mark.parametrize(("seed", "size"), [(0, 12), (1, 40), (2, 400)])
def test_leaving_a_pair_out_equals_the_corpus_without_all_its_copies(seed, size):
    pick = random.Random(seed)
    corpus = random_corpus(pick, size, 7, ["ast", "boot", "boote"])
    corpus += word_for_word(("ast astboot boot", "AST RARE BOOT"))
    corpus += [corpus[0], corpus[0], corpus[-1]]
    ini = ini_for(corpus, "whole")
    _, _, classes = ini.language_models[1]
    members = {word: name for name, word, _ in map(str.split, Path(classes).read_text("utf-8-sig").splitlines())}
    whole, weights = open_decoder(ini), {"LanguageModel": 1, "ClassModel": 0.5, "CountEF": 0.3, "MaxLexEgivenF": -0.4}
    for number, (source, target, _) in enumerate([corpus[0], corpus[5], corpus[-1]]):
        others = [pair for pair in corpus if pair[:2] != (source, target)]
        in_classes = [(s, [members.get(w) or members[f"<rare>{w[-2:]}"] for w in t], a) for s, t, a in others]
        class_lm = ini_for(in_classes, f"classes{number}", order=5).language_models[0].path
        rest = ini_for(others, f"rest{number}")
        models = (rest.language_models[0], ("ClassModel", class_lm, classes))
        rest = open_decoder(replace(rest, language_models=models, templates=ini.templates))
        reference = " ".join(target).encode()
        whole.load_sentence(Segment(" ".join(source).encode(), []), reference)
        rest.load_sentence(Segment(" ".join(source).encode(), []))
        assert whole.sentence_rules() == rest.sentence_rules()
        left_out = decode(whole, " ".join(source), weights, 30, without=reference)
        assert left_out == decode(rest, " ".join(source), weights, 30) != decode(whole, " ".join(source), weights, 30)


KNOWN = word_for_word(
    ("regen wald", "rain forest"),
    ("regen schirm", "rain shade"),
    ("ruhige bären", "calm bears"),
    ("grouch 1234", "moaner 1234"),
    ("stau becken", "dam basin"),
    ("stau becken", "dam basin"),
    ("staub ecken", "dust corners"),
    ("дерево ab", "tree off"),
)


@pytest.mark.parametrize(
    ("word", "translation"),
    [
        ("regenwald", "rain forest"),
        ("wald-regen-schirm", "forest rain shade"),
        ("ruhigem", "calm"),
        ("bärenswald", "bears forest"),  # a joint between the parts
        ("дерева", "tree"),
        ("staubecken", "dam basin"),  # the commoner parts
        ("group", "group"),  # too far from grouch for so short a stem
        ("xyzwald", "xyzwald"),
        ("abwald", "abwald"),
        ("12345", "12345"),
        ("---", "---"),
        ("wald" * 6, "wald" * 6),
    ],
)
def test_an_unknown_word_is_read_as_known_ones_or_passes_through(word, translation):
    decoder = decoder_for(KNOWN, "model")
    assert decode(decoder, word, {"PassThrough": -1})[0][0] == translation
    text, features, _ = decode(decoder, word, {"PassThrough": 1})[0]
    assert (text, "Unsplit" in features) == (word, word != translation)
    assert decode(decoder_for(KNOWN, "model", split_unknown_words=False), word, {"PassThrough": -1})[0][0] == word


def test_a_split_word_passes_through_in_its_own_place_alone():
    decoder = decoder_for(word_for_word(("regen wald", "rain forest"), ("martin und", "Martin and")), "model")
    for source in ("martina und martino", "regen wald und regenwald regenwald", "martin martina"):
        assert decode(decoder, source, {"Unsplit": 5, "PassThrough": 1})[0][0] == source
    translations = {text for text, *_ in decode(decoder, "wald regenwald", k=99)}
    assert translations == {f"{a} {b}" for a in ("wald", "forest") for b in ("regenwald", "rain forest")}


def test_rarer_parts_are_taken_where_the_commonest_are_too_many():
    decoder = decoder_for(word_for_word(*[("aaa bbb ccc", "A B C")] * 50, ("aaabbb", "AB")), "model")
    for word, translation in ("aaabbbccc", "A B C"), ("aaabbb" + "ccc" * 4, "AB C C C C"):
        assert decode(decoder, word, {"PassThrough": -1, "Glue": -1})[0][0] == translation


def test_a_common_word_passes_through_only_if_it_has_no_rule():
    corpus = word_for_word(*[("a b", "A B")] * 4, ("a c", "A C")) + [(["u", "c"], ["C"], {(1, 0)})] * 5
    for keys, translation in ({}, "A b u"), ({"pass_through_common_words": True}, "a b u"):
        assert decode(decoder_for(corpus, "model", **keys), "a b u", {"PassThrough": 1})[0][0] == translation
