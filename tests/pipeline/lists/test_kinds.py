import json
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest
from harness import write
from inline import tune_inline

import mixing
import pipeline
from pipeline import InputError
from pipeline.kinds import Conf
from pipeline.lists.features import Added, default_features
from pipeline.lists.moses import convert, moses_text
from pipeline.lists.parsed import ParsedLists
from pipeline.lists.rerank import rerank
from pipeline.lists.store import Store
from pipeline.metrics.preparation import Preparation
from pipeline.rows.kinds import FeatureKinds

MOSES = (
    "0 ||| 10 dogs ||| my_lm= -1 TM0= -1 -2 twi_10= 1 twi_#= 1 ||| -1\n"
    "0 ||| dogs ||| my_lm= -2 TM0= -1 -1 ||| -2\n"
    "0 ||| cats ||| my_lm= -3 TM0= -1 -3 twi_cats= 1 ||| -3\n"
)


@contextmanager
def parsed(text):
    with closing(ParsedLists(None)) as lists:
        lists.read(write("lists", text), "utf-8")
        yield lists


def kinds_of(text):
    with parsed(text) as lists:
        return lists.kinds()


def picks(lists, weights):
    return b"".join(
        rerank(write("lists", lists), write("weights", weights), Conf(), source=None, form=None, top=None, device="cpu")
    ).decode()


def test_kinds_follow_from_the_lists_and_not_from_the_names():
    kinds = kinds_of(MOSES)
    assert kinds == FeatureKinds(("TM0_0", "TM0_1", "my_lm"), {"TM0": ("TM0_0", "TM0_1")}, ("twi",))
    assert FeatureKinds.from_json(json.loads(json.dumps(kinds.to_json()))) == kinds


def test_where_zeros_are_left_out_a_common_feature_is_dense_unless_its_template_has_rare_ones():
    rows = ["LM=1 Glue=1 tm_0=1 RBT:a=1 dog=1", "LM=1 Glue=1 tm_0=1 RBT:a=1", "LM=1 RBT:b=1 gold=1"]
    kinds = kinds_of("".join(f"0 ||| a ||| {row} ||| 0\n" for row in rows))
    assert (kinds.dense, kinds.groups) == (("Glue", "LM", "tm_0"), {})
    assert [kinds.family(name) for name in ("RBT:a", "RBT:unseen", "dog", "new_one")] == [
        "RBT",
        "RBT",
        "other",
        "other",
    ]


def test_the_families_stay_few():
    kinds = kinds_of("".join(f"0 ||| a ||| w{i}_x=1 big:{i}=1 ||| 0\n" for i in range(100)))
    assert len({kinds.family(f"w{i}_x") for i in range(100)}) == 16
    assert kinds.family("big:7") == "big"


def test_added_features_say_their_kinds():
    added = Added(["total", "length", "ngrams"], Preparation(lowercase=True), None)
    kinds = kinds_of(MOSES) | added.feature_kinds()
    assert kinds.dense == ("TM0_0", "TM0_1", "my_lm", "ListTotal", "ListLength/lc")
    assert kinds.family("ListNgram/lc:a_b") == "ListNgram/lc"


@pytest.mark.parametrize("name", ["TM0", "TM0_2", "my_lm_0"])
def test_weights_with_another_number_of_values_are_refused(name):
    write("weights", f"TM0_0 1\n{name} 1\n")
    with pytest.raises(InputError, match=f"weights: has a weight '{name}', but .* in lists"):
        convert("weights", write("lists", MOSES))
    with pytest.raises(InputError, match=f"'{name}'"):
        picks(MOSES, Path("weights").read_text())


