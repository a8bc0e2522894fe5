"""The input picks a recipe, and an option changes only itself."""

import json
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import ROOT, TRAINERS, write
from inline import tune_inline

from pipeline import InputError
from pipeline.commands.parallelize import parallelize
from pipeline.config.resolve import recipe_lines, resolve
from pipeline.kinds import KINDS, make_trainer, read_request, read_run
from pipeline.run import resume
from pipeline.run.folder import WorkFolder
from pipeline.run.planning import make_plan
from pipeline.run.sentences import Spool

BUILT = {"input": "bitext", "dev": "bitext"}
LISTS = {"input": "bitext", "nbest": "nbest"}
OWN = {"input": "bitext", "trainer": f"{TRAINERS}:Troubled"}
CALLS = [
    ("translation", BUILT),
    ("translation", {"input": "bitext"}),
    ("dtrain", BUILT | {"decoder_conf": "cdec.ini"}),
    ("dtrain", BUILT | {"recipe": "dtrain"}),
    ("dtrain", LISTS | {"recipe": "dtrain"}),
    ("lists", LISTS),
    ("lists", {"input": "bitext", "decoder_command": "cat nbest {weights}"}),
    ("ranking", {"nbest": "queries"}),
    ("crf", {"tagged": "columns"}),
    ("perceptron", {"tagged": "columns", "loss": "perceptron"}),
    ("own", OWN | {"sync": "elastic"}),
    ("pytorch", {"input": "numbers", "trainer": "line.py:Line", "sync": "elastic"}),
]


@pytest.fixture(autouse=True)
def inputs(toy):
    for name in ("queries", "numbers", "line.py"):
        shutil.copy(ROOT / "tests/stored/2" / name, name)
    write("columns", "a X\nb Y\n")


def request_of(options):
    return read_request(read_run(options), options)


def planned(**options):
    with ExitStack() as stack:
        return make_plan(request_of(options), Spool(stack, None), make_trainer)


def values(request):
    found = {
        f"{name}.{key}": value for name in ("conf", "run") for key, value in vars(getattr(request, name)).items()
    } | {f"conf.{key}": None for key in request.kind.set_each_epoch(request.conf)}
    return {key: value for key, value in found.items() if not key.endswith(".given")}


def nameable(request):
    """Each option that has a value, but for "no limit", which is a number that `max_length` does not take."""
    found = {key.partition(".")[2]: value for key, value in values(request).items() if key != "conf.output"}
    return {
        key: value for key, value in found.items() if value not in (None, (), request.kind.defaults.get("max_length"))
    }


def test_every_recipe_is_tried():
    assert {recipe for recipe, _ in CALLS} == {name for kind in KINDS.kinds.values() for name in kind.recipes}


@pytest.mark.parametrize(("recipe", "call"), CALLS)
def test_naming_an_option_with_its_value_leaves_the_plan_the_same(recipe, call):
    first = planned(**call)
    plan, options = first.plan, nameable(first.plan)
    assert plan.conf.recipe == recipe
    assert len(options) > 60
    with ExitStack() as stack:
        facts = make_trainer(request_of(call), WorkFolder(Path("work"))).check(Spool(stack, None)).facts
    facts = type(facts)(**vars(facts) | {"arrays": plan.arrays})
    with plan.work.locked():
        resume.claim(plan, first.files)
    for name, value in options.items():
        request = request_of(call | {name: value})
        named = resolve(type(request)(**vars(request) | {"kind": plan.kind}), facts)
        assert (name, values(named), recipe_lines(named)) == (name, values(plan), recipe_lines(plan))
        assert resume.continued(type(plan)(**vars(plan) | vars(named)), first.files), name

    # Reading the inputs does not depend on it either, and a run that names them all goes on without them.
    everything = planned(**call | options | {"overwrite": True}).plan
    assert (values(everything) | {"run.overwrite": False}, everything.inputs) == (values(plan), plan.inputs)
    with plan.work.locked():
        resume.claim(everything, first.files)
    assert resume.continued(plan, first.files)

    # The help and the manual mark each default that does not always hold.
    declared = plan.conf.options | plan.run.options
    others = {name for name, value in options.items() if value != declared[name].default} - {*call, "bitext"}
    assert [name for name in others if not declared[name].varies] == []


@pytest.mark.parametrize(
    ("call", "option", "follows"),
    [
        (BUILT, {"margin": 2}, {}),
        (BUILT | {"adadelta": True}, {"learning_rate": 0.1}, {}),
        (BUILT, {"optimizer": "adam"}, {"learning_rate": 0.0005}),
        (BUILT, {"line_search": False}, {}),
        (BUILT, {"refine": 0}, {"reuse_lists": False, "mixing": "visits", "learn_dense": False}),
        (BUILT, {"sync_every": 5}, {"average_steps": False}),
        ({"nbest": "queries"}, {"l1_reg": 0.1}, {"refine": 0}),
        (LISTS, {"learning_rate": 0.1}, {}),
        (LISTS, {"average": False}, {}),
        (LISTS, {"gamma": 0.1}, {"average_steps": False}),
        ({"nbest": "queries"}, {"threshold": 0.5}, {}),
    ],
)
def test_another_value_changes_only_what_could_not_be_right_otherwise(call, option, follows):
    before, after = (nameable(planned(**call, **more).plan) for more in ({}, option))
    assert {key: value for key, value in after.items() if before.get(key) != value} == option | follows


