"""Generated tagged text, and the tagger of a folder in this process."""

import random

from pipeline.tagging.tag import open_model, tagged

WORDS = {
    "DET": ["the", "a", "every"],
    "ADJ": ["red", "old", "light"],
    "NOUN": ["dog", "bark", "light", "Café", "#", "_", "fish"],
    "VERB": ["bark", "sees", "fish", "light"],
    "PUNCT": [".", ":"],
}


def sentences(count, seed=0):
    """Rows of a word, its part of speech and its chunk in IOB2. Only the context tells what some words are."""
    pick = random.Random(seed)

    def phrase(kind, parts):
        return [(pick.choice(WORDS[part]), part, f"{'I' if i else 'B'}-{kind}") for i, part in enumerate(parts)]

    def noun_phrase():
        return phrase("NP", ["DET", *["ADJ"] * pick.randrange(2), "NOUN"])

    def sentence():
        objects = [row for _ in range(pick.randrange(3)) for row in noun_phrase()]
        return [*noun_phrase(), *phrase("VP", ["VERB"]), *objects, (pick.choice(WORDS["PUNCT"]), "PUNCT", "O")]

    return [sentence() for _ in range(count)]


def as_columns(rows_by_sentence, separator=" "):
    return "".join("".join(separator.join(row) + "\n" for row in rows) + "\n" for rows in rows_by_sentence)


def as_conllu(rows_by_sentence):
    """The chunks are in XPOS."""
    return as_columns(
        [
            [
                ["# text = " + " ".join(row[0] for row in rows)],
                ["1-2", "both", *"_" * 8],
                *([str(i), word, "_", part, chunk, *"_" * 4, "A=b"] for i, (word, part, chunk) in enumerate(rows, 1)),
                [f"{len(rows)}.1", "gone", *"_" * 8],
            ]
            for rows in rows_by_sentence
        ],
        "\t",
    )


def tag(path, folder="work", with_probabilities=False):
    return b"".join(tagged(open_model(folder, None), path, "utf-8", with_probabilities)).decode()
