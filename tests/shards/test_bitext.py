import random

import pytest
from harness import write

from shards import InputError
from shards.bitext import Sentence, add_bitext, parallel_blocks
from shards.corpus import Corpus
from shards.lines import blocks


def sentences(text, max_length=200):
    with Corpus("bitext") as corpus:
        add_bitext(corpus, blocks(write("bitext", text)) if isinstance(text, str) else text, "bitext", max_length, True)
        return [(s.id, s.source.decode(), [r.decode() for r in s.references]) for s in map(Sentence.of, corpus)]


@pytest.mark.parametrize(
    "text",
    [
        "a b ||| c\nd ||| e ||| f g\n",
        "a b\tc\nd\te\tf g\n",
        "a b|||c\nd|||e|||f g\n",
        " a \t b  |||\tc \nd ||| e ||| ||| f  g\n\n\n",
    ],
)
def test_every_form_gives_the_same_sentences(text, caplog):
    assert sentences(text) == [(0, "a b", ["c"]), (1, "d", ["e", "f g"])]
    assert not caplog.text


@pytest.mark.parametrize("seed", range(5))
def test_odd_words_are_words(seed):
    pick, odd = (
        random.Random(seed),
        ["[foo]", "[X,1]", "<s>", "<p>", "a=b", "#", "&apos;", "a\xa0b", "|", "a|||b", "<seg"],
    )
    rows = [[" ".join(pick.choices(odd, k=pick.randint(1, 5))) for _ in range(pick.randint(2, 4))] for _ in range(40)]
    rows = [["x " + row[0], *row[1:]] for row in rows]
    assert sentences("".join(" ||| ".join(row) + "\n" for row in rows)) == [
        (i, r[0], r[1:]) for i, r in enumerate(rows)
    ]


def test_skipped_lines_are_reported_and_keep_later_ids_in_step(caplog):
    text = 'a ||| b\n\n ||| c\nd |||\ne e e ||| f\n<seg id="5"> </seg> ||| g\n<seg grammar="x  y"> h h </seg> ||| i\n'
    assert sentences(text, 2) == [(0, "a", ["b"]), (6, '<seg grammar="x  y"> h h </seg>', ["i"])]
    assert "1 line(s) blank; the first is line 2" in caplog.text
    assert "3 line(s) with an empty side; the first is line 3" in caplog.text
    assert "max_length=2 words; the first is line 5" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a ||| b\nc d\n", "line 2: no separator"),
        ("a ||| b\nc|||d\n", "line 2: the separator is"),
        ("a|||b\nc ||| d\n", "line 2: the separator is"),
        ("a ||| b\nc\td\n", "line 2: the separator is a tab"),
        ("\n ||| b\n", "no usable line"),
        ("", "no usable line"),
    ],
)
def test_broken_bitexts_are_refused(text, message):
    with pytest.raises(InputError, match=f"bitext.*{message}"):
        sentences(text)


def test_parallel_files():
    files = write("de", "a\n\nb\n\n\n"), [write("en", "c\n\nd\n"), write("en2", "e\n\n\n")]
    assert sentences(parallel_blocks(*files, "utf-8")) == [(0, "a", ["c", "e"]), (2, "b", ["d"])]
    write("en", "c\n")
    with pytest.raises(InputError, match="de, line 3: en has only"):
        sentences(parallel_blocks(*files, "utf-8"))
