"""An LSTM that classifies lines of text, trained by two workers under all-reduce and under elastic averaging.

usage: lstm_classifier.py [TRAIN DEV], files with lines of a class (0 or 1), a tab and a text. Without them, the task
is made up: does a word have more vowels than other letters?
"""

import random
import sys
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

import pipeline

Batch = tuple[Tensor, Tensor, Tensor]  # padded rows of bytes, their lengths, and their classes


class Network(nn.Module):
    def __init__(self, width: int = 32, classes: int = 2) -> None:
        super().__init__()
        self.bytes = nn.Embedding(256, 16)
        self.lstm = nn.LSTM(16, width, batch_first=True)
        self.classes = nn.Linear(width, classes)

    def forward(self, rows: Tensor, lengths: Tensor) -> Tensor:
        states, _ = self.lstm(self.bytes(rows))
        scores: Tensor = self.classes(states[torch.arange(len(rows)), lengths - 1])
        return scores


class Classifier(pipeline.TorchTrainer):
    measure = "accuracy"

    def module(self) -> Network:
        return Network()

    def collate(self, examples: list[str]) -> Batch:
        classes, texts = zip(*(line.split("\t", 1) for line in examples), strict=True)
        rows = [torch.tensor([*text.encode(), 0]) for text in texts]
        padded, lengths = nn.utils.rnn.pad_sequence(rows, batch_first=True), torch.tensor([len(row) for row in rows])
        return padded, lengths, torch.tensor([int(each) for each in classes])

    def loss(self, module: Network, batch: Batch) -> Tensor:
        rows, lengths, classes = batch
        return nn.functional.cross_entropy(module(rows, lengths), classes)

    def statistics(self, module: Network, batch: Batch) -> dict[str, float]:
        rows, lengths, classes = batch
        return {"right": (module(rows, lengths).argmax(1) == classes).sum(), "all": len(classes)}

    def score(self, statistics: Mapping[str, float]) -> float:
        return statistics["right"] / statistics["all"]


def made_up(count: int, seed: int) -> list[str]:
    pick = random.Random(seed)
    words = ("".join(pick.choices("aeioustnrl", k=pick.choice([3, 5, 7]))) for _ in range(count))
    return [f"{int(2 * sum(letter in 'aeiou' for letter in word) > len(word))}\t{word}" for word in words]


def main(train: Sequence[str], dev: Sequence[str]) -> None:
    for sync in ("all-reduce", "elastic"):
        result = pipeline.tune(
            trainer=Classifier,
            input=train,
            dev=dev,
            shards=2,
            sync=sync,
            learning_rate=0.02,
            patience=2,
            epochs=20,
            work_dir=f"work-{sync}",
        )
        print(f"{sync}: stopped after {len(result.history)} epochs with an accuracy of {result.dev:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:] or (made_up(600, 1), made_up(100, 2)))
