"""Query data: SVMlight lines and candidates without text, their outputs, and the scores of those."""

import gzip
import json
import math
import random

import pytest
from harness import final, history, refused, run, write
from inline import tune_inline

import mixing
import pipeline
from pipeline.kinds import Conf
from pipeline.lists.judged import score_rankings
from pipeline.lists.rerank import rerank


def queries(seed, count=30):
    """Rows of grade, query and features. The grade follows feature 1, against feature 2; feature 3 is noise."""
    pick, rows = random.Random(seed), []
    for query in range(count):
        for _ in range(8):
            values = [round(pick.random(), 3) for _ in range(3)]
            rows.append((max(0, round(4 * (values[0] - values[1]))), query, values))
    return rows


def svmlight(rows, qid=True):
    lines = (
        f"{grade} {f'qid:q-{query} ' * qid}1:{a} 2:{b} 3:{c} # docid = D{n}\n"
        for n, (grade, query, (a, b, c)) in enumerate(rows)
    )
    return "".join(lines)


def score(command):
    return float(run(f"shardtune score {command}").stdout.split()[2])


def test_every_form_of_the_same_queries_gives_the_same_weights():
    rows = queries(1)
    write("letor", "# a header\n" + svmlight(rows).replace("\n", "\r\n"))
    write("light.gz", gzip.compress(svmlight(rows, qid=False).encode()))
    write("light.query.gz", gzip.compress(b"8\n" * 30))
    records = (
        {"id": f"q {q}", "gold": grade, "features": dict(zip("123", values, strict=True))} for grade, q, values in rows
    )
    write("json", "".join(json.dumps(record) + "\n" for record in records))
    found = [
        tune_inline(nbest=name, score="ndcg", epochs=2, work_dir=f"{name}.work").weights
        for name in ("letor", "light.gz", "json")
    ]
    assert found[0] == found[1] == found[2]
    assert found[0]["1"] > 3 * abs(found[0]["3"]) < -found[0]["2"]


@pytest.mark.slow
def test_dev_and_test_are_what_score_gives_for_every_output():
    rows = queries(2)
    write("train", svmlight(queries(1))), write("dev", svmlight(rows))
    assert "NDCG@10" in run("parallelize --nbest train --dev-nbest dev -s 2 -e 2").stderr
    best = max(row["dev"] for row in history())
    assert 0.9 < best <= 1 and history()[-1]["train"] == pytest.approx(best, abs=0.1)
    write("scores", run("shardtune rerank -w work/weights.final.gz dev").stdout)
    write("run", run("shardtune rerank -w work/weights.final.gz dev --format trec").stdout)
    write("qrels", "".join(f"q-{query} 0 D{n} {2**grade - 1}\n" for n, (grade, query, _) in enumerate(rows)))
    assert score("scores -r dev -m ndcg") == score("run -r qrels -m ndcg") == pytest.approx(best, abs=1e-6)
    assert final()


@pytest.mark.slow
def test_the_outputs_of_interleaved_lists():
    candidates = [("b", "x", 1), ("a", "y", 5), ("b", "z", 3), ("b", "é", 2)]
    write(
        "lists",
        "".join(json.dumps({"id": id, "text": text, "features": {"f": f}}) + "\n" for id, text, f in candidates),
    )
    rerank = f"shardtune rerank -w {write('weights', 'f 2')} lists"
    assert run(rerank).stdout == "b\tz\na\ty\n"
    assert run(f"{rerank} --top 2 --ids false").stdout == "z\né\ny\n\n"
    assert run(f"{rerank} --format scores").stdout == "2.0\n10.0\n6.0\n4.0\n"
    assert run(f"{rerank} --format trec --top 1").stdout == "b Q0 1 1 6.0 shardtune\na Q0 0 1 10.0 shardtune\n"
    records = [json.loads(line) for line in run(f"{rerank} --format jsonl").stdout.splitlines()]
    assert records[1] == {"id": "b", "rank": 2, "score": 4.0, "index": 2, "text": "é"}
    assert len(records) == 4
    refused(f"{rerank} --format scores --top 1", "--top cannot apply")


def test_candidates_with_one_text_and_other_gold_scores_are_all_kept():
    records = [
        {"id": 0, "text": "same", "gold": gold, "features": {name: 1}} for name, gold in (("bad", 0), ("good", 1))
    ]
    write("lists", "".join(json.dumps(record) + "\n" for record in records))
    for name in ("supplied", "mrr"):
        weights = tune_inline(nbest="lists", score=name, features="none", epochs=1, work_dir=name).weights
        assert weights["good"] > 0 > weights["bad"]


@pytest.mark.parametrize(
    ("lines", "sizes", "message"),
    [
        ("1 1:1\n0 1:2\n", None, "lists, line 1: names no query"),
        ("1 qid:a 1:1\n0 1:2\n", None, "lists, line 2: has no qid"),
        ("1 1:1\n0 1:2\n", "1\n", "lists, line 2: lies beyond the last query"),
        ("1 1:1\n0 1:2\n", "3\n", "fewer lines than lists.query counts"),
        ("1 1:1\n0 1:2\n", "two\n", "lists.query, line 1: expected the number"),
        ("1 qid:a 1:1\n0 qid:a 1:x\n", None, "lists, line 2: "),
        ("1 qid:a 1:1\n0 qid:a 1:nan\n", None, "lists, line 2: "),
        ("1 qid:a 1:1\nbad qid:a 1:2\n", None, "lists, line 2: "),
        ("1000 qid:a 1:1\n0 qid:a 1:2\n", None, "limit of 100"),
        ("0 qid:a 1:1\n-4 qid:a 1:2\n", None, "lists: the grades that differ go from -4 to 0"),
    ],
)
def test_bad_query_data_is_refused(lines, sizes, message):
    if sizes:
        write("lists.query", sizes)
    with pytest.raises(pipeline.InputError, match=message):
        tune_inline(nbest=write("lists", lines))


