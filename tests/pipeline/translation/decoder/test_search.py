import math
import random
import signal
from collections import Counter

import numpy as np
import pytest
from decoding import decode, decoder_of
from harness import write
from oracles import derivations, random_arpa, read_arpa, sentence_logp

from mixing.spaces import SparseSpace
from pipeline.translation.decoder.markup import Segment


def random_rules(pick):
    """Any arity up to 3, two categories, a unary rule, and targets that may be empty."""
    rules = [("X", [["Y"]], [0], {"f": 0.5})]
    rules += [("X", [word], [pick.choice("pqrs")], {"f": pick.uniform(-2, 2)}) for word in "abc"]
    shapes = [[word] for word in "abc"] + [
        [pick.choice(["a", "b", "c", ["X"], ["Y"]]) for _ in range(pick.randint(2, 3))] for _ in range(9)
    ]
    for source in shapes + pick.sample(shapes, 3):
        target = list(range(sum(isinstance(s, list) for s in source))) + pick.choices("pqrsz", k=pick.randint(0, 2))
        pick.shuffle(target)
        rules.append((pick.choice("XXY"), source, target, {"f": pick.uniform(-2, 2), pick.choice("gh"): 1}))
    return rules


def as_text(rules):
    return "".join(
        f"[{category}] ||| {' '.join(s if isinstance(s, str) else f'[{s[0]}]' for s in source)} ||| "
        f"{' '.join(s if isinstance(s, str) else f'[{s + 1}]' for s in target)} ||| "
        f"{' '.join(f'{name}={value}' for name, value in features.items())}\n"
        for category, source, target, features in rules
    )


def random_task(seed, strategy="intersection_strategy=full"):
    """A decoder, a source, weights, and all (score, translation) from best to worst."""
    pick = random.Random(seed)
    rules, words, limit = random_rules(pick), pick.choices("abc", k=pick.randint(2, 5)), pick.randint(2, 5)
    models = {
        f"LM{i}": random_arpa(pick, list("pqrs"), pick.randint(1, 5)) for i in range(pick.choice([0, 1, 1, 1, 2]))
    }
    weights = {name: pick.uniform(-1, 1) for name in ("f", "g", "Glue", "LM0", "LM0_OOV", "LM1")}
    ini = "".join(f"feature_function=KLanguageModel -n {name} {write(name, text)}\n" for name, text in models.items())
    models, scored = {name: read_arpa(text) for name, text in models.items()}, []
    for translation, features in derivations(rules, words, limit):
        for name, ngrams in models.items():
            features.update({name: sentence_logp(ngrams, translation), f"{name}_OOV": translation.count("z")})
        scored.append((sum(weights.get(name, 0) * value for name, value in features.items()), " ".join(translation)))
    decoder = decoder_of(f"{ini}{strategy}\nscfg_max_span_limit={limit}", as_text(rules))
    return decoder, " ".join(words), weights, sorted(scored, reverse=True)


@pytest.mark.parametrize("strategy", ["intersection_strategy=full", "cubepruning_pop_limit=1000000"])
@pytest.mark.parametrize("seed", range(60))
def test_exact_search_and_its_lists_equal_brute_force(seed, strategy):
    decoder, source, weights, scored = random_task(seed, strategy)
    plain = decode(decoder, source, weights, 80, unique=False)
    assert [score for *_, score in plain] == pytest.approx([score for score, _ in scored[:80]])
    best = {translation: score for score, translation in reversed(scored)}
    unique = decode(decoder, source, weights, 80)
    assert [score for *_, score in unique] == pytest.approx(sorted(best.values(), reverse=True)[:80])
    assert {text: score for text, _, score in unique} == pytest.approx({text: best[text] for text, *_ in unique})
    assert len({text for text, *_ in unique}) == len(unique)


def test_a_long_list_of_many_rules_is_whole_and_in_order():
    pick = random.Random(1)
    values = {word: [pick.random() for _ in range(100)] for word in "ab"}
    grammar = "".join(f"[X] ||| {w} ||| {w}{i} ||| v={v}\n" for w in values for i, v in enumerate(values[w]))
    found = decode(decoder_of("", grammar), "a b", {"v": 1}, 20_000)
    sums = sorted((a + b for a in values["a"] for b in values["b"]), reverse=True)
    assert [score for *_, score in found] == pytest.approx(sums, abs=1e-12)


