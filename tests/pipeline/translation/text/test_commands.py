import shutil
from contextlib import closing
from pathlib import Path

import pytest
from harness import refused, run, write
from toy_bitext import write_raw_parts

from pipeline.translation.text import reading
from shards.corpus import Corpus

PREPARE = "shardtune prepare --source train.xx --reference train.en"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    write_raw_parts(folder, 300)
    assert "warning" not in run(f"{PREPARE} --languages xx-en -o model", cwd=folder).stderr
    return folder


@pytest.fixture
def raw(prepared, tmp_path):
    """The raw files and their model, moved to the current folder."""
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)


def lines_of(path):
    return Path(path).read_text().splitlines()


@pytest.mark.slow
def test_raw_text_goes_in_and_comes_out(raw):
    sources, references = lines_of("train.xx")[:20], lines_of("train.en")[:20]
    odd = ['Zorn (1,250.50) <seg id="1">x</seg> ||| https://a.org/b?c=1,\t山田 Ωμέγα!', "", " ".join(sources * 2)]
    given = "\n".join([*sources, *odd])
    done = run("shardtune translate -c model -p 2 --max-length 40", given=given)
    *translations, copy, blank, long = done.stdout.splitlines()
    assert sum(map(str.__eq__, translations, references)) >= 12
    for kept in ("Zorn", "(1,250.50)", '<seg id="1">x</seg>', "|||", "https://a.org/b?c=1", "Omega!"):
        assert kept in copy
    assert copy.isascii()
    assert (blank, done.stderr) == ("", "")
    assert long.count(" says: ") == 2 * " ".join(references).count(" says: ") > 0


@pytest.mark.slow
def test_a_list_of_raw_text_is_read_back(raw):
    write("source", f"Zorn ||| |0-1| x\n{lines_of('test.xx')[0]}\n")
    write("lists", run("shardtune translate -c model -k 5 source").stdout)
    weights = next(Path("model").glob("weights.*"))
    best = [line.split(" ||| ") for line in lines_of("lists")]
    write("weights", "".join(line + "\n" for line in lines_of(weights) if f"{line.split()[0]}=" in str(best)))
    reranked = run("shardtune rerank lists -w weights").stdout
    assert reranked.replace(" ", "") == run("shardtune translate -c model source").stdout.replace(" ", "")


def test_a_raw_bitext_gives_the_model_of_its_parallel_files(raw):
    pairs = zip(lines_of("train.xx"), lines_of("train.en"), strict=True)
    write("bitext", "".join(f"{source}\t{target}\r\n" for source, target in pairs))
    assert "reusing" in run("shardtune prepare bitext --languages xx-en -o model").stderr


def test_workers_split_as_one_process_does(raw, monkeypatch):
    monkeypatch.setattr(reading, "_LEAST_FOR_WORKERS", 0)
    monkeypatch.setattr(reading, "_BLOCK_LINES", 40)
    pairs, found = reading.read_parallel("train.xx", ["train.en"], "utf-8"), []
    conventions = reading.learn_conventions(("xx", "en"), [pairs])
    for processes in (1, 2):
        with Corpus("") as corpus:
            reading.add_pairs(corpus, pairs, conventions, "training", 200, processes)
            found.append(list(corpus))
    pairs.close()
    assert found[0] == found[1]
    assert len(found[0]) == 300


def test_conventions_are_learned_from_all_over_a_large_file(monkeypatch):
    monkeypatch.setattr(reading, "_LEARNED_FROM", 10)
    monkeypatch.setattr(reading.Conventions, "learn", lambda codes, pairs, protected: pairs)
    with closing(reading.read_bitext(write("large", "".join(f"{n}\tx\n" for n in range(95))), "utf-8")) as pairs:
        assert reading.learn_conventions(("xx", "en"), [pairs]) == [(str(n), "x") for n in range(0, 95, 10)]


@pytest.mark.slow
def test_monolingual_text_is_split_as_the_target_is(raw):
    write("more", "The zebra, at last.\n")
    run(f"{PREPARE} --languages xx-en --monolingual more --arpa arpa -o model")
    assert "\t<s> the zebra ,\n" in Path("arpa").read_text()


@pytest.mark.slow
def test_bad_inputs_are_refused_before_anything_is_built(raw):
    write("short", "One.\n")
    refused(f"{PREPARE} --reference short --languages xx-en -o new", "train.xx, line 2", "short has only 1")
    refused(f"{PREPARE} --languages xx-en --monolingual missing -o new", "missing: cannot be read")
    refused(f"{PREPARE} --languages xx-en --monolingual {write('both', 'a ||| b')} -o new", "both: is a bitext")
    refused("shardtune prepare --source train.xx -o new", "--source and --reference")
    assert not Path("new").exists()
    write(next(Path("model").glob("text.*")), "{}")
    refused("shardtune translate -c model", "is damaged")


def test_raw_text_without_languages_is_warned_of(raw):
    assert "looks untokenised" in (message := run(f"{PREPARE} -o other").stderr)
    assert "--languages" in message
    write("bitext", "犬が猫を見る。 ||| a dog sees a cat .\n")
    assert "looks unsegmented" in run("shardtune prepare bitext -o other").stderr


def test_one_latin_word_in_japanese_is_no_sign_of_case():
    write("bitext", "犬 が 猫 を 見る 。 ||| a dog sees a cat .\n")
    assert "warning" not in run("shardtune prepare bitext -o model").stderr
    assert not run("shardtune translate -c model", given="犬 が NHK を 見る 。\nJR\n").stderr
    assert "--languages" in run("shardtune translate -c model", given="犬が猫を見る。\n").stderr


def test_a_language_model_of_plain_text_is_that_of_a_bitext():
    write("text", "a dog\n\na cat\n")
    write("bitext", "x ||| a dog\ny ||| a cat\n")
    run("shardtune prepare bitext -o model --order 3 --arpa arpa")
    assert run("shardtune lm text -o - --order 3").stdout == Path("arpa").read_text()
    refused("shardtune lm text -o text", "is also an input")
    refused("shardtune lm bitext -o out", "bitext, line 1")


def test_translate_takes_the_source_of_a_bitext(toy):
    sources = "".join(line.split(" ||| ")[0] + "\n" for line in lines_of("bitext"))
    done = run("shardtune translate -c cdec.ini -w start.weights bitext")
    assert done.stdout == run("shardtune translate -c cdec.ini -w start.weights", given=sources).stdout


def test_translate_warns_of_empty_files_and_writes_no_list_that_is_misread():
    write("cdec.ini", f"grammar={write('empty', '')}\nadd_pass_through_rules=true\n")
    message = run("shardtune translate -c cdec.ini -w empty", given="a\n").stderr
    assert "holds no weights" in message
    assert "holds no rules" in message
    refused("shardtune translate -c cdec.ini -k 2", "line 2", given="a\nb ||| c\n")
    write("lists", run("shardtune translate -c cdec.ini -k 2", given="a\nb |0-1| c|||d\n").stdout)
    assert run("shardtune rerank lists -w empty").stdout == "a\nb |0-1| c|||d\n"


@pytest.mark.slow
def test_a_work_folder_stands_for_its_decoder_and_final_weights(toy):
    run("parallelize -c conf -s 1 -e 1")
    wanted = run("shardtune translate -c cdec.ini -w work/weights.final.gz -k 2 bitext").stdout
    assert run("shardtune translate -c . -k 2 ../bitext", cwd="work").stdout == wanted
    Path("work/weights.final.gz").unlink()
    refused("shardtune translate -c work", "has no weights.final.gz")
