"""Finding the words of a script that has no spaces between them."""

import base64
import io
from collections.abc import Callable, Sequence

import regex

from pipeline.translation.text.japanese import Dictionary
from pipeline.translation.text.tokens import UNSPACED_LETTERS

MECAB = "mecab"

_RUN = regex.compile(f"[{UNSPACED_LETTERS}]+")
_LEAST_SHARE = 0.1  # of a text's characters; below it, such letters are only quoted
_LETTERS_PER_PIECE, _LEAST_PIECES = 400, 100
_LONGEST_RUN = 200  # SentencePiece learns slowly from long runs, and leaves out very long ones


def learn_segmenter(lines: Sequence[str]) -> str | None:
    """`MECAB` for Japanese, a SentencePiece model in base64 for other such scripts, and None for text with spaces."""
    runs = [run for line in lines if not line.isascii() for run in _RUN.findall(line)]
    letters = sum(map(len, runs))
    if letters <= _LEAST_SHARE * sum(map(len, lines)):
        return None
    if Dictionary().fits(runs[:: len(runs) // 2000 + 1]):
        return MECAB
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(run[:_LONGEST_RUN] for run in runs),
        model_writer=model,
        model_type="bpe",
        vocab_size=len(set("".join(runs))) + max(_LEAST_PIECES, letters // _LETTERS_PER_PIECE),
        hard_vocab_limit=False,
        character_coverage=1.0,
        add_dummy_prefix=False,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
    )
    return base64.b64encode(model.getvalue()).decode()


def open_segmenter(learned: str) -> Callable[[str], str]:
    """A function that puts spaces between the words of a run of letters."""
    if learned == MECAB:
        return Dictionary().cut
    import sentencepiece

    pieces = sentencepiece.SentencePieceProcessor(model_proto=base64.b64decode(learned))
    return lambda run: " ".join(pieces.encode(run, out_type=str))