def test_the_random_tasks_are_not_trivial():
    assert sum(len(random_task(seed)[3]) > 20 for seed in range(20)) >= 5


def test_samples_follow_the_model_and_the_seed():
    decoder, source, weights, scored = next(task for task in map(random_task, range(99)) if 10 < len(task[3]) < 200)
    masses = Counter()
    for score, translation in scored:
        masses[translation] += math.exp(score) / sum(math.exp(other) for other, _ in scored)
    drawn = decode(decoder, source, weights, 8000, sample_seed=1)
    counts = Counter(text for text, *_ in drawn)
    assert {text: counts[text] / 8000 for text in masses} == pytest.approx(dict(masses), abs=0.02)
    assert (
        drawn
        == decode(decoder, source, weights, 8000, sample_seed=1)
        != decode(decoder, source, weights, 8000, sample_seed=2)
    )


def test_a_unary_cycle_is_broken_with_a_warning(caplog):
    decoder = decoder_of("", "[X] ||| [Y] ||| [1] |||\n[Y] ||| [X] ||| [1] |||\n[Y] ||| a ||| b |||\n")
    assert [text for text, *_ in decode(decoder, "a", k=9)] == ["b"]
    assert "cycle" in caplog.text


def test_inverting_glue_swaps_neighbours_within_the_span_limit():
    def orders(limit, source):
        decoder = decoder_of(f"add_pass_through_rules\ninverting_glue=true\nscfg_max_span_limit={limit}")
        found = decode(decoder, source, {"InvertedGlue": -1}, 99)
        return {text.replace(" ", ""): features.get("InvertedGlue", 0) for text, features, _ in found}

    assert orders(2, "a b c") == {"abc": 0, "bac": 1, "acb": 1}
    assert orders(3, "a b c") == {"abc": 0, "bac": 1, "acb": 1, "bca": 1, "cab": 1, "cba": 2}
    assert len(found := orders(4, "a b c d")) == 22 and not {"bdac", "cadb"} & set(found)  # as in Wu (1997)


def test_inverting_glue_swaps_no_masks_of_one_order():
    decoder = decoder_of("add_pass_through_rules\ninverting_glue=true")
    for token in ("%s", "%d"):
        decoder.add_mask(token, 0, "PLAIN")
    assert {text for text, *_ in decode(decoder, "%s a %d", k=99)} == {"%s a %d", "a %s %d", "%s %d a"}


def test_a_glue_grammar_of_ones_own_may_invert():
    write("glue", "[TOP] ||| [P] ||| [1] |||\n[TOP] ||| [TOP] [P] ||| [2] [1] ||| Swap=1\n")
    ini = (
        "goal=TOP\nscfg_default_nt=P\nscfg_no_hiero_glue_grammar=\nscfg_extra_glue_grammar=glue\nscfg_max_span_limit=1"
    )
    assert decode(decoder_of(ini + "\nadd_pass_through_rules"), "a b c", k=9) == [
        ("c b a", {"Swap": 2, "PassThrough": 3}, 0)
    ]


@pytest.mark.parametrize(("source", "k"), [("a " * 300, 1), ("a " * 20, 10**6)], ids=["chart", "list"])
def test_a_signal_ends_a_long_search_before_it_has_candidates(source, k):
    grammar = "[X] ||| a ||| p ||| u=1\n[X] ||| [X] [X] ||| [1] [2] |||\n[X] ||| a ||| q ||| v=1\n"
    decoder = decoder_of("scfg_max_span_limit=300", grammar)
    space = SparseSpace()

    def stop(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
        with pytest.raises(TimeoutError):
            decoder.decode(Segment(source.encode(), []), space.names, np.zeros(0), k)
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert len(space) == 0  # a candidate would have named its features
    assert decode(decoder, "a a", {"v": 1})[0][0] == "q q"
