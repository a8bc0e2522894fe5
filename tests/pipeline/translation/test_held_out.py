"""A run's held-out score is that of `shardtune translate` and sacrebleu on the whole file."""

import pytest
import sacrebleu
from harness import run, write
from inline import tune_inline

TRAIN = {"Ein Hund rennt.": "A dog runs.", "Ein Mann rennt.": "A man runs.", "Ein Hund schläft.": "A dog sleeps."}


@pytest.mark.parametrize("is_raw", [True, False])
def test_long_silent_and_blank_lines_count(is_raw):
    pairs = [
        *TRAIN.items(),
        ("", ""),
        ("Ein Mann rennt.", ""),
        ("", "A cat."),
        ("Ein Hund rennt. " * 4, "A dog runs. " * 4),
    ]
    if not is_raw:
        pairs = [[side.replace(".", " .") for side in pair] for pair in pairs]
    for name, rows in (("train", pairs[:3]), ("test", pairs)):
        write(name, "".join(" ||| ".join(pair) + "\n" for pair in rows).replace("\n ||| \n", "\n\n"))
    result = tune_inline(
        bitext="train", test="test", epochs=1, max_length=9, **{"languages": "de-en"} if is_raw else {}
    )
    sources, references = zip(*pairs, strict=True)
    found = run("shardtune translate -c work --max-length 9", given="\n".join(sources)).stdout.splitlines()
    assert result.test == pytest.approx(sacrebleu.corpus_bleu(found, [references]).score)
    assert result.test > 0
