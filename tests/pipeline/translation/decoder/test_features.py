import math
import random
import sys
from pathlib import Path

import pytest
from decoding import decode, decoder_of, features_of
from harness import refused, run, unzipped, write

import mixing
from pipeline import InputError

GRAMMAR = "[X] ||| drei [X,1] et=was ||| three [X,1] só;me x ||| 0.5 2 ||| 0-0 2-2\n[X] ||| da ||| |||\n"
ARPA = "\\data\\\nngram 1=5\n\\1-grams:\n-5 <unk>\n0 <s>\n-1 </s>\n-2 three\n-3 NUMBER\n\\end\\\n"
WORD = -1 / math.log(10)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        ("WordPenalty", {"WordPenalty": 3 * WORD}),
        ("SourceWordPenalty", {"SourceWordPenalty": 3 * WORD}),
        ("ArityPenalty", {"Arity_0": 1, "Arity_1": 2}),
        ("NonLatinCount", {"NonLatinCount": 1}),
        ("RuleIdentityFeatures", "R:X:drei_NX_et_was:three_N1_só_me_x=1 R:X:da:=1 R:S:NX:N1=1"),
        ("RuleShape", "Shape_S11100_T11100=1 Shape_S10000_T00000=1 Shape_S01000_T01000=1"),
        ("LexicalFeatures", "LT:drei:three=1 LT:et_was:só_me=1 LI:x=1 LD:da=1"),
        ("LexicalFeatures 0 1 0", "LI:x=1"),
        ("RuleSourceBigramFeatures", "RBS:<r>_drei=1 RBS:drei_X=1 RBS:X_et_was=1 RBS:et_was_</r>=1 RBS:<r>_da=1 RBS:da_</r>=1 RBS:<r>_X=1 RBS:X_</r>=1"),
        ("RuleTargetBigramFeatures", "RBT:<r>_three=1 RBT:three_X1=1 RBT:X1_só_me=1 RBT:só_me_x=1 RBT:x_</r>=1 RBT:<r>_</r>=1 RBT:<r>_X1=1 RBT:X1_</r>=1"),
        ("KLanguageModel lm", "LanguageModel=-13 LanguageModel_OOV=2"),
        ("KLanguageModel -n C -m classes lm", "C=-12 C_OOV=1 C_Emit=-0.75"),
    ],
)  # fmt: skip
def test_each_feature_function(function, wanted):
    write("lm", ARPA), write("classes", "NUMBER three -0.5\nNUMBER x -0.25\n")
    wanted = {"PhraseModel_0": 0.5, "PhraseModel_1": 2} | (features_of(wanted) if isinstance(wanted, str) else wanted)
    [(text, features, _)] = decode(decoder_of(f"feature_function={function}", GRAMMAR), "drei da et=was")
    assert (text, features) == ("three só;me x", pytest.approx(wanted))


def test_the_search_weighs_sparse_features_by_their_names():
    decoder = decoder_of("feature_function=RuleIdentityFeatures", "[X] ||| a ||| b |||\n[X] ||| a ||| c=d |||\n")
    assert [decode(decoder, "a", {"R:X:a:c_d": weight})[0][0] for weight in (-1, 1)] == ["b", "c=d"]


def test_any_word_passes_through():
    decoder = decoder_of(
        f"add_pass_through_rules=true\nadd_extra_pass_through_features=4\nfeature_function=KLanguageModel {write('lm', ARPA)}"
    )
    [(text, features, _)] = decode(decoder, "[X,1] <s> # äö ||| a\xa0bcdefghijk")
    assert text == "[X,1] <s> # äö ||| a\xa0bcdefghijk"
    lengths = {"PassThrough_1": 1, "PassThrough_2": 1, "PassThrough_3": 2, "PassThrough_4": 2}
    assert features == {"PassThrough": 6, "Glue": 5, "LanguageModel": -31, "LanguageModel_OOV": 6, **lengths}