def test_real_query_data_as_it_comes(data):
    train, test = (data / f"ranking/rank.{part}.gz" for part in ("train", "test"))
    result = tune_inline(nbest=str(train), test_nbest=str(test), epochs=2)
    assert result.test > 0.7
    assert len(mixing.load(result.path)) > 100


def test_a_number_of_any_size_is_an_id_but_one_id_has_one_form():
    rerank = f"shardtune rerank -w {write('weights', 'f 2')} -"
    assert (
        run(rerank, given="4000000000 ||| a ||| f=1 ||| 0\n7 ||| b ||| f=1 ||| 0\n").stdout == "4000000000\ta\n7\tb\n"
    )
    refused(rerank, "line 2: the candidate has no text", given='{"id": 0, "text": "a"}\n{"id": 0, "features": {}}\n')
    refused(rerank, 'both 0 and "0"', given='{"id": 0, "text": "a"}\n{"id": "0", "text": "b"}\n')


def ranked(lines, form="trec"):
    weights = write("weights", "1 1\n")
    return b"".join(
        rerank(write("lists", lines), weights, Conf(), source=None, form=form, top=None, device="cpu")
    ).decode()


@pytest.mark.parametrize(
    ("line", "query", "document", "value"),
    [
        ("1 qid:c#-tutorial 1:5 # D1", "c#-tutorial", "D1", 5),
        ("1 qid:7#2 1:5#D1", "7#2", "D1", 5),
        ("1 qid:7#D1", "7", "D1", 0),
        ("1 qid:c# # D1", "c#", "D1", 0),
        ("4\tqid:1\t1:5 # 7555\trambo", "1", "7555", 5),
        ("0 qid:1 1:5 #docid = GX0-1 inc = 1 prob = 0.2", "1", "GX0-1", 5),
        ("0 qid:1 1:5 # rambo DocNo:D1", "1", "D1", 5),
    ],
)
def test_a_line_names_its_query_and_its_document(line, query, document, value):
    assert ranked(f"# a header\n{line}\n0 qid:z 1:1 # D\n").startswith(f"{query} Q0 {document} 1 {value}.0 shardtune\n")


def test_xgboosts_file_of_groups_names_the_queries():
    write("lists.group", "1\n1\n")
    assert [line[0] for line in ranked("1 1:1\n0 1:2\n").splitlines()] == ["0", "1"]


def scored(run_lines, qrels, name="map"):
    return score_rankings(write("run", run_lines), [write("qrels", qrels)], [name], None, Conf())


def test_runs_and_qrels_are_read_as_trec_eval_reads_them():
    lines = "# bm25, default settings\nq1 Q0 d3 1 inf mine with feedback\n\nq1 Q0 d2 2 1.5 mine\nq2 Q0 d1 1 0.5 mine\n"
    qrels = "# judged in spring\nq1 0 d2 1\nq1 0 d3 -2\n# judging round 2\nq2 0 d1 1\n"
    assert scored(lines, qrels) == "MAP = 0.750000 (2 queries)"
    wanted = (1 + 500 / math.log2(3)) / (500 + 1 / math.log2(3))
    assert scored(lines, "q1 0 d2 500\nq1 0 d3 1\n", "ndcg") == f"NDCG@10 = {wanted:.6f} (1 queries)"


@pytest.mark.parametrize(
    ("lines", "qrels", "message"),
    [
        ("q Q0 d 1 1 t\n", "q 0 d 0.5\n", "qrels, line 1: the grade 0.5 is no whole number"),
        ("q Q0 d 1 1 t\n", "q 0 d 1\nq 0 e 1 more\n", "qrels, line 2: expected"),
        ("#\nq Q0 d 1 nan t\n", "q 0 d 1\n", "run, line 2: expected"),
        ("q Q0 d 1 1 t\nq Q0 d 2 0 t\n", "q 0 d 1\n", "run, line 2: the document 'd' comes a second time"),
    ],
)
def test_broken_runs_and_qrels_are_refused(lines, qrels, message):
    with pytest.raises(pipeline.InputError, match=message):
        scored(lines, qrels)


def test_leading_zeros_do_not_change_an_index():
    assert ranked("1 qid:a 01:5 00:1\n0 qid:a 1:2\n", "scores") == "5.0\n2.0\n"


def test_a_tables_whole_number_names_a_document():
    assert ranked('{"id": "q", "doc": 101.0, "features": {"1": 3}}\n') == "q Q0 101 1 3.0 shardtune\n"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            '{"id": 0, "doc": 1, "features": {"1": 3}}\n{"id": 0, "doc": null, "features": {"1": 2}}\n',
            "names no document",
        ),
        ('{"id": 0, "doc": 1.5, "features": {"1": 3}}\n', "line 1: the doc is 1.5"),
        ("1 qid:a 1:1 # rambo 7555\n0 qid:a 1:2 # rambo 1370\n", "'rambo' twice"),
        ("1 qid:#tag 1:1 # D1\n", "would begin a comment"),
    ],
)
def test_a_run_names_no_document_by_a_guess(lines, message):
    with pytest.raises(pipeline.InputError, match=message):
        ranked(lines)


def test_selection_does_not_depend_on_a_features_units():
    rows = [(round(3 * a), query, (1000 * a, b, c)) for _, query, (a, b, c) in queries(3)]
    result = tune_inline(nbest=write("lists", svmlight(rows)), shards=2, epochs=2, lplp_args="l2 select_k 1")
    assert [*result.weights] == ["1"]
