"""An option that can have no effect gets a warning, and the older dialect says where it differs."""

import logging
import shutil

import pytest
from harness import ROOT, TRAINERS, write
from inline import tune_inline

from pipeline.commands.dtrain import dtrain
from pipeline.config.effects import NEEDS
from pipeline.kinds import KINDS, Conf, Run, read_conf
from shards.options import declared

LISTS = {"nbest": "nbest", "input": "bitext", "recipe": "dtrain", "learning_rate": 0.01}
OWN = {"trainer": f"{TRAINERS}:Troubled", "input": "lines"}


def test_the_table_names_only_options():
    needs = [*NEEDS, *(need for kind in KINDS.kinds.values() for need in kind.needs)]
    names = {name.removeprefix("conf.") for need in needs for name in need.options.split()}
    assert names <= declared(Conf).keys() | declared(Run).keys()


@pytest.mark.parametrize(
    ("call", "idle"),
    [
        (OWN, {"learning_rate": 5, "l1_reg": 0.5, "optimizer": "adam", "k": 2, "score": "chrf", "batch_size": 2}),
        (OWN, {"average_steps": True, "disable_learning": True, "nbest": "nbest", "repeat": 1}),
        (OWN, {"gamma": 0.5, "clip_gradient": 0.01, "rescale": True}),
        (LISTS, {"scheduler_args": "-V", "qsub_args": "mem=1G", "valid_every": 2, "min_gain": 9, "balance": True}),
        (LISTS, {"adadelta_decay": 0.1, "l1_cumulative": True, "chiang_decay": 0.1, "select_weights": "best"}),
        (LISTS, {"weights_matching": "x", "adadelta_output": "state", "reduce_after": 1, "average": False}),
        (LISTS | {"score": "chrf"}, {"N": 1, "nakov_fix": 3}),
        (LISTS | {"structured": True}, {"cut": 0.5, "margin": 0, "max_pairs": 1, "pro_sampling": True}),
        (LISTS | {"pro_sampling": True}, {"cut": 0.5, "threshold": 0.5, "all": True}),
        (LISTS | {"all": True, "cut": 0}, {"margin": 0, "threshold": 0.5, "adjust": True}),
        (LISTS | {"loss": "expected"}, {"scale_bleu_diff": True, "structured": True}),
        ({"conf": "decoding", "input": "bitext", "adadelta": True}, {"learning_rate": 3}),
    ],
)
def test_options_that_get_the_warning_do_change_nothing(toy, caplog, call, idle):
    write("lines", "fine 0\nother 0\n")
    write("decoding", "decoder_conf=cdec.ini\n")
    call = call | {"epochs": 1}
    plain = tune_inline(**call, work_dir="plain")
    assert "no effect" not in caplog.text
    assert tune_inline(**call, **idle).weights == plain.weights
    warned = " ".join(message.partition(" no effect")[0] for message in caplog.messages if "no effect" in message)
    assert set(warned.replace(",", "").split()) - {"has", "have"} == {f"--{key.replace('_', '-')}" for key in idle}


def test_options_that_matter_and_the_older_defaults_get_none(toy, caplog):
    write("lines", "fine 0\n")
    tune_inline(**OWN, sync="all-reduce", learning_rate=1, optimizer="adam", l1_reg=0.1, rescale=False, epochs=1)
    tune_inline(conf=write("older", "pair_sampling=all\n"), nbest="nbest", input="bitext", epochs=1, work_dir="other")
    assert "no effect" not in caplog.text


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("pair_sampling=all", []),
        ("batch=true\nadjust=true", []),
        ("repeat=2\ngamma=0.1", []),
        ("epochs=1", ["pair_sampling=XYX"]),
        ("pair_sampling=PRO\nmax_pairs=3\nloss_margin=1", ["pair_sampling=PRO", "loss_margin", "max_pairs"]),
        ("pair_sampling=all\nscale_bleu_diff=true\nbatch=true", ["scale_bleu_diff", "batch"]),
        ("pair_sampling=all\nrepeat=2\nscorer=approx_bleu\nnoup=false", ["repeat", "scorer=approx_bleu", "noup=false"]),
        ("pair_sampling=all\nl1_reg=cumul\nl1_reg_strength=1\npclr=adagrad", ["l1_reg=cumul", "pclr=adagrad"]),
    ],
)
def test_the_older_dialect_says_where_it_differs(caplog, text, keys):
    caplog.set_level(logging.INFO, "shardtune")
    read_conf(write("conf", text), {})
    assert [message.split()[1] for message in caplog.messages if "differs" in message] == keys
    manual = (ROOT / "docs/from-dtrain.md").read_text().partition("### Where it trains differently")[2]
    assert all(f"`{key.removesuffix('=false')}`" in manual for key in keys)


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("--iter 1 --learn=2 --decoder x", {"iterations": "1", "learning_rate": "2", "decoder_conf": "x"}),
        ("-BS", {"batch": "true", "structured": "true"}),
        ("-BT 3 -KAm2", {"batch": "true", "iterations": "3", "keep": "true", "adjust": "true", "margin": "2"}),
        ("-Boff -a no --print_w --iter", {"batch": "off", "average": "no", "print_weights": "--iter"}),
    ],
)
def test_flags_may_be_shortened_and_joined_as_for_the_original(words, wanted):
    assert {key: value for key, value in dtrain.make_context("dtrain", words.split()).params.items() if value} == wanted


def test_decoder_conf_may_be_a_models_folder_or_a_work_folder():
    shutil.copytree(ROOT / "tests/stored/1", "stored")
    options = {"input": "stored/bitext", "epochs": 1, "cut": 0, "overwrite": True}
    ini, tuned = "stored/work/model/cdec.ini", "stored/work/weights.final.gz"
    by_model = tune_inline(decoder_conf="stored/work/model", **options).weights
    by_run = tune_inline(decoder_conf="stored/work", **options).weights
    assert by_model == tune_inline(decoder_conf=ini, **options).weights != by_run
    assert by_run == tune_inline(decoder_conf=ini, weights=tuned, **options).weights
