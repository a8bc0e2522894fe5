"""The ids under which run.json keeps the digests of a run's inputs, and what messages call those inputs.

An id is a kind, followed by its details with a colon before each, as in `decoder_file:grammar_2:1`. Ids are stored, so
they never change. Labels may.
"""

from collections.abc import Mapping

Digests = dict[str, str]  # id → digest

_LABELS = {
    "corpus": "the {} input",
    "lists": "the file of {} lists",
    "sentence_grammars": "a grammar of the {} sentences",
    "start_weights": "the file of starting weights",
    "start_state": "the starting optimizer state",
    "feature_names": "the file of feature names",
    "decoder_conf": "decoder configuration {}",
    "decoder_file": "{} of decoder configuration {}",
    "decoder_weights": "the weight file of decoder configuration {}",
    "alignment": "the alignment",
    "language_model": "the language model",
    "scoring_model": "scoring model {}",
    "monolingual": "monolingual text {}",
    "conventions": "the way in which raw text is split and joined",
    "program": "the program of -d",
    "program_conf": "the configuration",
    "trainer": "the trainer",
    "trainer_file": "the file {}, which the trainer reads,",
    "trainer_module": "the module {}, which the trainer imports,",
}


def _label(id: str) -> str:
    kind, *details = id.split(":", 1 if id.startswith("trainer") else -1)
    if kind == "decoder_file":
        details = [detail.replace("_", " ") for detail in details]
    return _LABELS[kind].format(*details, "", "") if kind in _LABELS else id


def differences(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """A sentence for each input that is not the same."""
    found = []
    for id in {**before, **now}:
        if id.startswith("trainer_file:") and not (id in before and id in now):
            continue  # it may be a cache, which only a later call reads
        if id not in before:
            found.append(f"{_label(id)} is new")
        elif id not in now:
            found.append(f"{_label(id)} is gone")
        elif before[id] != now[id]:
            found.append(f"{_label(id)} has changed")
    return found
