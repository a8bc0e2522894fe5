"""Reading the run.json of formats 1 and 2. Options that they lack have their declared defaults, which do nothing."""

import re
from typing import Any

from pipeline.config import dialect
from pipeline.config.settings import Run
from pipeline.run.inputs import Digests

Stored = dict[str, Any]  # the content of a run.json

# Format 1 kept each digest under an English label.
_IDS = {
    r"the (\w+) input": r"corpus:\1",
    r"the file of (\w+) lists": r"lists:\1",
    r"a grammar of the (\w+) sentences": r"sentence_grammars:\1",
    r"the file of starting weights": "start_weights",
    r"the starting optimizer state": "start_state",
    r"the file of feature names": "feature_names",
    r"the decoder configuration (\d+)": r"decoder_conf:\1",
    r"the weight file of decoder configuration (\d+)": r"decoder_weights:\1",
    r"(.+ \d+) of decoder configuration (\d+)": r"decoder_file:\1:\2",
    r"the alignment": "alignment",
    r"the language model": "language_model",
    r"the program of -d": "program",
    r"the configuration": "program_conf",
    r"the trainer": "trainer",
}


def _by_id(by_label: Digests) -> Digests:
    """Labels without an id said whether a key was set, which the values now show."""
    digests = {}
    for label, digest in by_label.items():
        numbered = f"{label} 1" if label.endswith("decoder configuration") else label
        for pattern, id in _IDS.items():
            if match := re.fullmatch(pattern, numbered):
                digests[match.expand(id).replace(" ", "_")] = digest
    return digests


def upgrade(stored: Stored) -> None:
    """Add what today's format has and `stored` only implies."""
    conf, run = stored["conf"], stored["run"]
    if stored["format"] < 3:
        has_lists = (conf["nbest"] or conf["decoder_command"]) and not run["dtrain_binary"]
        own = "pytorch" if stored.get("module") else "own"
        stored["kind"] = own if run["trainer"] else "lists" if has_lists else "translation"
        # Some keys of ours, such as gamma, brought the older dtrain's defaults along. Those were not the user's choice.
        conf["given"] = sorted(set(conf["given"]) - dialect.defaults_in_force(conf))
    if stored["format"] == 1:
        stored["inputs"] = _by_id(stored["inputs"])
        conf["given"] += ["optimizer"] if "adadelta" in conf["given"] else []
        run["given"] = [name for name, value in run.items() if value not in (None, getattr(Run, name, None))]


def completed(stored: Stored, now: Stored) -> Stored:
    """`stored`, with what its format did not record taken from `now`, the plan of the present call."""
    conf, run = stored["conf"], stored["run"]
    if stored["format"] < 3:  # these left some lines out of dev, so its digests can differ; it is then scored afresh
        of_dev = {id: now["inputs"].get(id, digest) for id, digest in stored["inputs"].items() if id.endswith(":dev")}
        stored = stored | {"inputs": stored["inputs"] | of_dev}
    if stored["format"] > 1:
        return stored
    if stored["kind"] == "lists":
        # Its lists have the total also where that only repeats their one feature.
        today = now["conf"] | {"features": re.sub("^length", "total,length", now["conf"]["features"] or "") or None}
        conf = conf | {key: today[key] for key in ("k", "features", "cut", "learning_rate") if key not in conf["given"]}
    run = run | {key: now["run"][key] for key in ("sync_every", "elasticity") if run[key] is None}
    modules = {id: digest for id, digest in now["inputs"].items() if id.startswith("trainer_module:")}
    return stored | {"conf": conf, "run": run, "inputs": modules | stored["inputs"]}