@pytest.mark.parametrize(
    ("features", "totals", "kinds", "start"),
    [
        ([-1, -2], None, ["length"], {"am": 1}),
        ([-1, -2], [-1, -2], ["length"], {"am": 1}),
        ([1, 2], [-0.5, -1], ["length"], {"am": -0.5}),
        ([-1, -2], [-1, -0.7], ["total", "length"], {"ListTotal": 1}),
    ],
)
def test_a_total_that_repeats_the_only_feature_is_not_added(features, totals, kinds, start):
    rows = [{"id": 0, "text": str(value), "features": {"am": value}, "gold": -value} for value in features]
    for row, total in zip(rows, totals or [], strict=False):
        row["total"] = total
    with parsed("\n".join(map(json.dumps, rows))) as lists:
        assert default_features(lists, Conf()) == ",".join(kinds)
    result = pipeline.tune(nbest="lists", score="supplied", epochs=1)
    assert mixing.load("work/weights.start.gz") == start
    assert ("ListTotal" in result.weights) == ("total" in kinds)


def test_starting_weights_that_weigh_the_total_keep_it():
    rows = [{"id": 0, "text": str(i), "features": {"am": -i}, "gold": i} for i in (1, 2)]
    write("lists", "\n".join(map(json.dumps, rows)))
    pipeline.tune(nbest="lists", score="supplied", epochs=1, weights=write("start", "ListTotal 1"))
    assert "ListTotal" in Store(Path("work/prepared/train")).kinds.dense


def test_a_store_keeps_the_kinds_and_a_wrong_starting_weight_is_refused():
    options = {"nbest": write("lists", MOSES), "reference": write("references", "10 dogs\n"), "epochs": 1}
    with pytest.raises(InputError, match="start: has a weight 'TM0', but 'TM0' has 2 value"):
        pipeline.tune(**options, weights=write("start", "TM0 1\n"))
    pipeline.tune(**options, features="length")
    assert Store(Path("work/prepared/train")).kinds == kinds_of(MOSES) | FeatureKinds(("ListLength",))


def test_moses_gets_groups_as_the_lists_have_them_and_no_feature_of_ours():
    write("weights", "TM0_1 -2\ntwi_10 -0.3\n")
    assert convert("weights", write("lists", MOSES)) == b"my_lm= 0.0\nTM0= 0.0 -2.0\ntwi_10= -0.3\ntwi_cats= 0.0\n"
    with pytest.raises(InputError, match="'ListLength', which Moses does not compute"):
        convert(write("weights", "my_lm 1\nListLength 4\n"), "lists")


def test_moses_weights_need_lists_where_a_name_does_not_tell_its_kind():
    assert convert(write("weights", "LM0 1\nmy_lm 2\n"), None) == b"LM0= 1.0\nmy_lm= 2.0\n"
    with pytest.raises(InputError, match=r"'my_lm'.*--nbest"):
        convert("weights", None, "sparse")
    with pytest.raises(InputError, match=r"'TM0_1'.*--nbest"):
        convert(write("weights", "TM0_1 1\n"), None)


@pytest.mark.parametrize("form", ["json", "bars"])
def test_a_log_probability_that_some_candidates_lack_is_refused(form):
    def lists(*rows):
        if form == "json":
            return "\n".join(json.dumps({"id": 0, "text": f"t{n}", "features": row}) for n, row in enumerate(rows))
        return "".join(f"0 ||| t{n} ||| {urlencode(row).replace('&', ' ')} ||| 0\n" for n, row in enumerate(rows))

    lacking = lists({"am": -1, "lm": -7.5}, {"am": -2, "lm": -9}, {"am": -3})
    assert picks(lacking, "am 1") == "t0\n"
    with pytest.raises(InputError, match="the id 0 lacks 'lm'"):
        picks(lacking, "am 1\nlm 1")
    with pytest.raises(InputError, match="the id 0 lacks 'lm'"):
        tune_inline(nbest="lists", reference=write("references", "t0\n"))
    if form == "json":
        with pytest.raises(InputError, match="lacks 'cost'"):
            picks(lists({"am": -1, "cost": 7.5}, {"am": -2, "cost": 9}, {"am": -3}), "am 1\ncost -1")
    assert picks(lists({"am": -1, "words": 2}, {"am": -2, "words": 1}, {"am": -3}), "am 1\nwords -9") == "t2\n"


