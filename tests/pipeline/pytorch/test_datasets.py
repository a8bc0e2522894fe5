"""Data as it is: datasets and arrays, their order, and how a run knows them again."""

import dataclasses
import json
import pickle
import stat
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import TRAINERS, write
from networks import Normed, digits, distance, tune
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset, default_collate

import pipeline
from pipeline.pytorch import datasets
from pipeline.pytorch.batches import batch_of, moved
from shards.corpus import Line


class Mean(pipeline.TorchTrainer):
    """Notes the first number of each example."""

    def module(self):
        return nn.ParameterDict({"mean": torch.zeros(())})

    def loss(self, module, batch):
        rows = next(iter(batch.values())) if isinstance(batch, dict) else batch[0] if isinstance(batch, list) else batch
        with Path("batches").open("a") as file:
            print(rows[:, 0].tolist(), file=file)
        return (rows - module["mean"]).square().mean()


def batches():
    found = [json.loads(line) for line in Path("batches").read_text().splitlines()]
    Path("batches").unlink()
    return found


def rows(count=12):
    return np.arange(count, dtype=np.float32)[:, None].repeat(3, 1)


class FromFile(Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        return np.load("rows.npy")[index]


FORMS = {
    "array": lambda table: table,
    "tensor": torch.from_numpy,
    "tensors": lambda table: TensorDataset(torch.from_numpy(table), torch.zeros(12)),
    "subset": lambda table: Subset(torch.from_numpy(table), range(12)),
    "dicts": lambda table: [{"row": row, "name": "a"} for row in table],
    "mapped": lambda table: np.load("rows.npy", mmap_mode="r+"),
    "read late": lambda table: FromFile(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_pass_has_all_examples_in_a_new_order_and_a_changed_one_is_noticed(form):
    def call(table, epochs):
        np.save("rows.npy", table)
        return tune(trainer=Mean, input=FORMS[form](table), epochs=epochs, batch_size=6, shards=2)

    call(rows(), 1), call(rows(), 2)
    first, second = np.reshape(batches(), (2, 12)).tolist()
    assert sorted(first) == sorted(second) == list(range(12)) and first != second
    assert not list(Path("work").rglob("*.dataset"))
    (changed := rows())[11, 2] = 0.5
    with pytest.raises(pipeline.InputError, match="the train input has changed"):
        call(changed, 2)


@pytest.mark.parametrize("form", FORMS)
def test_a_batch_is_the_default_collation(form):
    np.save("rows.npy", rows())
    dataset, trainer = FORMS[form](rows()), Mean()
    trainer.device = torch.device("cpu")
    found = batch_of([Line(index, b"") for index in (7, 2)], trainer, dataset)
    assert repr(found) == repr(default_collate([dataset[7], dataset[2]]))


def test_digits_that_are_sorted_by_class_are_learned():
    train, dev = digits()
    assert tune(trainer=Normed, input=sorted(train), dev=dev, epochs=2, learning_rate=0.01).dev > 0.9


@pytest.mark.parametrize(
    "place", ["FRAMES = np.load('frames.npy')", "    def __init__(self):\n        np.load('frames.npy')"]
)
def test_a_changed_file_that_the_trainer_reads_is_another_run(place):
    line = (Path(__file__).parents[2] / "stored/2/line.py").read_text()
    options = {"trainer": write("line.py", f"import numpy as np\n{line}\n{place}\n") + ":Line", "input": ["0", "1"]}
    for epochs in (1, 2):
        np.save("frames.npy", rows())
        tune(**options, epochs=epochs)
    np.save("frames.npy", rows() + 1)
    with pytest.raises(pipeline.InputError, match=r"the file frames\.npy, which the trainer reads, has changed"):
        tune(**options, epochs=2)


@pytest.mark.parametrize("noise", [lambda: torch.rand(3), lambda: np.random.default_rng().random(3)])
def test_a_dataset_that_draws_random_numbers_does_so_in_each_pass_and_resumes(noise):
    class Noisy(Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return noise()

    for epochs in (1, 2):
        tune(trainer=Mean, input=Noisy(), epochs=epochs)
    assert len(set(np.ravel(batches()))) == 8


class Bucketed(Mean):
    def length(self, example):
        return len(example)

    def collate(self, examples):
        return torch.tensor([[float(len(example))] for example in examples])


@pytest.mark.parametrize("options", [{}, {"shards": 3}, {"shards": 2, "sync": "all-reduce"}], ids=str)
@pytest.mark.parametrize("make", [lambda size: "x" * size, np.zeros], ids=["text", "dataset"])
def test_a_batch_holds_examples_of_like_length_and_batches_come_in_no_order(make, options):
    sizes = np.random.RandomState(0).randint(1, 100, 1003)
    tune(trainer=Bucketed, input=[make(size) for size in sizes], epochs=1, batch_size=8, **options)
    seen = batches()
    assert sorted(np.concatenate(seen)) == sorted(sizes)
    assert max(map(np.ptp, seen)) <= 5
    assert abs(np.corrcoef(list(map(max, seen)), range(len(seen)))[0, 1]) < 0.3


def test_arrays_of_any_layout_reach_a_worker_unchanged_and_views_are_not_blown_up():
    table = np.random.RandomState(0).rand(1000, 6)
    np.save("table.npy", table)
    tensor, mapped = torch.from_numpy(table), np.load("table.npy", mmap_mode="r")
    arrays = [table[:9, :5], table[:9].T, table[8::-1], table[:9, 0], table[:0], np.array(3), np.array(["a", "bc"])]
    arrays += [mapped, mapped[5:, 2], mapped[:3] + 1, np.array([None, 1])]
    tensors = [
        tensor[:, :1].clone().unfold(0, 100, 1),
        tensor[:9].T.bfloat16(),
        tensor[:9] > 0.5,
        tensor[0].expand(999, 6),
    ]
    with Path("packed").open("wb") as file:
        datasets.Packed(arrays + tensors, "input").write(file)
    assert Path("packed").stat().st_size < table.nbytes / 3
    for given, found in zip(arrays + tensors, datasets.load(Path("packed")), strict=True):
        assert (found.dtype, found.shape, found.tolist()) == (given.dtype, given.shape, given.tolist())
    datasets.load(Path("packed"))[0][:] = 0
    assert datasets.load(Path("packed"))[0].all()


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_the_copy_is_private_and_one_that_is_found_in_the_folder_is_never_unpickled():
    def stop(epoch):
        modes = [path.stat().st_mode for path in (Path("work/prepared"), Path("work/prepared/train.dataset"))]
        assert not any(mode & (stat.S_IRWXG | stat.S_IRWXO) for mode in modes)
        raise KeyboardInterrupt

    options = {"trainer": Mean, "input": rows(), "epochs": 2}
    with pytest.raises(KeyboardInterrupt):
        tune(stop, **options)
    write("work/prepared/train.dataset", pickle.dumps(Trap()) + bytes(8))
    assert distance(tune(**options).weights, tune(**options, work_dir="whole").weights) == 0
    with pytest.raises(pipeline.InputError, match="no input may have a name"):
        tune(trainer=Mean, input=write("lines.given-dataset", "1\n"))
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input": (rows(), rows())}, "tuple of columns"),
        ({"input": DataLoader(rows())}, "a dataset with __getitem__ and __len__"),
        ({"input": TensorDataset(torch.zeros(0))}, "input has no examples"),
        ({"input": [np.zeros(2), np.zeros(3)]}, r"needs collate\(\)"),
        ({"input": [(n for n in "a")]}, "input cannot be sent to the workers"),
        ({"input": rows(), "shards": 0}, "not a dataset"),
        ({"input": rows(), "refine": 5}, "--refine cannot apply"),
        ({"input": rows(), "trainer": f"{TRAINERS}:Regression"}, "only a TorchTrainer"),
    ],
)
def test_data_that_cannot_serve_is_refused(options, message):
    with pytest.raises(pipeline.InputError, match=message):
        tune(**{"trainer": Mean} | options)


def test_every_tensor_of_a_batch_is_moved():
    @dataclasses.dataclass(frozen=True)
    class Frames:
        values: torch.Tensor

    one, pair = torch.ones(1), namedtuple("Pair", "source name")
    packed = nn.utils.rnn.pack_sequence([one])
    batch = moved({"pair": pair(one, "a"), "rest": [Frames(one), (one, 3), packed]}, torch.device("meta"))
    frames, (tensor, number), packed = batch["rest"]
    assert all(each.is_meta for each in (batch["pair"].source, frames.values, tensor, packed.data))
    assert (batch["pair"].name, number, packed.batch_sizes.is_cpu) == ("a", 3, True)