@pytest.mark.parametrize(
    "value", ["0.823908740944", "-12345678.1234567", "1e-5", ".5", "7.", "0.1234567890123456789", "+3"]
)
def test_values_are_read_exactly(value):
    found = decode(decoder_of("", f"[X] ||| a ||| b ||| v=1\n[X] ||| a ||| c ||| v={value} ||| 0-0\n"), "a", k=2)
    assert found[1][1] == {"v": float(value)}


@pytest.mark.parametrize("seed", range(10))
def test_rules_read_alike_whatever_the_rule_before_them(seed):
    pick, lines, wanted = random.Random(seed), [], {}
    names = ["", "f", "f1", "7", "n" * 22, "n" * 23, "n" * 24, "n" * 40, "n" * 40 + "2"]
    columns = pick.sample(names, 4)

    def digits(most):
        return "".join(pick.choices("0123456789", k=pick.randint(1, most)))

    for rule in range(300):
        columns = pick.sample(names, pick.randint(0, 5)) if pick.random() < 0.2 else columns
        values = [
            pick.choice(["", "", "-"]) + digits(pick.choice([1, 18])) + pick.choice(["", ".", f".{digits(18)}", "e-2"])
            for _ in columns
        ]
        features = [f"{name}={value}" if name else value for name, value in zip(columns, values, strict=True)]
        target = f"{'w' * pick.randrange(10)}{rule}"
        words = ["[X]", "|||", "a", "|||", target, "|||", *features, *pick.choice([[], ["|||"], ["|||", "0-0"]])]
        lines.append(pick.choice([" ", " ", " ", "\t", "  "]).join(words))
        named = zip((name or f"PhraseModel_{i}" for i, name in enumerate(columns)), map(float, values), strict=True)
        wanted[target] = {name: value for name, value in named if value}
    found = decode(decoder_of("", "\n".join(lines)), "a", k=400)
    assert {text: features for text, features, _ in found} == wanted


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("X ||| a ||| b", "expected"),
        ("[X] ||| a", "expected"),
        ("[X,1] ||| a ||| b", "cannot have an index"),
        ("[X] ||| a ||| b ||| f=1;g=x", "'g' is 'x', not a number"),
        ("[X] ||| ||| b ||| f=1", "source side is empty"),
        ("[X] ||| a [X] ||| b ||| f=1", "missing from the target"),
        ("[X] ||| a [X] ||| [1] [2] ||| f=1", "no nonterminal of its own"),
        ("[X] ||| a ||| b ||| f=nan", "'f'.*not finite"),
        ("[X] ||| a ||| b ||| f=1,5", "decimal point"),
        ("[X] ||| a ||| b ||| f=1 ||| 0-1", "no link"),
    ],
)
def test_broken_rules_are_refused(rule, message):
    with pytest.raises(InputError, match=f"grammar, line 2: .*{message}"):
        decoder_of("feature_function=LexicalFeatures", f"[X] ||| a ||| b ||| f=1\n{rule}\n")


@pytest.mark.parametrize(
    ("features", "wanted"),
    [
        ("F=1;G=2", {"F": 1, "G": 2}),
        ("; F=1; G=2 ;H=3;;", {"F": 1, "G": 2, "H": 3}),
        ("0.5;2 3", {"PhraseModel_0": 0.5, "PhraseModel_1": 2, "PhraseModel_2": 3}),
        ("&amp;s=1;a=b=2", {"&amp;s": 1, "a=b": 2}),
        ("F=1 G=2 F=3 G=0", {"F": 3}),
    ],
)
def test_a_rules_features_are_separated_and_repeated_as_in_cdec(features, wanted):
    grammar = "".join(f"[X] ||| a ||| {word} ||| {features} ||| 0-0\n" for word in "bc")
    assert [found for _, found, _ in decode(decoder_of("", grammar), "a", k=2)] == [wanted, wanted]


@pytest.mark.parametrize(
    "word", ["[2010]", "[a,b]", "[1,000]", "[0]", "[01]", "[X,0]", "[,1]", "[...,]", "[[a]]", "[]"]
)
def test_words_in_brackets_that_are_no_nonterminals(word):
    grammar = f"[X] ||| {word} [X,1] ||| [1] {word} |||\n[X] ||| a ||| b |||\n"
    assert decode(decoder_of("", grammar), f"{word} a")[0][0] == f"b {word}"


