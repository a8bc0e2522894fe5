from pathlib import Path

import pytest
from harness import refused, run, write

import mixing
import pipeline
from pipeline.kinds import read_conf


def test_our_weights_are_read_rightly_beside_a_corpus_in_latin_1():
    write("lists", "0 ||| süß ||| w_süß=1 ||| 0\n0 ||| groß ||| w_groß=1 ||| 0\n".encode("latin-1"))
    options = {"nbest": "lists", "reference": write("references", "groß\n".encode("latin-1")), "encoding": "latin-1"}
    first = pipeline.tune(**options, epochs=1, output="weights").weights
    pipeline.tune(**options, epochs=1, weights="weights", work_dir="again")
    assert mixing.load("again/weights.start.gz") == first
    assert run("shardtune rerank -w weights --encoding latin-1 lists").stdout == "groß\n"


def test_weights_in_another_encoding_are_read_only_where_that_is_said_of_them():
    write("weights", "a 1\nsüß 2\n".encode("latin-1"))
    assert mixing.load("weights", encoding="latin-1") == {"a": 1, "süß": 2}
    assert run("lplp l2 select_k 1 weights --encoding latin-1").stdout == "süß\t2\n"
    refused("shardtune rerank -w weights --encoding latin-1 lists", "weights, line 2", "iconv")


def test_a_configuration_is_utf8_apart_from_its_comments():
    Path("conf").write_bytes(b"# f\xfcr mich\nk=5 # gr\xf6\xdfer\n" + "print_weights=süß\n".encode())
    conf = read_conf("conf", {"encoding": "latin-1"})
    assert (conf.k, conf.print_weights) == (5, "süß")
    with pytest.raises(pipeline.InputError, match=r"conf, line 2: .*iconv"):
        read_conf(write("conf", b"k=5\nprint_weights=s\xfc\xdf\n"), {"encoding": "latin-1"})
