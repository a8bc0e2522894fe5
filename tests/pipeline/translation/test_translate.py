"""`translate` never goes on in silence with other weights or models than those that were tuned."""

import shutil
from pathlib import Path

import pytest
from harness import ROOT, write

from pipeline import InputError, Translator
from pipeline.translation.locating import locate


def test_a_work_folder_with_a_cdec_ini_stands_for_its_tuned_weights():
    shutil.copytree(ROOT / "tests/stored/2/work", "work")
    write("work/cdec.ini", "")
    assert locate("work", has_weights=False) == ("work/model/cdec.ini", "work/weights.final.gz")
    Path("work/run.json").unlink()
    with pytest.raises(InputError, match="holds tuned weights"):
        locate("work", has_weights=False)


def test_translations_need_weights():
    write("cdec.ini", "add_pass_through_rules=true\n")
    with pytest.raises(InputError, match="names no weights"):
        Translator("cdec.ini")


def test_weights_for_a_sequence_model_are_not_used_without_it():
    with pytest.raises(InputError, match="together with a sequence model"):
        Translator(ROOT / "tests/stored/2/work/model", weights=write("weights", "NeuralForward 1\n"))
