import random

import pytest
from sacremoses import MosesTokenizer

from pipeline import InputError
from pipeline.translation.text.codes import parse_languages
from pipeline.translation.text.conventions import Conventions, Line
from pipeline.translation.text.tokens import GLUE
from pipeline.translation.text.translations import raw_translations

ENGLISH = ["The dog sees Anna.", "Anna sees the dog.", "A cat is in the US, and a dog is with us."]
GERMAN = ["Der Hund sieht Anna.", "Anna sieht den Hund.", "Eine Katze ist da, und der Hund ist bei uns."]
JAPANESE = ["犬が猫を見る。", "猫は京都の寺にいる。", "テレビで犬と猫を見た。"]
CHINESE = ["狗看见猫。", "猫在北京，狗在上海。", "我看见狗和猫。"]
THAI = ["สุนัขเห็นแมว แมวเห็นสุนัข", "แมวอยู่ที่บ้าน", "สุนัขอยู่ที่บ้าน"]
RUSSIAN = ["Собака видит Анну.", "Анна видит собаку.", "Кошка там, а собака у нас."]


def learned(sources, targets, codes=("xx", "en")):
    """As a model stores and loads them."""
    return Conventions.from_bytes(Conventions.learn(codes, list(zip(sources, targets, strict=True))).to_bytes())


def copied(conventions, line):
    """What comes out if the decoder passes every token through."""
    source = conventions.split_source(line)
    return raw_translations(conventions, source, [source.tokens.encode()])[0].decode()


def joined(conventions, tokens, style="sentence"):
    """As if the decoder had copied every token."""
    return conventions.join(Line(tokens, style, []), tokens.split())


@pytest.fixture(scope="module")
def english():
    return learned(ENGLISH, ENGLISH, ("en", "en"))


@pytest.mark.parametrize(
    ("line", "tokens"),
    [
        ('The dog said "no" (and/or "yes").', 'the dog said "￭ no ￭" ( and ￭/￭ or "￭ yes ￭" ) .'),
        ("Anna's e-mail: a.b@c.org.", "Anna ￭'s e-mail : ⟦address⟧ ."),
        ("See https://a.org/b_(c)?d=1&e, Dr. Who!", "See ⟦address⟧ , Dr. Who !"),
        ("A 1,250.50 at 12:30 on 2020-01-05, 3-4 m²", "a ⟦number⟧ at ⟦number⟧ on ⟦number⟧ , ⟦number⟧ m²"),
        ("US and THE Dog", "US and THE Dog"),
        ("THE DOG SEES ANNA", "the dog sees Anna"),
        ("a ||| b\t<seg>", "a | ￭| ￭| b ⟦tag⟧"),
        ("\ufeffcafe\u0301 １２\u00a0\u200b ab\u00adc", "café ⟦small⟧ abc"),
        ("हिन्दी में। 한국어.", "हिन्दी में । 한국어 ."),
    ],
)
def test_splitting(english, line, tokens):
    assert english.split_source(line).tokens == tokens


@pytest.mark.parametrize("code", ["en", "fr", "de", "xx"])
def test_words_are_cut_where_moses_cuts_them(code):
    generator, moses = random.Random(1), MosesTokenizer(code)
    conventions = learned(["1"], ["1"], (code, code))
    for _ in range(300):
        word = "".join(generator.choices(["ab", "Çé", "'", "(", ")", ",", ".", "?", "%", '"+'], k=4))
        assert conventions.split_source(word, []).tokens.replace(GLUE, "").split() == moses.tokenize(word, escape=False)


def test_joining_undoes_splitting(english):
    generator = random.Random(2)
    parts = ["Anna", "xy", "7", "é", " ", " ", " ", *".,!?:;%()[]{}\"'-/\\|<>&#@$€*+=_~–’“”"]
    for _ in range(1000):
        line = " ".join(("Anna " + "".join(generator.choices(parts, k=8))).split())
        assert english.join(english.split_target(line, line)) == line
        assert copied(english, line).replace(" ", "") == line.replace(" ", "")


@pytest.mark.parametrize(
    ("tokens", "style", "line"),
    [
        ('"￭ the dog ￭" , ( Anna ) .', "sentence", '"The dog", (Anna).'),
        ("the dog", "small", "the dog"),
        ("the dog", "capitals", "THE DOG"),
        ("iPhone users", "sentence", "iPhone users"),
        ("3 dogs", "sentence", "3 dogs"),
        ("the 山田 ( 山 , 田 ) dog 。", "sentence", "The ShanTian (Shan, Tian) dog."),
        ("Иванов has 5 μm", "sentence", "Ivanov has 5 μm"),
        ("", "sentence", ""),
    ],
)
def test_joining(english, tokens, style, line):
    assert joined(english, tokens, style) == line


def test_a_bracket_or_quote_without_a_partner_goes_unless_the_source_has_one(english):
    candidates = [text.encode() for text in ('1 ) "￭ 2 ( 3 ( 4 ) ￭" [', '1 ￭" 2 "￭ 3 ￭"')]
    assert raw_translations(english, english.split_source("(x)"), candidates) == [b'1 "2 3 (4)"', b'1 2 "3"']
    assert raw_translations(english, english.split_source("x)"), candidates)[0] == b'1) "2 (3 (4)" ['


def test_capitals_follow_the_corpus():
    assert copied(learned(GERMAN, ENGLISH), "der Hund") == "Der Hund"
    assert copied(learned(GERMAN, [line.lower() for line in ENGLISH]), "Der Hund") == "der Hund"
    with_fragments = learned([*GERMAN, "und so"], [*ENGLISH, "and so"])
    assert [copied(with_fragments, line) for line in ("der Hund", "Der Hund")] == ["der Hund", "Der Hund"]


def test_japanese_is_cut_by_the_dictionary_under_any_code_and_its_names_are_romanised():
    conventions = learned(JAPANESE, ENGLISH, ("xx", "en"))
    assert (
        conventions.split_source("犬が１８６９年に京都（ABC）へ行った。").tokens
        == "犬 が 1869 年 に 京都 ( ABC ) へ 行っ た 。"
    )
    assert joined(conventions, "俊太郎 saw 廃油 and 「 チョッキ 」") == 'Shuntaro saw haiyu and "chokki"'


@pytest.mark.parametrize(
    ("code", "lines", "tokeniser"), [("ja", JAPANESE, "ja-mecab"), ("zh", CHINESE, "zh"), ("th", THAI, "char")]
)
def test_a_target_without_spaces_is_split_and_joined(code, lines, tokeniser):
    conventions = learned(ENGLISH * 20, lines * 20, ("en", code))
    assert conventions.scoring_tokeniser == tokeniser
    for line in (*lines, lines[1] + "2024" + lines[0]):
        split = conventions.split_target(line, "")
        assert conventions.join(split) == line
    assert len(split.tokens.split()) > 4


def test_a_target_without_latin_letters_keeps_unknown_words_as_they_are():
    assert copied(learned(ENGLISH, RUSSIAN), "Zorn blargs 12 A4 at www.a.org") == "Zorn blargs 12 A4 at www.a.org"


@pytest.mark.parametrize(
    ("value", "codes"),
    [("en-nso", ("en", "nso")), ("JPN-eng", ("ja", "en")), ("pt-BR-zh_Hant", ("pt", "zh")), ("DE-EN", ("de", "en"))],
)
def test_codes(value, codes):
    assert parse_languages(value) == codes


@pytest.mark.parametrize("value", ["en", "en-", "a-b-c", "en,de"])
def test_other_values_are_refused(value):
    with pytest.raises(InputError, match="as in de-en"):
        parse_languages(value)
