"""What is no language comes through untouched."""

import random
import re
from pathlib import Path

import pytest
from bench_messages import is_kept, read
from decoding import decode
from harness import refused, run, write
from models import prepare_file, prepare_raw

from pipeline import InputError, Translator
from pipeline.kinds import Conf
from pipeline.translation.decoder.ini import read_ini
from pipeline.translation.model.prepare import Recipe
from pipeline.translation.model.template import START_WEIGHTS
from pipeline.translation.opening import open_decoder
from pipeline.translation.text.spans import DOUBTFUL, SpanFinder, learn_doubtful
from pipeline.translation.translate import Engine

WORDS = {"name": "Name", "count": "Anzahl", "default": "Standard", "file": "Datei", "objects": "Objekte"}
WORDS |= {"Hello": "Hallo", "Click": "Klicken", "Save": "Speichern", "messages": "Meldungen", "new": "neue"}
MESSAGES = [
    *WORDS.items(),
    ("File %s not found", "Datei %s nicht gefunden"),
    ("File not found", "Datei nicht gefunden"),
    ("Failed to open %s", "%s konnte nicht geöffnet werden"),
    ("Failed to open the file", "Die Datei konnte nicht geöffnet werden"),
    ("you have", "Sie haben"),
    ("50% done", "50% fertig"),
] * 5


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    return prepare_raw(MESSAGES, "en-de", tmp_path_factory.mktemp("messages") / "model")


@pytest.mark.parametrize(
    ("line", "spans"),
    [
        ("a %s, %-5.2f, %lu, %1$s, %(n)d and %% b", "%s %-5.2f %lu %1$s %(n)d %%"),
        ("a {} {0} {name:>8} ${HOME} $PATH {{x}} b", "{} {0} {name:>8} ${HOME} $PATH {{x}}"),
        ("in %ds, %sB or %sfile", "%ds %sB %s"),
        ("<b>a</b> <br/> &amp; <file>", "<b> </b> <br/> &amp; <file>"),
        (r"a\nb\tc \u00e9", r"\n \t \u00e9"),
        (r"see /etc/x.conf, ~/a/b, C:\Temp\x.txt or src/a.py.", r"/etc/x.conf ~/a/b C:\Temp\x.txt src/a.py"),
        ("use -v, --dry-run or --out=<dir>.", "-v --dry-run --out=<dir>"),
        ("at https://a.org/b?c=1, or a.b@c.org.", "https://a.org/b?c=1 a.b@c.org"),
        ("3 of 1,250.50 on 2020-01-05 at %s:%d", "3 1,250.50 2020-01-05 %s:%d"),
        ("and/or, a well-known 'x'-style A4 - so it is, e.g. < that", ""),
    ],
)
def test_the_forms_of_spans(line, spans):
    assert [line[start:end] for start, end, *_ in SpanFinder(DOUBTFUL, True).find(line)] == spans.split()


def test_a_doubtful_form_is_no_span_if_the_references_translate_it():
    assert "slashes" in learn_doubtful([("see refs/heads/main", "siehe refs/heads/main")] * 3)
    assert "slashes" not in learn_doubtful([("he/she/it", "er/sie/es")] * 3)


@pytest.mark.parametrize(
    ("line", "translation"),
    [
        ("File %s not found", "Datei %s nicht gefunden"),
        ("Failed to open %s.final", "%s.final konnte nicht geöffnet werden"),
        (r"\nFile not found\n", r"\nDatei nicht gefunden\n"),
        ("Hello {name}, you have {count} new messages", "Hallo {name}, Sie haben {count} neue Meldungen"),
        ("Click <b>Save</b>", "Klicken <b>Speichern</b>"),
        ("File /etc/default/file not found", "Datei /etc/default/file nicht gefunden"),
        ("--objects", "--objects"),
        ("FILE %s NOT FOUND", "DATEI %s NICHT GEFUNDEN"),
        ("you have 3 new messages", "Sie haben 3 neue Meldungen"),
    ],
)
def test_messages(messages, line, translation):
    assert Translator(messages).translate([line]) == [translation]


