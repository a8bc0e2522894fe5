import shutil
from pathlib import Path

import pytest
from decoding import decoder_of
from harness import write

from pipeline.translation.decoder import decoder as decoder_module
from pipeline.translation.decoder.markup import Segment
from shards.errors import InputError

RULES = """[X] ||| a [X,1] b [Y,2] ||| [2] p [1] ||| f=0.1 g=-0 f=2e-300 ||| 0-1 2-1
[Y] ||| [X,1] ||| [1] ||| 1.5 2
[X] ||| a ||| ||| g=1
[X] ||| a [X,1] b [Y,2] ||| q [1] [2] ||| g=0.1 ||| 2-0
"""
WITH_LINKS = "feature_function=LexicalFeatures 1 1 1\n"
COPIES = Path("copies")


def rules_of(*paths, ini=WITH_LINKS, copies=COPIES):
    decoder = decoder_of(ini)
    decoder.grammar_copies = copies
    decoder.load_sentence(Segment(b"a b", list(paths)))
    return decoder.sentence_rules()


def test_a_copy_gives_another_decoder_the_rules_of_the_text(monkeypatch):
    many = "".join(f"[X] ||| a ||| w{n} ||| f={n}\n" for n in range(70_000))  # past numbers of two bytes
    paths = write("few", RULES), write("empty", ""), write("many", many)
    expected = rules_of(*paths, copies=None)
    assert rules_of(*paths) == expected
    monkeypatch.setattr(decoder_module, "blocks", None)
    assert rules_of(*paths) == expected


def test_a_copy_is_not_used_for_a_changed_file_or_another_reading():
    path = write("rules", RULES)
    assert rules_of(path, ini="") != rules_of(path) == rules_of(path, copies=None)
    Path(write("new", RULES.replace("q", "r"))).replace(path)
    assert b"r [1] [2]" in rules_of(path)
    Path(path).unlink()
    with pytest.raises(InputError, match="rules: cannot be read"):
        rules_of(path)


@pytest.mark.parametrize("damage", [lambda _: b"", lambda copy: copy[:-1], lambda copy: copy.replace(b"q", b"r")])
def test_a_damaged_copy_is_made_again(damage):
    path = write("rules", RULES)
    expected = rules_of(path)
    [copy] = COPIES.iterdir()
    whole = copy.read_bytes()
    copy.write_bytes(damage(whole))
    assert (rules_of(path), copy.read_bytes()) == (expected, whole)


def test_no_copy_is_needed_where_none_can_be_written(monkeypatch):
    path = write("rules", RULES)
    expected = rules_of(path, copies=None)
    assert rules_of(path, copies=Path(path, "copies")) == expected
    nearly_full = shutil.disk_usage(".")._replace(free=1 << 30)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    assert (rules_of(path), list(COPIES.iterdir())) == (expected, [])
