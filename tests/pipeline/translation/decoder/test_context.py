import itertools
import random
from dataclasses import replace

import numpy as np
import pytest
from context_oracle import Rule, cdec_features, context_features, nodes, tokens, trees
from decoding import decode, decoder_of, features_of
from harness import write
from oracles import random_arpa, read_arpa, sentence_logp

from mixing.spaces import SparseSpace
from pipeline import InputError
from pipeline.translation.decoder.ini import read_ini
from pipeline.translation.decoder.markup import Segment

WITH_LINK = ["LSB", "LSA", "LTB", "LTA", "DB", "DA", "EI", "EO"]
WITH_CONTEXT = ["N1", "N2", "N3", "N4", "N5", "OI", "OO", *WITH_LINK]
FAMILIES = ["OL", *WITH_CONTEXT, *(f"{name}c" for name in WITH_CONTEXT), *(f"{name}cc" for name in WITH_LINK)]
FUNCTIONS = f"""
feature_function=ContextFeatures -s source.classes -t target.classes {" ".join(FAMILIES)}
feature_function=SpanFeatures
feature_function=CMR2008ReorderingFeatures
feature_function=RuleContextFeatures -t W:%x[-2]_%x[1]|%y[0]
"""
MARKERS = {"<s>": "<s>", "</s>": "</s>"}
SOURCE_CLASSES = {"a": "F1", "b": "F1", "c": "<unk>"} | MARKERS
TARGET_CLASSES = {"p": "E1", "q": "E2", "r": "E2", "s": "E3"} | MARKERS


def write_classes():
    write("source.classes", "F1 a -0.5\nF1 b -0.1\n")
    write("target.classes", "# comment\nE1 p\nE2 q\nE2 r\nE3 <rare>s\n")


def random_rules(pick):
    """Up to three gaps, with targets that may be empty and words that have no link, or several."""
    shapes = [[word] for word in "abcab"] + [[["X"], ["X"]], [["X"], pick.choice("abc")]]
    shapes += [pick.choices(["a", "b", "c", ["X"]], k=pick.randint(2, 3)) for _ in range(7)]
    rules = []
    for source in shapes:
        target = [*range(source.count(["X"])), *pick.choices("pqrs", k=pick.choice([0, 1, 1, 2, 3]))]
        pick.shuffle(target)
        words = [[i for i, symbol in enumerate(side) if isinstance(symbol, str)] for side in (source, target)]
        links = [(i, j) for i in words[0] for j in words[1] if pick.random() < 0.6]
        rules.append(Rule("X", source, target, links, pick.uniform(-1, 1)))
    return rules


def as_text(rules):
    return "".join(
        f"[X] ||| {' '.join(s if isinstance(s, str) else '[X]' for s in rule.source)} ||| "
        f"{' '.join(s if isinstance(s, str) else f'[{s + 1}]' for s in rule.target)} ||| "
        f"v={rule.value} ||| {' '.join(f'{i}-{j}' for i, j in rule.links)}\n"
        for rule in rules
    )


def random_task(seed, strategy="intersection_strategy=full"):
    """A decoder, a source, weights for some of the families, and all (score, translation, features), best first."""
    pick = random.Random(seed)
    arpa, derivations = random_arpa(pick, "pqrs", 2), []
    while not 20 < len(derivations) < 150:
        rules, words = random_rules(pick), pick.choices("abc", k=pick.randint(3, 4))
        derivations = list(itertools.islice(trees(rules, words), 150))
    found, ngrams = [], read_arpa(arpa)
    for tree in derivations:
        text = [word for word, _ in tokens(tree)]
        features = context_features(tree, words, SOURCE_CLASSES.get, TARGET_CLASSES.get) + cdec_features(tree, words)
        features["v"] = sum(node.rule.value for node in nodes(tree))
        features["Glue"] = sum(node.rule.source[0] == ["S"] for node in nodes(tree))
        features["LanguageModel"] = sentence_logp(ngrams, text) * (seed % 2)
        found.append((" ".join(text), {name: value for name, value in features.items() if value}))
    names = sorted({name for _, features in found for name in features})
    share = pick.choice([0.1, 0.5, 1])
    chosen = {family for family in sorted({name.split(":")[0] for name in names}) if pick.random() < share} | {"v"}
    weights = {name: pick.uniform(-1, 1) for name in names if name.split(":")[0] in chosen}
    scores = [sum(weights.get(name, 0) * value for name, value in features.items()) for _, features in found]
    write_classes()
    model = f"feature_function=KLanguageModel {write('lm', arpa)}\n" * (seed % 2)
    decoder = decoder_of(FUNCTIONS + model + strategy, as_text(rules))
    scored = [(score, *candidate) for score, candidate in zip(scores, found, strict=True)]
    return decoder, " ".join(words), weights, sorted(scored, key=lambda candidate: -candidate[0])


def is_among(text, features, scored):
    return any(
        text == other and features.keys() == wanted.keys() and features == pytest.approx(wanted)
        for _, other, wanted in scored
    )


@pytest.mark.parametrize("seed", range(30))
def test_exact_search_equals_brute_force_in_scores_and_features(seed):
    decoder, source, weights, scored = random_task(seed)
    found = decode(decoder, source, weights, 40, unique=False)
    assert [score for *_, score in found] == pytest.approx([score for score, *_ in scored[:40]])
    assert all(is_among(text, features, scored) for text, features, _ in found[:10])


