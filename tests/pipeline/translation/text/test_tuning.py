import json
import random
import re
from pathlib import Path

import pytest
import sacrebleu
from harness import final, history, refused, run, write
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from toy_bitext import write_raw_parts

from pipeline.metrics.preparation import tokenizer

TRAIN = "--source train.xx --reference train.en"
HELD_OUT = "--dev-source dev.xx --dev-reference dev.en --test-source test.xx --test-reference test.en"
TUNE = f"parallelize {TRAIN} {HELD_OUT} -s 2 -e 1 -D --k 10 -p 1 --sample 30"


def lines_of(path):
    return Path(path).read_text().splitlines()


def append(path, text):
    write(path, Path(path).read_text() + text)


def test_held_out_scores_are_sacrebleus_of_what_translate_prints():
    write_raw_parts(Path(), 120)
    append("train.xx", "su 1800\n")
    append("train.en", "in 1800\n")
    append("test.xx", "su 1801 ||| <seg>\tZorn's\nSU 1802 SU 1803\n")
    append("test.en", "in 1801 ||| <seg>\tZorn's\nIN 1802\u00a0IN 1803\n")
    write("second.en", "".join(line.replace("the", "this") + "\n" for line in lines_of("test.en")))
    write("more.en", "In 1801, the dog sees a cat.\n")
    tune = f"{TUNE} --test-reference second.en"
    run(f"{tune} --languages xx-en --monolingual more.en")
    result = json.loads(Path("work/result.json").read_text())
    for part, references in (("dev", ["dev.en"]), ("test", ["test.en", "second.en"])):
        translations = run(f"shardtune translate -c work {part}.xx").stdout.splitlines()
        wanted = sacrebleu.corpus_bleu(translations, list(map(lines_of, references))).score
        assert result[part] == pytest.approx(wanted) and wanted > 30

    run(f"shardtune prepare {TRAIN} --languages xx-en --monolingual more.en -o model")
    run(f"{tune} --decoder-conf model/cdec.ini --work-dir named")
    assert final("named") == final()
    assert json.loads(Path("named/result.json").read_text()) == result
    refused(f"{tune} --decoder-conf model/cdec.ini --languages en-xx --work-dir other", "is for xx-en")
    write("more.en", "Other text.\n")
    refused(f"{tune} --languages xx-en --monolingual more.en", "monolingual text 1 has changed")


def test_a_target_without_spaces_is_scored_by_its_own_tokeniser():
    write_raw_parts(Path(), 120)
    characters = {}
    for part in ("train", "dev", "test"):
        spelled = re.sub(
            "[A-Za-z]+ ?",
            lambda word: characters.setdefault(
                word[0].strip().lower(), chr(0x4E00 + len(characters)) + chr(0x5E00 + len(characters))
            ),
            Path(f"{part}.en").read_text(),
        )
        write(f"{part}.en", spelled.replace(".", "。").replace(", ", "，").replace(": ", "："))
    run(f"{TUNE} --languages xx-zh")
    translations = run("shardtune translate -c work test.xx").stdout
    wanted = sacrebleu.corpus_bleu(translations.splitlines(), [lines_of("test.en")], tokenize="zh").score
    assert json.loads(Path("work/result.json").read_text())["test"] == pytest.approx(wanted) and wanted > 50
    assert " " not in translations


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--languages xx-en --test-reference train.en", "test.xx has only 7 lines"),
        ("--languages xx-en --monolingual missing", "missing: cannot be read"),
        ("--monolingual bitext", "marks a bitext"),
        ("--languages xx-en --decoder-conf cdec.ini", "is for tokenised text"),
        ("--monolingual train.en --decoder-conf cdec.ini", "--monolingual is for"),
    ],
)
def test_bad_inputs_are_refused_before_the_model_is_built(toy, flags, message):
    write_raw_parts(Path(), 30)
    refused(f"{TUNE} {flags}", message)
    assert not Path("work").exists()


def test_13a_word_by_word_is_13a():
    generator, parts = random.Random(1), ["a", "7", " ", " ", "\u00a0", "&amp;", "<skipped>", *".,-'(/"]
    for _ in range(3000):
        line = "".join(generator.choices(parts, k=7))
        assert tokenizer("13a")(line).split() == Tokenizer13a()(line).split()


def test_score_gives_every_metric_as_sacrebleu_does():
    hypotheses, references = ["The dog sees a cat, too."], ["The dog sees a cat too."]
    done = run(f"shardtune score - -r {write('references', references[0])} -m bleu -m chrf", given=hypotheses[0])
    assert [line.split()[0] for line in done.stdout.splitlines()[::2]] == ["BLEU", "chrF2"]
    assert f"BLEU = {sacrebleu.corpus_bleu(hypotheses, [references]).score:.2f}" in done.stdout
    refused(f"shardtune score references -r {write('references', '狗看见猫。')}", "give --tokenize zh")


def test_the_table_and_the_report_show_length_ratio_unknown_words_and_scores_by_length():
    write_raw_parts(Path(), 120)
    first = lines_of("dev.xx")[0]
    append("dev.xx", f"{'Qq ' * 60}\n")
    append("dev.en", f"{'Qq ' * 90}\n")
    table = run(f"{TUNE} --languages xx-en").stderr
    translations = run("shardtune translate -c work -w work/weights.0.gz dev.xx").stdout.splitlines()
    references = lines_of("dev.en")
    ratio = sacrebleu.corpus_bleu(translations, [references]).ratio
    statistics = history()[-1]["dev_statistics"]
    assert statistics["source words"] == len(re.findall(r"\w+|\S", Path("dev.xx").read_text()))
    assert 60 <= statistics["unknown words"] < 80
    assert f"{ratio:.3f}    {statistics['unknown words'] / statistics['source words']:.1%}" in table
    page = run("shardtune report work -o -").stdout
    long = f"{sacrebleu.corpus_bleu(translations[-1:], [references[-1:]]).score:.2f}"
    assert re.search(rf"over 50</td><td>1</td><td>[\d.]+</td><td>{long}</td><td>0.667</td><td>100.0%", page)
    assert ">start</text>" in page and first.split()[1] in page and "￭" not in page.partition("Samples")[2]
    refused("shardtune report work -o work/run.json", "is also an input")
