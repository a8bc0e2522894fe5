"""python-crfsuite on CoNLL-2000's columns, with the usual 19 templates, as the peer of `bench_tagging.py`.

`crfsuite_chunker.py train MODEL < TEXT` trains by L-BFGS with c2=1, and `tag MODEL < TEXT` replaces the labels.
"""

import itertools
import sys
from collections.abc import Iterator

import pycrfsuite

# A column, the offset of a run's first token, and the length of the run.
RUNS = [
    *((0, first, 1) for first in range(-2, 3)),
    *((0, first, 2) for first in (-1, 0)),
    *((1, first, length) for length in (1, 2, 3) for first in range(-2, 4 - length)),
]


def sentences() -> Iterator[list[list[str]]]:
    return (list(rows) for has_words, rows in itertools.groupby(map(str.split, sys.stdin), bool) if has_words)


def attributes(rows: list[list[str]]) -> list[tuple[str, ...]]:
    """Each run is joined once, and serves all offsets."""
    padded = [["_B-2", "_B-1", *(row[column] for row in rows), "_B+1", "_B+2"] for column in (0, 1)]
    runs = {
        (column, length): list(map("/".join, zip(*(padded[column][i:] for i in range(length)), strict=False)))
        for column, length in {(column, length) for column, _, length in RUNS}
    }
    by_template = (
        [f"U{number:02}:".__add__, runs[column, length][first + 2 :][: len(rows)]]
        for number, (column, first, length) in enumerate(RUNS)
    )
    return list(zip(*itertools.starmap(map, by_template), strict=True))


def train(model: str) -> None:
    trainer = pycrfsuite.Trainer("lbfgs", {"c2": 1.0}, verbose=False)
    for rows in sentences():
        trainer.append(attributes(rows), [row[-1] for row in rows])
    trainer.train(model)


def tag(model: str) -> None:
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    for rows in sentences():
        labels = tagger.tag(attributes(rows))
        print("".join(f"{row[0]} {row[1]} {label}\n" for row, label in zip(rows, labels, strict=True)))


if __name__ == "__main__":
    {"train": train, "tag": tag}[sys.argv[1]](sys.argv[2])
