"""Connectionist temporal classification on utterances of varying length, in mini-batches.

The data is made up: each letter of a word sounds for a few noisy frames, and a pause follows it.
"""

import itertools
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

import pipeline

BLANK, LETTERS, FEATURES = 0, 6, 13

Utterance = tuple[Tensor, Tensor]  # its frames and its letters
Batch = tuple[Tensor, list[int], tuple[Tensor, ...]]  # padded frames, their numbers, and the letters


class Utterances(torch.utils.data.Dataset[Utterance]):
    """A real one would read a recording here."""

    def __init__(self, count: int, seed: int) -> None:
        self.count, self.seed = count, seed
        self.sounds = np.random.default_rng(0).normal(size=(LETTERS, FEATURES))

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Utterance:
        pick = np.random.default_rng([self.seed, index])
        letters = pick.integers(1, LETTERS, pick.integers(2, 7))
        spoken = [sound for letter in letters for sound in [*[letter] * pick.integers(2, 5), BLANK]]
        frames = self.sounds[spoken] + pick.normal(0, 0.4, (len(spoken), FEATURES))
        return torch.tensor(frames, dtype=torch.float32), torch.tensor(letters)


class Recogniser(pipeline.TorchTrainer):
    measure = "words right"

    def module(self) -> nn.Module:
        layers = nn.Conv1d(FEATURES, 32, 3, padding=1), nn.ReLU(), nn.Conv1d(32, LETTERS, 1)
        return nn.Sequential(*layers, nn.LogSoftmax(1))

    def length(self, example: Utterance) -> int:
        return len(example[0])

    def collate(self, examples: list[Utterance]) -> Batch:
        frames, letters = zip(*examples, strict=True)
        return nn.utils.rnn.pad_sequence(list(frames), batch_first=True).mT, [len(each) for each in frames], letters

    def loss(self, module: nn.Module, batch: Batch) -> Tensor:
        frames, lengths, letters = batch
        scores, sizes = module(frames).permute(2, 0, 1), [len(word) for word in letters]
        return nn.functional.ctc_loss(scores, torch.cat(letters), torch.tensor(lengths), torch.tensor(sizes), BLANK)

    def statistics(self, module: nn.Module, batch: Batch) -> dict[str, float]:
        frames, lengths, letters = batch
        paths = (path[:length] for path, length in zip(module(frames).argmax(1).tolist(), lengths, strict=True))
        words = ([letter for letter, _ in itertools.groupby(path) if letter != BLANK] for path in paths)
        right = sum(word == wanted.tolist() for word, wanted in zip(words, letters, strict=True))
        return {"right": right, "all": len(letters)}

    def score(self, statistics: Mapping[str, float]) -> float:
        return statistics["right"] / statistics["all"]


def main() -> None:
    train, dev, test = Utterances(600, 1), Utterances(100, 2), Utterances(100, 3)
    result = pipeline.tune(
        trainer=Recogniser, input=train, dev=dev, test=test, epochs=4, batch_size=16, learning_rate=0.02
    )
    print(f"the share of words that are right on test is {result.test:.3f}")


if __name__ == "__main__":
    main()
