"""Bringing the plan of a run that was begun in format 1 up to today's format, without changing how it trains.

Options that format 1 lacks keep their declared defaults, under which they do nothing.
"""

import dataclasses
import re

from pipeline.config.resolve import Facts, fit_to_lists, resolve_run
from pipeline.config.settings import MOST_CANDIDATES, Conf
from pipeline.run.inputs import Digests
from pipeline.run.plan import FORMAT, Plan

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

# It did not record which of these the user had set, so all of them count as set.
_RUN_OPTIONS = (
    *("shards", "randomize", "reshard", "balance", "lplp_args", "trainer_settings", "sync", "sync_every", "elasticity"),
    *("valid_every", "patience", "schedule", "min_gain", "reduce_factor", "reduce_after", "max_updates"),
)


def _by_id(by_label: Digests) -> Digests:
    """Labels without an id said whether a key was set, which the values now show."""
    digests = {}
    for label, digest in by_label.items():
        numbered = f"{label} 1" if label.endswith("decoder configuration") else label
        for pattern, id in _IDS.items():
            if match := re.fullmatch(pattern, numbered):
                digests[match.expand(id).replace(" ", "_")] = digest
    return digests


def _as_workers_had_it(plan: Plan, facts: Facts) -> Conf:
    """Format 1 left the defaults for lists to the workers."""
    given = [key for key in plan.conf.given if key != "adadelta"]
    if plan.conf.optimizer == "adadelta":
        given.append("optimizer")
    conf = dataclasses.replace(plan.conf, given=tuple(given))
    if not plan.uses_lists:
        return conf
    # Format 1 added the total also where it only repeats the lists' one feature.
    conf = conf.with_defaults(k=MOST_CANDIDATES, features=re.sub("^length", "total,length", facts.list_features))
    return conf if facts.longest_list is None else fit_to_lists(conf, facts.longest_list)


def migrated(plan: Plan, facts: Facts, now: Digests) -> Plan:
    """`plan` in today's format. `facts` are those of its inputs, and `now` their present digests."""
    if plan.format == FORMAT:
        return plan
    run = resolve_run(dataclasses.replace(plan.run, given=_RUN_OPTIONS), dataclasses.replace(facts, shards=plan.shards))
    conf = _as_workers_had_it(plan, facts)
    unrecorded = {id: digest for id, digest in now.items() if id.startswith("trainer_module:")}
    inputs = unrecorded | _by_id(plan.inputs)
    return dataclasses.replace(plan, conf=conf, run=run, inputs=inputs, first_format=plan.format, format=FORMAT)
