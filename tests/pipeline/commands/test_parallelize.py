import gzip
import json
import os
import pty
import shutil
from pathlib import Path

import pytest
from harness import TRAINERS, final, history, refused, run, script, start, unzipped, write

import mixing

RUN = "parallelize -c conf -s 4 -e 2 -D"


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-y", "-z --balance --forest_sample", "-y --pro_sampling --optimizer adadelta"])
def test_the_weights_do_not_depend_on_the_processes_but_on_the_seed(toy, flags):
    for folder, more in (("one", "-p 1"), ("three", "-p 3"), ("seed", "--seed 2")):
        run(f"{RUN} {flags} {more} --work-dir {folder}")
    assert final("one") == final("three") != final("seed")
    assert unzipped("one/adadelta.2.1.update.gz") == unzipped("three/adadelta.2.1.update.gz")


@pytest.mark.slow
def test_the_work_folder_and_what_a_person_sees(toy):
    done = run(f"{RUN} -y --dev bitext --test bitext --output copy --keep --output_raw x")
    for name in ("shard.3.1.gz", "out.3.1", "weights.3.1.gz", "adadelta.1.gradient.gz", "raw.0.0.gz", "kept.0.1.0.gz"):
        assert Path("work", name).exists()
    shards = [[unzipped(f"work/shard.{s}.{e}.gz") for s in range(4)] for e in (0, 1)]
    assert shards[0] != shards[1]
    assert sorted(b"".join(shards[1]).splitlines()) == sorted(Path("bitext").read_bytes().splitlines())
    best = max(history(), key=lambda row: row["dev"])
    assert final() == Path("copy").read_bytes() == unzipped(f"work/weights.{best['epoch']}.gz")
    assert f"test BLEU of the final weights: {best['dev']:.2f}" in done.stderr
    assert done.stderr.endswith("final weights: work/weights.final.gz\n")
    assert not done.stdout
    assert "\x1b" not in done.stderr


@pytest.mark.slow
def test_a_terminal_gets_a_bar_with_the_time_left(toy):
    ours, theirs = pty.openpty()
    process = start(["sh", "-c", f"TERM=xterm {RUN} 2>{os.ttyname(theirs)}"])
    assert process.wait() == 0
    assert b"left" in os.read(ours, 1 << 16)


@pytest.mark.slow
def test_any_form_of_the_input_and_of_its_folder_gives_the_same_weights(toy):
    run(RUN)
    odd = Path('it\'s a "$földer"')
    odd.mkdir()
    for name in ("conf", "cdec.ini", "grammar"):
        write(odd / name, Path(name).read_text().replace("\n", "\r\n").encode("utf-16"))
    write(odd / "pipeline.py", "raise SystemExit('the wrong pipeline')")
    piped = gzip.compress(Path("bitext").read_bytes().rstrip())
    run(f"{RUN} -i -", given=piped, cwd=odd, env={"LC_ALL": "C", "LC_NUMERIC": "de_DE.UTF-8"})
    assert final(odd / "work") == final()


@pytest.mark.slow
def test_ready_shards_with_a_decoder_each(toy):
    run("parallelize -c conf -s 2 -e 2")
    for shard in (0, 1):
        shutil.copy(f"work/shard.{shard}.0.gz", f"part{shard}")
    write("parts", "part0\npart1\n"), write("inis", "cdec.ini\nother.ini\n")
    run("parallelize -c conf -s 0 -i parts -e 2 --work-dir ready")
    assert final("ready") == final()
    write("other.ini", "grammar=grammar\nfeature_function=WordPenalty\n")
    run("parallelize -c conf -s 0 -i parts -o inis -e 1 --work-dir each")
    assert ["WordPenalty" in mixing.load(f"each/weights.{shard}.0.gz") for shard in (0, 1)] == [False, True]


