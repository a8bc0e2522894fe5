import os
import random
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import refused, run, write

import mixing
from shards import InputError


@pytest.mark.parametrize("seed", range(5))
def test_names_and_values_read_back_exactly(seed):
    pick = random.Random(seed)
    pieces = [
        "#",
        " ",
        "\t",
        "\n",
        "\r",
        "=",
        "\\",
        "\\x20",
        "\\x5c",
        "x",
        "ü",
        "\xa0",
        "\ufeff",
        "\u2028",
        "1",
        "[X,1]",
        "<s>",
    ]
    values = (struct.unpack("d", pick.randbytes(8))[0] for _ in range(400))
    weights = {"".join(pick.choices(pieces, k=pick.randint(1, 5))): v for v in values if np.isfinite(v)}
    mixing.save(weights, "weights.gz")
    assert list(mixing.load("weights.gz").items()) == list(weights.items())


def test_the_value_follows_the_last_separator(caplog):
    text = "# comment\na 1\nb\t+2e0\nc=3\nd = 4\n\nR:a=b#c .5\ntwo words -6 \na 7\nR:\\x41 8\n"
    wanted = {"a": 7, "b": 2, "c": 3, "d": 4, "R:a=b#c": 0.5, "two words": -6, "R:\\x41": 8}
    assert mixing.load(write("weights", text)) == wanted
    assert "such as 'a'; the last value counts" in caplog.text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("b nan", "'b'.*not finite"),
        ("b -inf", "not finite"),
        ("b 1e999", "not finite"),
        ("b 0,1", "decimal point"),
        ("b", "name value"),
        ("TM0= 1 2", "Moses"),
        ("b 3 4", "name value"),
        ("b 3 c 4", "name value"),
        ("b=3 c=4", "name value"),
        ("b 3# was 1", "name value"),
        ("b 3 // was 1", "name value"),
        ("b 1c 2", "name value"),
        ("b\t3\t4", "name value"),
        ("  # was 1", "name value"),
    ],
)
def test_broken_lines_are_refused(line, message):
    with pytest.raises(ValueError, match=f"weights, line 2: .*{message}"):
        mixing.load(write("weights", f"a 1\n{line}\n"))


def test_a_comment_may_follow_a_weight_and_a_column_may_hold_spaces():
    text = "a 3 # was 1\nb=4 #x\nc= 5\t# d 6\nin 1990\t7\ne#f 8\n"
    assert mixing.load(write("weights", text)) == {"a": 3, "b": 4, "c": 5, "in 1990": 7, "e#f": 8}


@pytest.mark.parametrize(
    "call",
    [
        lambda: mixing.load(None),
        lambda: mixing.save({"a": 1}, 3),
        lambda: mixing.save({"a": 10**400}, "weights"),
        lambda: mixing.save({"\ud800": 1}, "weights"),
        lambda: mixing.Weights(3),
        lambda: mixing.load_adadelta(None),
        lambda: mixing.save_adadelta({}, "state"),
        lambda: mixing.mix_adadelta(None),
        lambda: mixing.mix_adadelta([{"a": 1}]),
    ],
)
def test_a_wrong_argument_is_an_input_error(call):
    with pytest.raises(InputError):
        call()


def test_an_archive_that_is_damaged_or_holds_no_arrays_is_refused():
    np.savez_compressed("whole.npz", w=np.arange(50.0))
    whole, refusals = Path("whole.npz").read_bytes(), 0
    for at in range(4, len(whole)):
        try:
            loaded = mixing.load(write("damaged.npz", whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]))
        except InputError:
            refusals += 1
        else:
            assert loaded["w"].tolist() == list(range(50))
    assert refusals > len(whole) / 2
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("data.pkl", "x")
    with pytest.raises(InputError, match="no array"):
        mixing.load("other.zip")


def test_arrays_read_back_and_mix_by_file_name():
    mixing.save([np.ones(2, np.float32), np.arange(2)], "list.npz")
    assert [(a.dtype, a.tolist()) for a in mixing.load("list.npz")] == [(np.float32, [1, 1]), (int, [0, 1])]
    np.savez("a.npz", w=np.array([1.0, 0.2]))
    mixing.save({"w": np.array([3.0, 0.2])}, "b.npz")
    run("lplp l2 select_k 1 a.npz b.npz -o mixed.npz")
    assert np.load("mixed.npz")["w"].tolist() == [2, 0]


@pytest.mark.slow
def test_lplp_takes_standard_input_or_files():
    files = write("one", "a 1\nb 4\n"), write("two", "a 2\n")
    wanted = "b\t2\na\t1.5\n"
    assert run("lplp l2 select_k 5 2", given="a 1\nb 4\na 2\n").stdout == wanted
    assert (
        run(["lplp", "l2", "select_k", 5, *files]).stdout
        == run(["lplp", "l2", "select_k", 5, 2, *files]).stdout
        == wanted
    )
    assert run(f"lplp {write('names', 'a')} feature_names -- 2", given="a 1\nb 4\n").stdout == "a\t0.5\n"
    refused("lplp l2 select_k 5 1", "'a' stands 2 times", given="a 1\na 2\n")
    refused("lplp l2 select_k 5 one two -o ./two", "also an input")
    assert Path("two").read_text() == "a 2\n"
    refused("lplp l2 select_k 5 3 one two", "N is 3")
    refused("lplp l2 select_k 5 2", "standard input, line 2", given="a 1\na x\n")


def test_importing_mixing_loads_nothing_heavy():
    loaded = run([sys.executable, "-c", "import mixing, sys; print(*sys.modules)"]).stdout.split()
    assert "mixing" in loaded
    assert not {"pipeline", "joblib", "click", "rich", "sacrebleu", "scipy", "zstandard"} & set(loaded)


def test_a_writer_that_is_killed_leaves_the_old_file_and_nothing_else():
    mixing.save({"a": 1.0}, "weights.gz")
    code = "import os, mixing; os.fsync = lambda _: os.kill(os.getpid(), 9); mixing.save({'a': 2.0}, 'weights.gz')"
    run([sys.executable, "-c", code], -9)
    assert [path.name for path in Path().iterdir()] == ["weights.gz"]
    assert mixing.load("weights.gz") == {"a": 1}


def test_a_file_system_without_nameless_files_is_written_too(monkeypatch):
    monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # as a kernel that lacks the flag reads it
    mixing.save({"a": 1.0}, "weights.gz")
    assert [path.name for path in Path().iterdir()] == ["weights.gz"]
    assert mixing.load("weights.gz") == {"a": 1}