def test_no_weights_lose_a_span_or_change_the_order_or_the_nesting():
    """The references drop, double and swap spans, so the corpus offers every wrong rule."""
    generator, words = random.Random(1), ["aa", "bb", "cc", "dd"]

    def sentence(depth=0):
        parts = generator.choices([*words, *words, "%s", "%d", "{}", "{x}", "--all", "7", r"\n", None], k=4)
        return " ".join(part or (f"<i>{sentence(1)}</i>" if not depth else "aa") for part in parts)

    def mangled(line):
        parts = [
            part * (1 + (part in words)) for part in line.split() for _ in range(generator.choice((0, 1, 1, 1, 2)))
        ]
        return " ".join(parts[::-1] if generator.random() < 0.5 else parts) or "aaaa"

    def kept(line):
        return re.findall(r"%[sd]|\{\}|</?i>|\\n", line), sorted(re.findall(r"\{x\}|--all|7", line))

    model = prepare_raw([(line, mangled(line)) for line in (sentence() for _ in range(400))], "xx-yy")
    lines, candidates = [f"{sentence()} {sentence()}" for _ in range(25)], set()
    for _ in range(4):
        weights = write("weights", "".join(f"{name} {generator.uniform(-5, 5)}\n" for name in START_WEIGHTS))
        lists = Engine(model, weights, Conf(), k=20).translate(map(str.encode, lines), "lines", 1)
        for line, listed in zip(lines, lists, strict=True):
            for candidate in listed.decode().splitlines():
                candidates.add(text := candidate.split(" ||| ")[1])
                assert kept(text) == kept(line)
    assert len(candidates) > 1000


def test_a_number_without_a_mask_may_become_a_word_but_is_not_dropped():
    write("bitext", "3 hunde ||| dogs\n2 katzen ||| two cats\n" * 10)
    ini = prepare_file("bitext", Path("model"), Recipe(alignment=write("links", "1-0\n0-0 1-1\n" * 10)), 200)
    decoder = open_decoder(read_ini(str(ini)))
    decoder.add_mask("⟦string⟧", 0, "PLAIN")
    assert all("3" in text for text, *_ in decode(decoder, "3 hunde", START_WEIGHTS, 10))
    assert decode(decoder, "2 katzen", START_WEIGHTS)[0][0] == "two cats"


def test_protect_when_translating(messages):
    line = "Hello @name, [[new file]] not found"
    wanted = "Hallo @name, [[new file]] nicht gefunden"
    assert Translator(messages).translate([line]) != [wanted]
    command = ["shardtune", "translate", "-c", messages, "--protect", r"@\w+", "--protect", r"\[\[.*?\]\]|"]
    assert run(command, given=line).stdout == wanted + "\n"
    with pytest.raises(InputError, match="is no regular expression"):
        Translator(messages, protect="(")


def test_a_model_keeps_the_patterns_that_it_was_built_with():
    assert Translator(prepare_raw(MESSAGES, "en-de", protect=[r"@\w+"])).translate(["Hello @name"]) == ["Hallo @name"]
    refused("parallelize -i model.0 --protect x", "--protect is for")


@pytest.mark.slow
def test_real_messages_keep_their_spans_by_a_check_of_its_own(data):
    assert not any(is_kept("a %s -v <b>", bad) for bad in ("a%s -v <b>", "a %S -v <b>", "a %s <b>", "<b> a %s -v"))
    pairs = list(zip(read("strings/train.en.gz"), read("strings/train.de.gz"), strict=True))
    sources = read("strings/dev.en.gz") + read("strings/adapt.dev.en.gz")
    translations = Translator(prepare_raw(pairs[:3000], "en-de")).translate(sources)
    assert [pair for pair in zip(sources, translations, strict=True) if not is_kept(*pair)] == []
