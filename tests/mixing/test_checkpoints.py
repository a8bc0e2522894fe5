import argparse
import json
import os
import resource
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import scipy.sparse
import torch
from harness import refused, run, write

import mixing
from mixing import average, trees
from mixing.checkpoints import pickled, streamed
from pipeline import InputError

SUFFIXES = [".pt", ".safetensors", ".npz"]


class Net(torch.nn.Module):
    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.embed, self.norm = torch.nn.Embedding(7, 4), torch.nn.BatchNorm1d(4)
        self.out, self.half_ = torch.nn.Linear(4, 7), torch.nn.Linear(3, 2).bfloat16()
        self.out.weight = self.embed.weight
        self.register_buffer("mask", torch.full((3, 3), -torch.inf).triu(1) + 1e-3)
        self.register_buffer("allowed", torch.eye(2, dtype=torch.bool))
        self.register_buffer("turned", torch.rand(2, 3).T)
        for _ in range(seed):
            self.norm(torch.randn(5, 4) * 1e-3)


def checkpoint(seed):
    groups = [{"lr": 0.1, "betas": (0.9, 0.99), "params": [0, 1], "fused": None}]
    state = {"state": {0: {"step": torch.tensor(float(seed))}}, "param_groups": groups}
    return {"model": Net(seed).state_dict(), "optimizer": state, "epoch": seed, "loss": seed / 2, "name": f"run {seed}"}


def assert_same(found, wanted):
    def described(name, leaf):
        return (type(leaf), leaf.dtype, leaf.tolist()) if torch.is_tensor(leaf) else leaf

    assert trees.mapped(found, described) == trees.mapped(wanted, described)
    assert trees.ties(trees.leaves(found)) == trees.ties(trees.leaves(wanted))


def test_state_dicts_mix_into_one_that_keeps_types_ties_and_buffers():
    nets = [Net(seed).state_dict() for seed in (1, 2, 6)]
    mixed = mixing.mix(iter(nets), shard_weights=[1, 1, 2])
    Net(0).load_state_dict(mixed)
    for name in ("embed.weight", "half_.weight", "norm.running_var", "turned"):
        wanted = (nets[0][name].double() + nets[1][name] + 2 * nets[2][name].double()) / 4
        assert torch.equal(mixed[name], wanted.to(nets[0][name].dtype))
    assert mixed["out.weight"] is mixed["embed.weight"]
    assert mixed["norm.num_batches_tracked"] == 6
    assert all(torch.equal(mixed[name], nets[0][name]) for name in ("mask", "allowed"))


def test_selection_counts_tied_weights_once_and_leaves_buffers_alone():
    nets = [Net(seed).state_dict() for seed in (1, 2)]
    whole, cut = mixing.mix(nets), mixing.mix(nets, "l2 select_k 5")
    assert all(torch.equal(cut[name], whole[name]) for name in ("mask", "norm.running_mean", "norm.running_var"))
    assert cut["embed.weight"].count_nonzero() == 5