def test_the_scores_of_more_candidates_than_are_printed_at_once_keep_their_order():
    write("lists", "".join(f"{n % 7} ||| a ||| x={n} ||| 0\n" for n in range(5000)))
    printed = rerank("lists", write("weights", "x 1"), Conf(), source=None, form="scores", top=None, device="cpu")
    assert list(map(float, b"".join(printed).split())) == list(range(5000))


def test_a_name_with_a_hash_needs_a_weight_file():
    write("weights", "my_lm 1\ntwi_# 2\ntwi_10 3\n"), write("lists", MOSES)
    with pytest.raises(InputError, match=r"'twi_#'.*--weight-file"):
        convert("weights", "lists")
    assert convert("weights", "lists", "sparse") == b"TM0= 0.0 0.0\nmy_lm= 1.0\n"
    assert Path("sparse").read_text() == "twi_# 2\ntwi_10 3\n"
    with pytest.raises(InputError, match="also an input"):
        convert("weights", "lists", "weights")


def test_without_lists_only_a_nearly_whole_row_of_numbers_is_a_group():
    weights = {"LM0": 0.5, "TM0_1": -2.0, "TM0_2": 1.0, "twi_10": 1.0, "swd_0": 2.0, "swd_a": 3.0}
    assert moses_text(weights) == b"LM0= 0.5\nTM0= 0.0 -2.0 1.0\ntwi_10= 1.0\nswd_0= 2.0\nswd_a= 3.0\n"


def test_rerank_minds_a_missing_feature_unless_the_lists_have_others_like_it(caplog):
    words = "".join(f"0 ||| {word} ||| LM=1 {word}=1 ||| 0\n" for word in ("dog", "cat", "cow"))
    assert picks(words, "LM 1\ncat 1\nfox 1\nhen 1\nowl 1\n") == "cat\n"
    assert picks(MOSES, "my_lm -1\ntwi_fox 1\n") == "cats\n"
    assert not caplog.text
    assert picks(MOSES, "my_lm 1\nyour_lm 1\n") == "10 dogs\n"
    assert "never has your_lm" in caplog.text


def test_rerank_refuses_lists_that_lack_a_dense_feature_altogether():
    with pytest.raises(InputError, match="such as lm_score"):
        picks("0 ||| a ||| am=1 ||| 0\n0 ||| b ||| am=2 ||| 0\n", "am 1\nlm_score 1\n")
    rows = [{"id": 0, "text": "a", "features": features} for features in ({"am": 1, "w:a": 1}, {"am": 2})]
    with pytest.raises(InputError, match="such as lm"):
        picks("\n".join(map(json.dumps, rows)), "am 1\nlm 1\n")


@pytest.mark.parametrize(("features", "searches"), [(100, True), (101, False)])
def test_only_few_features_are_searched_on_the_lists_that_were_trained_on(features, searches):
    rows = [{"id": 0, "gold": n, "features": {f"f{i}": n * i for i in range(features)}} for n in (1, 2)]
    tune_inline(nbest=write("lists", "\n".join(map(json.dumps, rows))), score="supplied", epochs=1)
    assert json.loads(Path("work/run.json").read_text())["conf"]["line_search"] is searches


def test_rerank_refuses_a_score_that_overflows():
    with pytest.raises(InputError, match="id 0 overflows"):
        picks("0 ||| a ||| x=1e200 ||| 0\n0 ||| b ||| x=1e250 ||| 0\n", "x 1e200\n")


def test_gold_scores_in_the_lists_do_not_change_what_stands_in_for_the_total():
    rows = [{"id": 0, "text": text, "features": {"am": am}, "gold": 0} for text, am in (("a", -2), ("b", -1))]
    assert picks("\n".join(map(json.dumps, rows)), "ListTotal 1\n") == "b\n"
