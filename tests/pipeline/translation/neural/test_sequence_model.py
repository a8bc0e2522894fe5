"""`--neural`."""

import gzip
import json
import sys
from pathlib import Path

import pytest
import torch
from harness import ROOT, final, refused, run, unzipped, write

import mixing
from pipeline.translation.neural import FEATURES
from pipeline.translation.neural.examples import Pieces, Size, tensors
from pipeline.translation.neural.network import Network
from pipeline.translation.neural.rescorer import Rescorer, save_model


def test_a_lists_shared_prefixes_get_the_probabilities_that_training_sees():
    candidates = [b"a dog runs", b"a dog", b"a dog runs fast", b"the dog runs", b"", "a ü".encode()]
    pieces = Pieces.learn([(b"ein hund rennt", candidate) for candidate in candidates[:4]], size := Size.of(10))
    torch.manual_seed(1)
    network = Network(shape := pieces.shape(size._replace(layers=2))).eval()
    save_model(Path("model"), shape, pieces, network.state_dict())
    forward, backward = Rescorer(Path("model"), torch.device("cpu"))._scores(b"ein hund", candidates)
    for candidate, found in zip(candidates, forward + backward, strict=True):
        source, target = pieces.source.encode("ein hund"), pieces.target.encode(candidate)
        mean = network.loss(*tensors([(source, target)])).item()
        assert found == pytest.approx(-mean * 2 * (len(target) + 1), rel=1e-5)


def test_the_model_is_tuned_on_dev_alone_and_translate_reranks_with_it():
    """Poor starting weights, which no line search mends, leave the sequence model something to gain."""
    run([sys.executable, ROOT / "scripts/toy_bitext.py", 300])
    write("start", "EgivenFCoherent -0.15\nPassThrough -1\nWordPenalty -0.2\nGlue 0.02\nCountEF 0.05\n")
    write("dev.gz", gzip.compress(b"".join(unzipped("dev.gz").splitlines(keepends=True)[:25])))
    command = "parallelize -i train.gz --dev dev.gz -w start -e 1 --sample 4 -p 1 --line-search false"
    run(command)
    before, plain = dict(mixing.load("work/weights.0.gz")), json.loads(Path("work/result.json").read_text())["dev"]
    told = run(f"{command} --neural").stderr
    assert "training the sequence model" in told and told.count("final weights:") == 1
    assert "without --dev" not in told and "learning_rate=0.001" not in told
    assert mixing.load("work/weights.0.gz") == before and not before.keys() & FEATURES
    assert mixing.load("work/weights.final.gz").keys() & FEATURES[:2]

    sources, references = zip(*(line.split(" ||| ") for line in unzipped("dev.gz").decode().splitlines()), strict=True)
    translations = run("shardtune translate -c work -p 2", given="\n".join(sources)).stdout
    printed = run(f"shardtune score - -r {write('references', chr(10).join(references))}", given=translations).stdout
    assert float(printed.split()[2]) == pytest.approx(json.loads(Path("work/result.json").read_text())["dev"], abs=0.01)
    assert float(printed.split()[2]) > plain + 5

    weights = final()
    assert "training the sequence model" not in run(f"{command} --neural").stderr
    assert final() == weights
    model = next(Path("work").glob("**/neural.bin"))
    model.write_bytes(model.read_bytes()[:-100] + bytes(100))
    refused("shardtune translate -c work", "neural.bin", given=sources[0])


def test_it_needs_dev_and_a_bitext(toy):
    refused("parallelize -i bitext --neural", "--neural", "--dev")
    refused("parallelize --nbest nbest -i bitext --dev bitext --dev-nbest nbest --neural", "--neural")
