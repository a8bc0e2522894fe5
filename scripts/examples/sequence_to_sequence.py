"""A sequence-to-sequence model with buckets, Adam, a warm-up, clipping, the plateau schedule and BLEU at checkpoints.

The data is made up: the translation of a sentence has another word for each word, in the opposite order.
"""

import random
from collections.abc import Iterable, Mapping

import torch
from sacrebleu import BLEU
from torch import Tensor, nn

import pipeline

PADDING, END, WORDS = 0, 1, 12

Pair = tuple[list[int], list[int]]


def padded(rows: Iterable[list[int]]) -> Tensor:
    return nn.utils.rnn.pad_sequence([torch.tensor([*row, END]) for row in rows], batch_first=True)


def text(row: list[int]) -> str:
    return " ".join(map(str, row[: [*row, END].index(END)]))


class Network(nn.Module):
    """Two GRUs, with attention."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.source, self.target = nn.Embedding(WORDS, width), nn.Embedding(WORDS, width)
        self.encoder, self.decoder = (nn.GRU(width, width, batch_first=True) for _ in range(2))
        self.words = nn.Linear(2 * width, WORDS)

    def forward(self, sources: Tensor, before: Tensor) -> Tensor:
        """The scores of the word that follows each of `before`."""
        encoded, is_word = self.encoder(self.source(sources))[0], sources != PADDING
        last = encoded[torch.arange(len(sources)), is_word.sum(1) - 1]
        states, _ = self.decoder(self.target(before), last[None])
        attention = (states @ encoded.mT).masked_fill(~is_word[:, None], -torch.inf).softmax(-1)
        scores: Tensor = self.words(torch.cat([states, attention @ encoded], -1))
        return scores

    def translate(self, sources: Tensor) -> Tensor:
        words = torch.full_like(sources[:, :1], END)
        for _ in range(2 * sources.shape[1]):
            words = torch.cat([words, self(sources, words)[:, -1:].argmax(-1)], 1)
        return words[:, 1:]


class Translator(pipeline.TorchTrainer):
    measure = "BLEU"

    def module(self) -> Network:
        return Network()

    def optimizer(self, module: Network) -> torch.optim.Optimizer:
        return torch.optim.Adam(module.parameters(), 0.02)

    def scheduler(self, optimizer: torch.optim.Optimizer) -> torch.optim.lr_scheduler.LRScheduler:
        return torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=0.1, total_iters=20)

    def length(self, example: Pair) -> int:
        return len(example[0])

    def collate(self, examples: list[Pair]) -> list[Tensor]:
        return [padded(side) for side in zip(*examples, strict=True)]

    def loss(self, module: Network, batch: list[Tensor]) -> Tensor:
        sources, targets = batch
        before = nn.functional.pad(targets[:, :-1], (1, 0), value=END)
        return nn.functional.cross_entropy(module(sources, before).mT, targets, ignore_index=PADDING)

    def statistics(self, module: Network, batch: list[Tensor]) -> dict[str, float]:
        """BLEU is no mean of batches, but its counts add up."""
        found, wanted = ([text(row) for row in rows.tolist()] for rows in (module.translate(batch[0]), batch[1]))
        bleu = BLEU(tokenize="none").corpus_score(found, [wanted])
        counts = {f"right {n}": bleu.counts[n] for n in range(4)} | {f"all {n}": bleu.totals[n] for n in range(4)}
        return {**counts, "words": bleu.sys_len, "reference": bleu.ref_len}

    def score(self, statistics: Mapping[str, float]) -> float:
        right, total = ([int(statistics[f"{kind} {n}"]) for n in range(4)] for kind in ("right", "all"))
        return BLEU.compute_bleu(right, total, int(statistics["words"]), int(statistics["reference"])).score


def made_up(count: int, seed: int) -> list[Pair]:
    pick = random.Random(seed)
    sources = [pick.choices(range(2, WORDS), k=pick.randint(3, 7)) for _ in range(count)]
    return [(source, [WORDS + 1 - word for word in reversed(source)]) for source in sources]


def show(epoch: pipeline.Epoch) -> None:
    if epoch.dev is not None:
        print(f"update {epoch.updates}: BLEU {epoch.dev:.1f}")


def main() -> None:
    result = pipeline.tune(
        trainer=Translator,
        input=made_up(2000, 1),
        dev=made_up(100, 2),
        epochs=4,
        clip_gradient=1,
        valid_every_updates=50,
        schedule="plateau",
        reduce_after=1,
        patience=3,
        callback=show,
    )
    print(f"the best checkpoint has a BLEU of {result.dev:.1f}")


if __name__ == "__main__":
    main()
