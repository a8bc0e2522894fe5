"""How a language is written is learned from the references, and no word vanishes."""

import re

import pytest
from models import prepare_raw

from pipeline import Translator
from pipeline.translation.text.conventions import Conventions, Line
from pipeline.translation.text.japanese import Dictionary
from pipeline.translation.text.masks import given_token
from pipeline.translation.text.translations import raw_translations
from shards.lines import lines

CORPORA = {
    "fr": {
        "Italy is warm.": "L'Italie est chaude.",
        "The water is warm.": "L'eau est chaude.",
        "We like Italy.": "Nous aimons l'Italie.",
        "We like the water!": "Nous aimons l'eau\u00a0!",
        'He says: "yes"': "Il dit : «\u202foui\u202f»",
    },
    "nl": {
        "Ice is cold.": "IJs is koud.",
        "In the morning we eat.": "'s Morgens eten wij.",
        "We drink in the morning.": "Wij drinken 's morgens.",
        "We drink water.": "Wij drinken water.",
        "We eat ice.": "Wij eten ijs.",
    },
    "he": {"He lives in America.": 'הוא גר בארה"ב.', "He read the report.": 'הוא קרא את הדו"ח.'},
    "tr": {
        "Good things happen.": "İyi şeyler olur.",
        "Prices rose 5%.": "Fiyatlar %5 arttı.",
        "Rents rose 20%.": "Kiralar %20 arttı.",
        "We saw good things.": "Biz iyi şeyler gördük.",
    },
    "bo": {"It rained and I stayed home.": "ཆར་པ་བབས། ང་ནང་དུ་བསྡད།", "The book": "《དེབ》"},
    "de": {'He says "yes".': "Er sagt „ja“.", "wait ...": "warten ..."},
}


@pytest.mark.parametrize("code", CORPORA)
def test_training_pairs_come_out_as_they_were_written(code):
    pairs = CORPORA[code]
    assert Translator(prepare_raw([*pairs.items()] * 3, f"en-{code}")).translate(pairs) == [*pairs.values()]


def test_german_nouns_form_new_compounds_but_a_term_stays_as_it_is():
    pairs = [("target", "Ziel"), ("file", "Datei"), ("folder", "Ordner"), ("the file", "die Datei")] * 9
    pairs += [("target file", "Zieldatei"), ("target file list", "Zieldatei-Liste")] * 3
    conventions = Conventions.learn(("en", "de"), pairs)
    assert conventions.split_target("Zieldatei-Liste", "").tokens == "Ziel⁀ Datei ￭-￭ Liste"
    for tokens, copied, line in [
        ("Ziel⁀ Datei⁀ Ordner", [], "Zieldateiordner"),
        ("￭-￭ Ziel ￭-￭", [], "Ziel"),
        ("Ziel⁀ Zorn", [], "Ziel-Zorn"),
        ("Ziel⁀ Ordner", [given_token(["Ordner"])], "Ziel-Ordner"),
        ("Ziel⁀ die Datei⁀", [], "Ziel die Datei"),
    ]:
        assert conventions.join(Line(tokens, "small", []), copied) == line
    stray = "die -￭ Datei - ￭-￭ Ziel".encode()
    assert raw_translations(conventions, conventions.split_source("the file"), [stray]) == [b"Die Datei - Ziel"]
    assert Translator(prepare_raw(pairs, "en-de")).translate(["target file list"]) == ["Zieldatei-Liste"]
    assert not Conventions.learn(("de", "en"), [pair[::-1] for pair in pairs]).target.nouns


def test_greek_in_capitals_has_no_accents():
    pairs = [("The water is cold.", "Το νερό είναι κρύο."), ("Here is the water.", "Εδώ είναι το νερό.")] * 3
    assert Translator(prepare_raw(pairs, "en-el")).translate(["THE WATER IS COLD."]) == ["ΤΟ ΝΕΡΟ ΕΙΝΑΙ ΚΡΥΟ."]


def test_an_unknown_word_in_another_script_leaves_a_trace():
    translator = Translator(prepare_raw([("Ein Mann rennt.", "A man runs."), ("Ein Hund.", "A dog.")] * 3, "de-en"))
    assert translator.translate(["Ein Mann rennt. (王小明)", "北京"]) == ["A man runs. (WangXiaoMing)", "BeiJing"]


def test_a_small_vowel_after_u_or_i_is_a_glide():
    assert [Dictionary().romanised(word) for word in ("ウィリアム", "ウェールズ")] == ["Wiriamu", "Weruzu"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "train", "dev"),
    [
        ("strings", "en.gz de.gz", "en.gz de.gz"),
        ("sotho", "en.gz nso.gz", "en.gz nso.gz"),
        ("kyoto", "en.zst ja.zst", "en ja"),
    ],
)
def test_joining_gives_back_the_references_of_real_corpora(data, corpus, train, dev):
    def pairs(part, ends):
        sides = (map(bytes.decode, lines(data / corpus / f"{part}.{end}")) for end in ends.split())
        return list(zip(*sides, strict=True))

    conventions = Conventions.learn(("en", train.split()[1].partition(".")[0]), pairs("train", train)[:4000])
    same = [
        conventions.join(conventions.split_target(reference, source)) == re.sub(" +", " ", reference).strip(" ")
        for source, reference in pairs("dev", dev)
    ]
    assert sum(same) >= 0.99 * len(same)