def test_a_module_with_its_own_optimizer_is_planned_and_goes_on():
    code = "from line import Line\nclass Own(Line):\n    def optimizer(self, module): ...\n"
    first = begun(input="numbers", trainer=f"{write('own.py', code)}:Own")
    assert resume.continued(first.plan, first.files).conf.optimizer == "own"


def test_a_key_that_the_older_dtrain_has_too_does_not_bring_its_defaults():
    plain = nameable(planned(**BUILT).plan)
    assert nameable(planned(**BUILT, conf=write("ours", "gamma=0\nrepeat=1\n")).plan) == plain | {"conf": "ours"}
    older = planned(**BUILT, conf=write("older", "hi_lo=0.1\n")).plan.conf
    assert (older.recipe, older.learning_rate, older.average_steps) == ("dtrain", 1, False)
    assert planned(**OWN, conf="older").plan.conf.recipe == "own"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (LISTS | {"recipe": "translation"}, "not for n-best lists; use lists or ranking or dtrain"),
        (LISTS | {"recipe": "dtrian"}, "did you mean 'dtrain'"),
        (LISTS | {"neural": True}, "--neural is for translation with our decoder, not for n-best lists"),
        (LISTS | {"recipe": "ranking"}, "needs a measure of rankings"),
        ({"input": "bitext", "dense_only": True}, "--dense-only needs --dev"),
    ],
)
def test_what_does_not_suit_the_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        planned(**call)


@pytest.mark.parametrize(("first", "then"), [({}, {"recipe": "dtrain"}), ({"recipe": "dtrain"}, {})])
def test_another_recipe_is_another_run(first, then):
    tune_inline(**LISTS, **first, epochs=1)
    with pytest.raises(resume.AnotherRun, match="normalize was"):
        tune_inline(**LISTS, **then, epochs=2)


def edit_stored(**changes):
    plan = json.loads(Path("work/run.json").read_text())
    for key, value in changes.items():
        next(section for section in (plan, plan["conf"], plan["run"]) if key in section)[key] = value
    with WorkFolder(Path("work")).locked():
        WorkFolder(Path("work")).write("run", plan)


def begun(**call):
    first = planned(**call)
    with first.plan.work.locked():
        resume.claim(first.plan, first.files)
    return first


def test_a_run_keeps_its_settings_when_the_recipes_change():
    first = begun(**LISTS)
    edit_stored(loss="expected", features="length", lplp_args="l1 select_k 7", refine=3)
    plan = resume.continued(first.plan, first.files)
    assert (plan.conf.loss, plan.conf.features) == ("expected", "length")
    assert (plan.run.lplp_args, plan.run.refine) == ("l1 select_k 7", 3)


def test_a_run_of_format_2_that_got_the_papers_learner_by_its_rate_goes_on_with_it(caplog):
    begun(**BUILT, learning_rate=0.1, recipe="dtrain")
    stored = json.loads(Path("work/run.json").read_text())
    del stored["kind"], stored["conf"]["recipe"], stored["run"]["refine"]
    stored["conf"]["given"].remove("recipe")
    with WorkFolder(Path("work")).locked():
        WorkFolder(Path("work")).write("run", stored | {"format": 2, "first_format": 2, "module": False})
    for more in ({}, {"recipe": "dtrain"}):
        now = planned(**BUILT, learning_rate=0.1, **more)
        plan = resume.continued(now.plan, now.files)
        assert (plan.conf.loss, plan.conf.optimizer, plan.run.mixing, plan.run.refine) == ("pairwise", "sgd", "mean", 0)
    assert "no effect" not in caplog.text


@pytest.mark.parametrize(
    "stored",
    [
        {"decoder_command": "touch marker {weights}"},
        {"scoring_model": ["folder"]},
        {"trainer_settings": {"log": "marker"}},
        {"lplp_args": "names feature_names"},
        {"tokenize": "flores200"},
        {"encoding": "rot13"},
        {"features": ["length"]},
        {"k": "many"},
    ],
)
def test_a_stored_plan_cannot_name_a_command_code_or_a_file(stored):
    first = begun(**LISTS)
    edit_stored(**stored)
    assert resume.continued(first.plan, first.files) is None


def test_what_a_stored_plan_says_of_files_and_places_is_not_taken_over():
    first = begun(**LISTS)
    edit_stored(trainer="x.py:X", output="marker", lm="lm", dask_scheduler="file", kind="own", started_in="elsewhere")
    plan = resume.continued(first.plan, first.files)
    assert (values(plan), plan.kind, plan.started_in) == (values(first.plan), first.plan.kind, None)
    edit_stored(id="../../outside")
    with pytest.raises(InputError, match="damaged"):
        resume.continued(first.plan, first.files)


def test_the_short_help_fits_a_screen_and_the_long_one_has_every_option(capsys):
    parallelize(["--help"], standalone_mode=False)
    short = capsys.readouterr().out
    assert len(short.splitlines()) <= 48
    assert re.findall(r"^(\w+):$", short, re.M) == ["Input", "Method", "Running"]
    parallelize(["--help-all"], standalone_mode=False)
    shown = set(re.findall(r"^  (?:-\w, )?--([\w-]+)", capsys.readouterr().out, re.M))
    plan = request_of(LISTS)
    assert {name.replace("_", "-") for name in plan.conf.options | plan.run.options} <= shown


@pytest.mark.parametrize(("flags", "reuses"), [("-yD", "true"), ("--reuse-lists false", "false")])
def test_a_switch_that_a_recipe_turns_on_can_be_turned_off(capsys, flags, reuses):
    parallelize(f"-i bitext --dry-run {flags}".split(), standalone_mode=False)
    assert f"reuse_lists={reuses}" in capsys.readouterr().out