@pytest.mark.parametrize("arguments", ["my lm -n C -m classes", "-m classes 'my lm' -n C", '-n C -m "classes" my lm'])
def test_a_language_models_flags_stand_on_either_side_of_its_file(arguments):
    write("my lm", ARPA)
    write("classes", "NUMBER b -0.5\n")
    decoder = decoder_of(f"feature_function=KLanguageModel {arguments}", "[X] ||| a ||| b |||\n")
    assert decode(decoder, "a")[0][1] == {"C": -4, "C_Emit": -0.5}


@pytest.mark.parametrize(
    ("ini", "warning"),
    [
        ("grammar=empty", "empty: holds no rules"),
        ("scfg_extra_glue_grammar=empty", "empty: holds no rules"),
        ("goal=A\ngoal=B", "line 3: 'goal' is set again"),
        ("min_rule_share=0.1", "line 2: 'min_rule_share' has no effect without 'corpus_index'"),
        ("add_extra_pass_through_features=3", "has no effect without 'add_pass_through_rules'"),
    ],
)
def test_a_line_of_cdec_ini_without_effect_gets_a_warning(ini, warning, caplog):
    write("empty", "# no rules\n")
    decoder_of(ini)
    assert warning in caplog.text


def test_all_that_we_lack_comes_in_one_message():
    write("cdec.ini", "formalism=pb\nk_best=5\nfeature_function=WordPenalti\nscfg_max_span_limt=3\n")
    refused(
        "shardtune translate -c cdec.ini",
        "line 1",
        "line 3",
        "'WordPenalty'",
        "'scfg_max_span_limit'",
        "-d",
        "'k_best' is ignored",
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_translate_prints_a_line_for_each_line(threads):
    Path("sub").mkdir()
    write("sub/cdec.ini", "grammar=rules\nweights=weights\n"), write("sub/weights", "f 1\n")
    (
        write("sub/rules", "[X] ||| a ||| A ||| f=1\n"),
        write("own 1", "[X] ||| a ||| B ||| f=2\n"),
        write("own2", "[X] ||| c ||| C |||\n"),
    )
    source = "a\n\nunknown\n<seg id=\"9\" grammar='own 1' grammar1=own2> a c </seg>\na a\n\n"
    done = run(f"shardtune translate -c sub/cdec.ini -p {threads}", given=source)
    assert done.stdout == "A\n\n\nB C\nA A\n\n"
    assert "line 3: no parse" in done.stderr
    assert run("shardtune translate -c sub/cdec.ini -k 5", given="a\n").stdout == "0 ||| A ||| f=1 ||| 1.0\n"
    refused("shardtune translate -c sub/cdec.ini", "line 2: lattices", "-d", given="a\n((('a',0,1),),)\n")


@pytest.mark.slow
def test_multi30k_agrees_with_cdec(data):
    run([sys.executable, data / "multi30k/unpack.py", "m30k", 170])
    weights_file = data / "reference/decoder/weights.gz"
    source, weights = Path("m30k/val.in").read_text().splitlines(keepends=True)[50:], mixing.load(weights_file)
    ours = run(f"shardtune translate -c m30k/all-features.ini -w {weights_file} -k 1", given="".join(source)).stdout
    theirs, gaps = unzipped(data / "reference/decoder/val-50-169.1best.gz").decode(), []
    for lines in zip(ours.splitlines(), theirs.splitlines(), strict=True):
        (text, features), (other_text, others) = (
            (row[1], features_of(row[2])) for row in (line.split(" ||| ") for line in lines)
        )
        gaps.append(sum(weight * (features.get(name, 0) - others.get(name, 0)) for name, weight in weights.items()))
        if text == other_text and abs(gaps[-1]) < 1e-4:
            assert features == pytest.approx({name: value for name, value in others.items() if value}, abs=1e-4)
    assert sum(gap < -1e-4 for gap in gaps) <= sum(gap > 1e-4 for gap in gaps) + 2
    assert sum(abs(gap) < 1e-4 for gap in gaps) > 110