def test_plain_values_of_a_nested_checkpoint():
    mixed = mixing.mix(map(checkpoint, (1, 4)))
    assert (mixed["epoch"], mixed["loss"], mixed["name"]) == (4, 1.25, "run 1")
    assert mixed["optimizer"]["param_groups"] == checkpoint(1)["optimizer"]["param_groups"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_checkpoint_reads_back_exactly(suffix):
    mixing.save(checkpoint(1), f"a{suffix}")
    assert_same(mixing.load(f"a{suffix}"), checkpoint(1))


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_sparse_matrices_and_nested_arrays_mix_and_read_back(suffix):
    models = [
        {"coef": scipy.sparse.csc_matrix(np.array(rows, np.float32)), "more": {"b": np.array([rows[0][0] / 8])}}
        for rows in ([[1, 0], [0, 8]], [[3, 4], [0, 0]])
    ]
    mixing.save(mixing.mix(models, "l2 select_k 2"), f"a{suffix}")
    mixed = mixing.load(f"a{suffix}")
    assert (type(mixed["coef"]), mixed["coef"].dtype) == (scipy.sparse.csc_matrix, np.float32)
    assert (mixed["coef"].toarray().tolist(), mixed["more"]["b"].tolist()) == ([[0, 2], [0, 4]], [0])
    assert mixing.mix(model["coef"] for model in models).toarray().tolist() == [[2, 2], [0, 4]]


@pytest.mark.parametrize(("source", "target"), [*zip(SUFFIXES, SUFFIXES, strict=True), (".pt", ".safetensors")])
def test_averaging_piece_by_piece_equals_mixing(source, target, monkeypatch):
    monkeypatch.setattr(streamed, "_PIECE", 5), monkeypatch.setattr(pickled, "_MOST_MAPPED", 100)
    for seed in (1, 2, 3):
        mixing.save(checkpoint(seed), f"{seed}{source}")
    average.average_files([f"{seed}{source}" for seed in (1, 2, 3)], f"mean{target}", [1, 2, 4])
    assert_same(mixing.load(f"mean{target}"), mixing.mix(map(checkpoint, (1, 2, 3)), shard_weights=[1, 2, 4]))


def test_our_safetensors_are_the_librarys_also_in_parts():
    state = {name: tensor.contiguous().clone() for name, tensor in Net(1).state_dict().items()}
    mixing.save(Net(1).state_dict(), "ours.safetensors")
    assert_same(safetensors.torch.load_file("ours.safetensors"), state)
    parts = {name: f"model-{len(name) % 2}.safetensors" for name in state}
    for part in set(parts.values()):
        safetensors.torch.save_file({name: state[name] for name in state if parts[name] == part}, part)
    write("model.safetensors.index.json", json.dumps({"weight_map": parts}))
    assert_same(mixing.load("."), state)
    Path("model-1.safetensors").unlink()
    with pytest.raises(InputError, match=r"model-1\.safetensors: .*No such file"):
        mixing.load("model.safetensors.index.json")


class Harmful:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("as_archive", [True, False])
def test_no_code_in_a_file_runs(as_archive):
    for content, message in (({"x": Harmful()}, "could run code"), (argparse.Namespace(x=Harmful()), "could run code")):
        torch.save(content, "a.pt", _use_new_zipfile_serialization=as_archive)
        with pytest.raises(InputError, match=message):
            mixing.load("a.pt")
    assert not Path("ran").exists()
    torch.save(checkpoint(1), "model.bin", _use_new_zipfile_serialization=as_archive)
    assert_same(mixing.load("model.bin"), checkpoint(1))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_checkpoint_is_refused_by_name(suffix):
    mixing.save(Net(1).state_dict(), f"a{suffix}")
    content = Path(f"a{suffix}").read_bytes()
    for size in (0, 6, 100, len(content) - 1):
        with pytest.raises(InputError, match=f"cut{suffix}: "):
            mixing.load(write(f"cut{suffix}", content[:size]))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"w": np.array([1.0, -np.inf])}, "b.npz: the array 'w' holds a value that is not finite"),
        ({"w": np.zeros(3)}, r"b.npz: the array 'w' has shape \(3,\)"),
        ({"v": np.zeros(2)}, "b.npz: the array 'v' is missing"),
    ],
)
def test_models_that_do_not_fit_leave_the_output_as_it_was(other, message):
    mixing.save({"w": np.zeros(2)}, "a.npz"), mixing.save(other, "b.npz"), write("mean.npz", "earlier")
    with pytest.raises(InputError, match=message):
        average.average_files(["a.npz", "b.npz"], "mean.npz", None)
    assert Path("mean.npz").read_text() == "earlier"


@pytest.mark.slow
def test_the_command_averages_weight_files_and_lists_of_arrays():
    (
        write("a", "x 1\n"),
        write("b", "x 5\ny 4\n"),
        mixing.save([np.ones(2)], "a.npz"),
        mixing.save([np.zeros(2)], "b.npz"),
    )
    assert run("shardtune average a b -o - --weights 3,1").stdout == "x 2\ny 1\n"
    run("shardtune average a.npz b.npz -o c.npz")
    assert mixing.load("c.npz")[0].tolist() == [0.5, 0.5]
    refused("shardtune average a b -o a", "also an input")
    refused("shardtune average a b -o c --weights 1", "1 number(s) for 2")
    refused("shardtune average a.npz b -o c.npz", "b: holds sparse weights")


