"""What `decoder_command` is given, and what becomes of its lists."""

import gzip
import shutil
from pathlib import Path

import pytest
import sacrebleu
from harness import history, script, write
from inline import tune_inline

import pipeline
from shards.errors import Transient

# Like cdec, it aborts on a tiny file of weights and does not count empty lines.
LIKE_CDEC = r"""
[ "$(wc -c < "$1")" -ge 5 ] || exit 134
cp "$1" seen.weights
tee seen.source | LC_ALL=C awk 'NF { print n+0 " ||| " $0 " ||| " $1 "=1 ||| 0"; print n++ " ||| no ||| bad=1 ||| 0" }'
"""


@pytest.fixture
def tune():
    script("decoder", LIKE_CDEC)
    write("bitext", "a b ||| a b\nc ||| c\n")

    def call(command="./decoder {weights}", **options):
        return tune_inline(**{"input": "bitext", "epochs": 2, "decoder_command": command} | options)

    return call


def test_a_decoder_like_cdec_gets_weights_and_no_empty_line(tune):
    write("bitext", "a b ||| a b\n\nskipped |||\nc ||| c\n")
    result = tune()
    assert result.weights["c"] > 0 > result.weights["bad"]
    assert result.history[0].statistics["gold"] > 0.9  # the first sentence alone has 0.61


def test_the_encoding_holds_both_ways(tune):
    write("bitext", "été ||| été\n".encode("latin-1"))
    assert tune(encoding="latin-1").weights["été"] > 0
    assert Path("seen.source").read_bytes() == "été\n".encode("latin-1")
    assert "été ".encode("latin-1") in Path("seen.weights").read_bytes()


@pytest.mark.parametrize(
    "command",
    ['./decoder "{weights}"', "sh -c './decoder {weights}'", 'w="--weights={weights}"; ./decoder "${w#*=}" < {source}'],
)
def test_any_quoting_works_in_any_folder(tune, command):
    assert tune(command, work_dir='it\'s $(touch ran) "odd"').weights["a"] > 0
    assert not Path("ran").exists()


def test_a_failure_before_a_pipe_counts_and_a_reader_may_stop_early(tune):
    with pytest.raises(Transient, match="3"):
        tune("(./decoder {weights}; exit 3) | cat")
    assert tune("(./decoder {weights}; yes) | head -n 4").weights["a"] > 0


def test_repeated_candidates_do_not_pile_up(tune):
    def size():
        return sum(path.stat().st_size for path in Path("work/prepared").iterdir())

    tune(epochs=3, dev="bitext", unique_kbest=False)
    before = size()
    result = tune(epochs=8, dev="bitext", unique_kbest=False)
    assert [epoch.statistics["candidates"] for epoch in result.history] == [4] * 8
    assert size() == before


def test_candidates_count_as_repeated_only_with_the_same_words_and_features(tune):
    write("bitext", "a ||| a\n")
    write("0", "0 ||| a ||| x=1 y=2 ||| 0\n0 ||| b ||| x=2 ||| 0\n")
    write("1", "0 ||| a ||| y=2 x=1 ||| 7\n0 ||| b ||| x=3 ||| 0\n0 ||| c ||| x=2 ||| 0\n")
    result = tune("cat 0; mv 1 0; : {weights}", unique_kbest=False, epochs=3)
    assert [epoch.statistics["candidates"] for epoch in result.history] == [2, 4, 4]


def test_a_run_of_format_1_goes_on_from_its_outputs(tune):
    tune(epochs=1, unique_kbest=False)
    Path("work/run.files").unlink(), shutil.rmtree("work/prepared"), Path("work/prepared").mkdir()
    write("work/prepared/train.0.output.gz", gzip.compress(b"0 ||| no ||| bad=1 ||| 0\n1 ||| old ||| old=1 ||| 0\n"))
    tune(epochs=3, unique_kbest=False)
    assert [row["statistics"]["candidates"] for row in history()] == [4, 5, 5]


@pytest.mark.parametrize("source", [{"nbest": "lists"}, {"decoder_command": "cat lists; : {weights}"}])
def test_one_starting_weight_for_a_feature_of_two_values_is_refused(source):
    write("lists", "0 ||| a ||| TM0= -1 -2 ||| 0\n0 ||| b ||| TM0= -2 -1 ||| 0\n")
    with pytest.raises(pipeline.InputError, match="has a weight 'TM0', but 'TM0' has 2 value"):
        tune_inline(**source, input=write("bitext", "x ||| a\n"), weights=write("start", "TM0 1\n"))


@pytest.mark.parametrize("source", [{"nbest": "lists", "dev_nbest": "lists"}, {"decoder_conf": "cdec.ini"}])
def test_held_out_words_end_at_a_no_break_space_and_gold_scores_stay_dtrains(source):
    best, reference = "it costs 5 000\N{THIN SPACE}euros a day", "it costs 5\N{NO-BREAK SPACE}000 euros a day"
    write("lists", f"0 ||| {best} ||| f=1 ||| 0\n0 ||| no ||| f=0 ||| 0\n")
    (
        write("cdec.ini", "grammar=grammar\n"),
        write("grammar", f"[X] ||| x ||| {best} ||| f=1\n[X] ||| x ||| no ||| f=0\n"),
    )
    write("bitext", f"x ||| {reference}\n")
    result = tune_inline(**source, input="bitext", dev="bitext", weights=write("start", "f 1\n"), epochs=1, cut=0)
    assert result.dev == pytest.approx(sacrebleu.corpus_bleu([best], [[reference]], tokenize="none").score)
    assert result.history[0].statistics["gold"] < 0.5


def test_bleu_of_a_decoders_raw_text_is_sacrebleus(tune):
    best, references = "A dog, a cat and a bird.", [f"A dog, a cat and {count} birds." for count in range(30)]
    write("bitext", "".join(f"x ||| {reference}\n" for reference in references))
    write("lists", "".join(f"{line} ||| {best} ||| f=1 ||| 0\n{line} ||| no ||| f=0 ||| 0\n" for line in range(30)))
    result = tune("cat lists; : {weights}", dev="bitext", epochs=1)
    assert result.dev == pytest.approx(sacrebleu.corpus_bleu([best] * 30, [references]).score)
