import gzip
import random
from pathlib import Path

import pytest
from harness import write
from oracles import random_arpa, read_arpa, sentence_logp

from mixing._native import NameTable
from pipeline import InputError
from pipeline.lm.files import open_model, read_tables
from pipeline.rows import Texts
from shards import flatfile

ARPA = "\\data\\\nngram 1=4\nngram 2=1\n\n\\1-grams:\n-4\t<unk>\n-99\t<s>\t-0.5\n-1\t</s>\n-2\ta\t-0.25\n\n\\2-grams:\n-0.5\t<s> a\n\n\\end\\\n"


def scores(path, sentences):
    texts = Texts.of(map(str.encode, sentences), NameTable())
    return open_model(str(path)).score(texts.vocabulary, *texts[:2]).tolist()


@pytest.mark.parametrize("order", range(1, 7))
def test_pruned_models_score_as_the_plain_recursion_also_once_saved(order):
    pick = random.Random(order)
    text = random_arpa(pick, list("abc"), order)
    sentences = [pick.choices("aabbccz", k=pick.randrange(12)) for _ in range(200)]
    flatfile.save("flat", *read_tables(write("lm", text)))
    wanted = [sentence_logp(read_arpa(text), words) for words in sentences]
    assert scores("lm", map(" ".join, sentences)) == scores("flat", map(" ".join, sentences)) == wanted


@pytest.mark.parametrize(
    "text",
    [
        ARPA.replace("\n", "\r\n"),
        ARPA.replace("\t", "  "),
        ARPA.replace("\n\n", "\n"),
        "made by x\n" + ARPA,
        ARPA.replace("-99", "-inf"),
        gzip.compress(ARPA.encode()),
    ],
)
def test_ordinary_forms_are_read(text):
    assert scores(write("lm", text), ["a z"]) == [-0.5 - 0.25 - 4 - 1]


@pytest.mark.parametrize("word", [b"\v", b"a\f", b"\fa", b"caf\xe9"])
def test_words_are_bytes_as_in_kenlm(word, caplog):
    text = ARPA.replace("1=4", "1=5").replace("2=1", "2=2").encode()
    text = text.replace(b"-1\t</s>", b"-3\t%s\t-1\n-1\t</s>" % word).replace(b"<s> a", b"<s> a\n-7\t<s> " + word)
    assert scores(write("lm", text), ["a z"]) == [-0.5 - 0.25 - 4 - 1]
    assert ("lm, line 8: a word that is not utf-8" in caplog.text) == (word == b"caf\xe9")


def test_of_a_repeated_ngram_the_last_counts_with_a_warning(caplog):
    assert scores(write("lm", ARPA.replace("2=1", "2=2").replace("<s> a", "<s> a\n-3\t<s> a")), ["a"]) == [-4.25]
    assert "lm, line 13: repeats an n-gram" in caplog.text


def test_without_unk_unknown_words_cost_100(caplog):
    assert scores(write("lm", ARPA.replace("-4\t<unk>\n", "").replace("1=4", "1=3")), ["z"]) == [-101.5]
    assert "no <unk>" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-2\ta", "2\ta", "line 9: a positive"),
        ("1=4", "1=5", "line 11: the header announces 5"),
        ("2=1", "2=4000000000", "line 14: the header announces"),
        ("<s> a", "<s> b", "line 12: the word 'b'"),
        ("-0.25", "nan", "line 9"),
        ("\\end\\\n", "", "truncated"),
        ("\\data\\", "", "no ARPA"),
        ("\\data\\", "iARPA\n\n\\data\\", "line 1: .*compile-lm"),
        ("\\data\\", "qARPA 2 256 256\n\\data\\", "line 1: .*compile-lm"),
        ("\\end\\\n", "\\end\\\n" + ARPA, "line 15: a second language model"),
    ],
)
def test_broken_models_are_refused(old, new, message):
    with pytest.raises(InputError, match=f"lm.*{message}"):
        open_model(write("lm", ARPA.replace(old, new)))


def test_a_probing_file_scores_as_its_arpa_and_other_binaries_say_what_to_do(data):
    folder = data / "reference/lm"
    sentences = (folder / "small.txt").read_text().splitlines()
    sentences += [" ".join(reversed(line.split())) + " unheard" for line in sentences]
    assert scores(folder / "small.probing.klm", sentences) == pytest.approx(
        scores(folder / "small.arpa", sentences), abs=1e-5
    )
    with pytest.raises(InputError, match=r"trie.*'build_binary probing ARPA_FILE NEW_FILE'"):
        open_model(str(folder / "small.trie.klm"))
    with pytest.raises(InputError, match="truncated"):
        open_model(write("cut.klm", (folder / "small.probing.klm").read_bytes()[:70_000]))
    whole = (folder / "small.probing.klm").read_bytes()
    with pytest.raises(InputError, match="damaged"):
        open_model(write("zeroed.klm", whole[:69_632] + bytes(4096) + whole[73_728:]))


def test_flat_files_that_are_cut_or_from_the_future_are_refused():
    flatfile.save("flat", *read_tables(write("lm", ARPA)))
    whole = Path("flat").read_bytes()
    for content, message in (
        (whole[:-1], "truncated"),
        (whole.replace(b'"version": 2', b'"version": 3'), "later shardtune"),
    ):
        with pytest.raises(InputError, match=message):
            open_model(write("flat", content))