@pytest.mark.slow
def test_the_average_of_two_fine_tuned_hugging_face_models_loads_in_transformers():
    from transformers import AutoModelForCausalLM, GPT2Config

    config, models = GPT2Config(vocab_size=50, n_positions=8, n_embd=8, n_layer=1, n_head=2), []
    for seed in (1, 2):
        torch.manual_seed(0)
        models.append(model := AutoModelForCausalLM.from_config(config))
        words = torch.arange(seed, seed + 6)[None]
        model(words, labels=words).loss.backward()
        torch.optim.SGD(model.parameters(), 0.1).step()
        model.save_pretrained(f"tuned{seed}", max_shard_size=2000 * seed**4)
    run("shardtune average tuned1 tuned2 -o mean")
    mean = AutoModelForCausalLM.from_pretrained("mean")
    assert torch.allclose(mean.lm_head.weight, (models[0].lm_head.weight + models[1].lm_head.weight) / 2)
    assert mean.lm_head.weight is mean.transformer.wte.weight


def test_a_pytorch_file_has_the_right_checksums_and_can_be_mapped():
    for seed in (1, 2):
        torch.save({**checkpoint(seed), "none": torch.zeros(0), "args": argparse.Namespace(lr=seed)}, f"{seed}.ckpt")
    average.average_files(["1.ckpt", "2.ckpt"], "mean.ckpt", None)
    with zipfile.ZipFile("mean.ckpt") as archive:
        assert archive.testzip() is None
    with torch.serialization.safe_globals([argparse.Namespace]):
        mean = torch.load("mean.ckpt", mmap=True)
    assert mean["args"].lr == 1
    assert_same(mean["model"], mixing.mix(Net(seed).state_dict() for seed in (1, 2)))
    average.average_files(["1.ckpt", "2.ckpt"], "mean.safetensors", None)
    assert mixing.load("mean.safetensors")["args"] == {"lr": 1}


def test_a_pytorch_model_in_parts_is_read_by_its_folder():
    Path("a").mkdir()
    torch.save({"v": torch.ones(2)}, "a/one.bin"), torch.save({"w": torch.zeros(3)}, "a/two.bin")
    write("a/pytorch_model.bin.index.json", json.dumps({"weight_map": {"v": "one.bin", "w": "two.bin"}}))
    average.average_files(["a", "a"], "mean", None)
    assert os.listdir("mean") == ["model.safetensors"]  # noqa: PTH208
    assert_same(mixing.load("mean"), {"v": torch.ones(2), "w": torch.zeros(3)})
    with pytest.raises(InputError, match="also an input"):
        average.average_files(["a/pytorch_model.bin.index.json"] * 2, "a/two.bin", None)


def test_the_files_of_scipy_average_to_one_that_it_loads():
    for name, rows in (("a", [[2.0, 0], [0, 2]]), ("b", [[0, 4.0], [4, 0]])):
        scipy.sparse.save_npz(f"{name}.npz", scipy.sparse.csc_array(rows))
    average.average_files(["a.npz", "b.npz"], "mean.npz", None)
    assert scipy.sparse.load_npz("mean.npz").toarray().tolist() == [[1, 2], [2, 1]]


def test_a_header_that_claims_too_much_is_refused_by_name():
    text = b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    write("deep.safetensors", len(text).to_bytes(8, "little") + text)
    with zipfile.ZipFile("huge.npz", "w") as archive, archive.open("w.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**11,)})
    for name in ("deep.safetensors", "huge.npz"):
        with pytest.raises(InputError, match=f"{name}: not a readable"):
            mixing.load(name)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_write_that_fails_gives_its_cause_and_leaves_nothing(suffix):
    model, limits = {"w": torch.ones(100_000)}, resource.getrlimit(resource.RLIMIT_FSIZE)
    mixing.save(model, "a.npz"), Path("out").mkdir()
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"too large: 'out/m{suffix}'"):
            average.average_files(["a.npz"] * 2, f"out/m{suffix}", None)
        with pytest.raises(OSError, match="too large"):
            mixing.save(model, f"out/m{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(Path("out").iterdir())


def test_a_sparse_matrix_past_the_limit_of_a_selection_is_refused():
    with pytest.raises(InputError, match="past the limit"):
        mixing.mix([{"w": scipy.sparse.csr_array((2, 2**30 + 1))}], "l2 select_k 1")
