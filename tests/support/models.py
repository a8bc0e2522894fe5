"""Translation models for tests."""

from pathlib import Path

from harness import write

from pipeline.kinds import read_conf
from pipeline.translation.built import build_alone
from pipeline.translation.model.prepare import Recipe, prepare_model
from shards.bitext import add_bitext
from shards.corpus import Corpus
from shards.lines import blocks


def prepare_file(path, root, recipe, max_length):
    """`prepare_model` for a tokenised bitext in a file."""
    with Corpus(path) as corpus:
        add_bitext(corpus, blocks(path), path, max_length, needs_source=True)
        return prepare_model(corpus, root, recipe)


def prepare_raw(pairs, languages, root="model", **options):
    """`shardtune prepare` for raw pairs, in this process. Returns the model's folder."""
    files = [write(f"{root}.{side}", "".join(f"{pair[side]}\n" for pair in pairs)) for side in (0, 1)]
    conf = read_conf(None, {"source": files[0], "reference": files[1], "languages": languages, **options})
    build_alone(conf, Path(root), Recipe(processes=1))
    return str(root)
