import gzip
import random

import pytest
from harness import write

from pipeline.run import digests


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0, mtime=0)])
def test_a_change_at_the_start_of_a_long_grammar_shows(pack):
    rest = random.Random(0).randbytes(20000)
    first, second = (digests.of_sentence_grammar(write("grammar", pack(start + rest))) for start in (b"a", b"b"))
    assert first != second
