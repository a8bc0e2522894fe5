"""An LSTM language model on characters. usage: lstm.py TRAIN DEV, two files with a sentence on each line."""

import sys

import torch
from torch import Tensor, nn

import pipeline

START = END = 10  # a line break
PADDING = -100  # which PyTorch's losses ignore


class Network(nn.Module):
    """Predicts each byte from those before it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bytes = nn.Embedding(256, 32)
        self.lstm = nn.LSTM(32, width, batch_first=True)
        self.next = nn.Linear(width, 256)

    def forward(self, rows: Tensor) -> Tensor:
        scores: Tensor = self.next(self.lstm(self.bytes(rows))[0])
        return scores


class Characters(pipeline.TorchTrainer):
    """The loss is in nats for each byte. As there is no `score`, the loss on DEV chooses the epoch."""

    def module(self) -> Network:
        return Network(width=64)

    def loss(self, module: Network, batch: list[str]) -> Tensor:
        lines = [torch.tensor([START, *line.encode(), END]) for line in batch]
        rows = nn.utils.rnn.pad_sequence(lines, batch_first=True, padding_value=PADDING)
        scores = module(rows[:, :-1].clamp(min=0))
        return nn.functional.cross_entropy(scores.flatten(0, 1), rows[:, 1:].flatten())


if __name__ == "__main__":
    train, dev = sys.argv[1:]
    result = pipeline.tune(trainer=Characters, input=train, dev=dev, shards=2, sync="all-reduce", learning_rate=0.01)
    print(f"held-out loss {result.dev:.3f}")
    torch.save(result.weights, "lstm.pt")