@pytest.mark.slow
def test_more_shards_than_lines_and_a_sentence_without_a_parse(toy):
    write("few", "".join(Path("bitext").read_text().splitlines(keepends=True)[:2]) + "unheard ||| of\n")
    done = run("parallelize -c conf -i few -s 9 -e 1")
    assert "only 3 shards" in done.stderr
    assert "skipped 1 sentence" in done.stderr
    assert "few: 1 sentence(s) have no parse" in run("parallelize -c conf --dev few -e 1 --overwrite").stderr
    refused(f"parallelize -c conf --dev {write('odd', 'unheard ||| of')} --overwrite", "odd: no sentence has a parse")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-i missing", "missing: cannot be read"),
        ("-i grammar --dev conf", "conf, line 1: no separator"),
        ("-i marked", "marked, line 1: its grammar cannot be read"),
        ("-l 'l2 select 5'", "did you mean 'select_k'"),
        ("-s -1", "at least 0"),
        ("-s 0", "must list files"),
        ("-w bitext", "bitext, line 1"),
        ("--patience 2", "need --dev"),
        ("-q --sync all-reduce", "mpirun"),
        ("--output missing/weights", "cannot be written"),
        ("--output bitext", "also an input"),
        ("-r typo", "neither a file"),
        ("--nonsense", "No such option"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(toy, flags, message):
    write("marked", '<seg grammar="gone.gz"> a </seg> ||| b\n')
    refused(f"parallelize -c conf {flags}", message)
    assert not Path("work").exists()


def test_bad_input_that_a_shard_finds_is_not_retried(toy):
    write("rules", "[X] ||| a\n"), write("marked", '<seg grammar="rules"> a </seg> ||| b\n')
    assert "trying again" not in refused("parallelize -c conf -i marked", "rules, line 1")


def test_weights_that_overflow_stop_the_run(toy):
    assert "no longer finite" in run("parallelize -c conf --learning_rate 1e308", 1).stderr
    assert not list(Path("work").glob("weights.[0f]*"))


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["die", "raise", "hang"])
def test_a_troubled_shard_is_retried_alone_and_never_counts_as_zeros(trouble):
    command = f"parallelize --trainer {TRAINERS}:Troubled -i lines -s 2 -e 1 --retries 1 --shard-timeout {4 if trouble == 'hang' else 99}"
    write("lines", f"fine 0\n{trouble} 3\n")
    message = run(command, 1).stderr
    assert "shard 1 of epoch 0 failed 2 times" in message
    assert {"die": "signal 9", "raise": "last words", "hang": "--shard-timeout 4"}[trouble] in message
    assert not Path("work/weights.0.gz").exists()
    assert "trying again" in run(command).stderr
    assert mixing.load("work/weights.final.gz") == {"fine": 0.5, trouble: 0.5}
    assert len(Path("met.fine").read_text().split()) == 1


@pytest.mark.slow
def test_an_outside_trainer_gets_the_original_arguments_and_is_retried(toy):
    run(f"{RUN} --dev bitext --k 20")
    binary = script("trainer", 'echo "$@" >>calls; [ -e failed ] || { touch failed; exit 0; }; exec dtrain "$@"')
    assert "left no sound result" in run(f"{RUN} --dev bitext --k 20 -d {binary} -p 1 --work-dir outside").stderr
    assert final("outside") == final()
    last = Path("calls").read_text().splitlines()[-1]
    assert last.startswith("-c conf --bitext outside/shard.3.0.gz --output ")
    assert "--input_weights outside/weights.0.gz" in last
    assert "--adadelta_input outside/adadelta.0 " in last


def test_an_outside_trainer_may_have_keys_that_we_lack(toy):
    write("conf", "bitext=bitext\ntheir_key=1\n")
    binary = script("trainer", 'echo "f 2" | gzip >"$6"')
    run(f"parallelize -c conf -d {binary} -e 1")
    assert final() == b"f 2\n"


def test_pruning_keeps_the_last_and_the_best_epoch():
    write("dev", "0 1 5 2 3 4\n")
    run(f"parallelize --trainer {TRAINERS}:Climber -i dev --dev dev -e 5 -y --prune-epochs")
    names = {path.name for path in Path("work").glob("[ws]*.[0-9].*z")}
    assert names == {name % epoch for name in ("weights.%d.gz", "share.0.%d.npz", "shard.0.%d.gz") for epoch in (1, 4)}
    assert final() == b"height 2\n"
    assert json.loads(Path("work/result.json").read_text())["best_epoch"] == 1


@pytest.mark.parametrize(
    ("flags", "job"),
    [
        ("", "4 tasks"),
        ("-q -p 2", "-t 1-4 -tc 2"),
        ("--executor slurm -r mem=2G", "--array=1-4 --output=/dev/null --mem=2G"),
    ],
)
def test_a_dry_run_prints_the_jobs_and_writes_nothing(toy, flags, job):
    assert job in run(f"{RUN} --dry-run {flags}").stdout
    assert not Path("work").exists()
