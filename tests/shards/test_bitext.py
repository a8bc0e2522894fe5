import random

import pytest
from harness import write

from shards import InputError
from shards.bitext import EVERY_LINE, Sentence, add_bitext, bitext_or_references, parallel_blocks
from shards.corpus import Corpus
from shards.lines import blocks
from shards.sides import sentence_lines, source_lines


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
        ("a ||| b\nc ||| d |||<b> e\n", "line 2: the bars in '.{3}<b>' lack a space"),
        ("a ||| b\nc||| d ||| e\n", "line 2: the bars in"),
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


def test_bars_are_words_where_the_sides_come_in_files_of_their_own():
    files = write("de", "a\n"), [write("en", "b |||<b>\n")]
    assert sentences(parallel_blocks(*files, "utf-8")) == [(0, "a", ["b |||<b>"])]
    with Corpus("references") as corpus:
        add_bitext(corpus, bitext_or_references(write("en", "a\nb |||<b>\n"), "utf-8"), "en", 200, False)
        assert [Sentence.of(line).references for line in corpus] == [[b"a"], [b"b |||<b>"]]


def test_a_stray_tab_is_refused_with_its_line():
    with pytest.raises(InputError, match="line 2: has more than the usual 2 columns"):
        sentences("a\tb\nc\td\te\nf\tg\t\n")
    assert len(sentences("a\tb\tc\nd\te\nf\tg\th\n")) == 3


def test_held_out_text_keeps_every_line(caplog):
    wanted = [(0, "", [""]), (1, "a", [""]), (2, "", [""]), (3, "", ["b"]), (4, "c", ["d"])]
    assert sentences("\na |||\n\n||| b\nc ||| ||| d\n\n", EVERY_LINE) == wanted
    files = write("de", "a\n"), [write("en", "\n"), write("en2", "b\n")]
    assert sentences(parallel_blocks(*files, "utf-8"), EVERY_LINE) == [(0, "a", ["", "b"])]
    assert not caplog.text


def test_a_corpus_gives_back_more_lines_than_it_reads_at_once():
    assert sentences("".join(f"s{n} ||| r\n" for n in range(5000))) == [(n, f"s{n}", ["r"]) for n in range(5000)]


def test_a_bitext_gives_its_sources_where_sources_are_meant_and_is_refused_elsewhere():
    write("bitext", "\na b ||| c ||| d\n||| e\n")
    assert list(source_lines("bitext")) == [b"", b"a b", b""]
    with pytest.raises(InputError, match=r"bitext, line 2: .*like a bitext"):
        list(sentence_lines("bitext"))
    assert list(sentence_lines(write("plain", "a\nb ||| c\n"))) == [b"a", b"b ||| c"]
    for mixed in ("a\nb ||| c\n", "a ||| b\nc\n"):
        with pytest.raises(InputError, match="mixed, line 2"):
            list(source_lines(write("mixed", mixed)))


def test_columns_are_refused_where_one_side_is_meant():
    assert list(source_lines(write("some", "a\tb\nc\n"))) == [b"a\tb", b"c"]
    assert list(source_lines(write("spaces", "a\tb\nc\td\n"))) == [b"a\tb", b"c\td"]
    with pytest.raises(InputError, match="all: its lines have columns with tabs"):
        list(source_lines(write("all", "a a\tb\n\nc\td\n")))
