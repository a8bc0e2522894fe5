"""Translation models for tests."""

from pipeline.translation.model.prepare import prepare_model
from shards.bitext import add_bitext
from shards.corpus import Corpus
from shards.lines import blocks


def prepare_file(path, root, recipe, max_length):
    """`prepare_model` for a tokenised bitext in a file."""
    with Corpus(path) as corpus:
        add_bitext(corpus, blocks(path), path, max_length, needs_source=True)
        return prepare_model(corpus, root, recipe)