@pytest.mark.parametrize("seed", range(30, 40))
def test_a_pruned_search_ranks_by_the_true_scores(seed):
    decoder, source, weights, scored = random_task(seed, "cubepruning_pop_limit=3")
    found = decode(decoder, source, weights, 20)
    scores = [score for *_, score in found]
    assert scores == pytest.approx(sorted(scores, reverse=True))
    assert all(is_among(text, features, scored) for text, features, _ in found[:3])


def test_the_random_tasks_reach_every_family_and_order():
    names = {name for seed in range(6) for *_, features in random_task(seed)[3] for name in features}
    assert {name.split(":")[0] for name in names} >= {*FAMILIES, "W", "LS", "S_LS", "CMRMono", "CMRReorder"}
    assert names >= {"OL:straight_1", "OL:left_1", "OL:right_1", "OL:glue_1"}


def test_a_family_joins_the_search_when_it_gains_a_weight_and_leaves_it_without():
    grammar = "[X] ||| a ||| p ||| v=1\n[X] ||| a ||| q |||\n"
    decoder, space = decoder_of("feature_function=ContextFeatures N2", grammar), SparseSpace()

    def best(weights):
        ids, values = space.locate(weights)
        vector = np.zeros(len(space))
        vector[ids] = values
        return decoder.decode(Segment(b"a a", []), space.names, vector)[0].text(0)

    steps = [{}, {"N2:q_q": 3}, {}, {"N2:p_q": 3}, {"N2:q_q": 3}]
    assert [best({"v": 1} | step) for step in steps] == [b"p p", b"q q", b"p p", b"p q", b"q q"]
    assert decode(decoder, "a a", {"N2:q_p": 3, "v": 1})[0][0] == "q p"  # with another table of names


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        ("NgramFeatures", "U:p=1 U:x_y=1 U:</s>=1 B:<s>_p=1 B:p_x_y=1 B:x_y_</s>=1 T:<s>_p_x_y=1 T:p_x_y_</s>=1"),
        ("NgramFeatures -o 2 -n C -c target.classes -B bi: -S |", "CU:E1=1 CU:<unk>=1 CU:</s>=1 Cbi:<s>|E1=1 Cbi:E1|<unk>=1 Cbi:<unk>|</s>=1"),
        ("ContextFeatures -n big -t target.classes LTAc LSB", "bigLTAc:b_x_y_</s>=1 bigLSB:b_x_y_a=1"),
        ("SpanFeatures map", "BS:BOS=2 ES:EOS=2 BBI:BOS_A=2 EBI:OOV_EOS=2 S:BOS_EOS=1 S_S:BOS_EOS=1 LS:2_BOS_EOS=1 S_LS:2_BOS_EOS=1"),
    ],
)  # fmt: skip
def test_arguments_change_the_names(function, wanted):
    write_classes()
    write("map", "a A\n")
    decoder = decoder_of(f"feature_function={function}", "[X] ||| a b ||| p x=y ||| ||| 1-1\n")
    assert decode(decoder, "a b")[0][1] == features_of(wanted)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("ContextFeatures", "line 2: expected 'ContextFeatures"),
        ("ContextFeatures LSX", "line 2: .*no family 'LSX'; did you mean"),
        ("ContextFeatures -t target.classes LSBc", "line 2: .*source words; give -s"),
        ("ContextFeatures -t missing N1c", "line 2: missing: no such file"),
        ("ContextFeatures N1 -n", "line 2: .*-n needs a value"),
        ("ContextFeatures -t empty N1c", "empty: holds no classes"),
        ("NgramFeatures -o 6", "line 2: .*from 1 to 5"),
        ("NgramFeatures -x", "line 2: not supported: NgramFeatures -x"),
        ("SpanFeatures source.classes", "source.classes, line 1: expected 'WORD CLASS'"),
        ("SpanFeatures a b", "line 2: not supported: a file of values"),
        ("RuleContextFeatures -t U:%x[0]", "line 2: a template"),
        ("RuleContextFeatures -t U:%x[0]%y[0]%y[1]", "line 2: a template"),
    ],
)
def test_wrong_arguments_are_refused(function, message):
    write_classes()
    write("empty", "\n")
    with pytest.raises(InputError, match=message):
        decoder_of(f"feature_function={function}")


def test_an_ini_knows_its_sparse_families_and_their_files():
    write_classes()
    lines = ["WordPenalty", "RuleShape", "LexicalFeatures 1 0 0", "ContextFeatures -t target.classes N1 N2c"]
    ini = read_ini(write("cdec.ini", "".join(f"feature_function={line}\n" for line in lines)))
    assert ini.sparse_families() == ("Shape_", "LT:", "N1:", "N2c:")
    assert ini.files() == ["target.classes"]
    assert ini.without_sparse() == read_ini(write("dense.ini", "feature_function=WordPenalty\n"))
    assert replace(ini, templates=ini.templates[:3]).settings() == "[[], ('WordPenalty', 'RuleShape', 'LT'), []]"
    assert "N2c:" in ini.settings()
