"""Decoding one sentence, with plain Python values in and out."""

from harness import write

from mixing.spaces import SparseSpace
from pipeline.translation.decoder.ini import read_ini
from pipeline.translation.decoder.markup import parse_segment
from pipeline.translation.opening import open_decoder


def decoder_of(ini, grammar=None):
    named = f"grammar={write('grammar', grammar)}\n" if grammar else ""
    return open_decoder(read_ini(write("cdec.ini", f"formalism=scfg\n{named}{ini}\n")))


def decode(decoder, source, weights=None, k=1, **options):
    """A list of (translation, features, score)."""
    space = SparseSpace()
    vector = space.locate(weights or {})[1]
    texts, matrix = decoder.decode(parse_segment(source.encode()), space.names, vector, k, **options)
    rows = zip(texts.all(), matrix.scores(vector), strict=True)
    return [(text.decode(), dict(space.model(*matrix.row(row))), score) for row, (text, score) in enumerate(rows)]


def features_of(text):
    return {name: float(value) for name, value in (word.rsplit("=", 1) for word in text.split())}
