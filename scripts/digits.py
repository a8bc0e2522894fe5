"""A trainer of your own: a small numpy network on scikit-learn's digits, trained by mixing and by all-reduce."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import pipeline

Model = dict[str, np.ndarray]


class Network:
    """A line is a digit and its 64 pixels."""

    measure = "accuracy"

    def __init__(self, hidden: int = 32, rate: float = 0.3) -> None:
        self.hidden, self.rate = hidden, rate

    def initial(self) -> Model:
        first, second = np.random.normal(0, 0.1, (64, self.hidden)), np.random.normal(0, 0.1, (self.hidden, 10))
        return {"first": first, "bias": np.zeros(self.hidden), "second": second}

    def forward(self, lines: list[str], model: Model) -> tuple[np.ndarray, ...]:
        table = np.array([line.split() for line in lines], dtype=float)
        hidden = np.tanh(table[:, 1:] / 16 @ model["first"] + model["bias"])
        return table[:, 0].astype(int), table[:, 1:] / 16, hidden, hidden @ model["second"]

    def direction(self, batch: list[str], model: Model) -> Model:
        """The gradient of the log likelihood, summed over the batch."""
        digits, pixels, hidden, scores = self.forward(batch, model)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        error = np.eye(10)[digits] - odds / odds.sum(axis=1, keepdims=True)
        inner = error @ model["second"].T * (1 - hidden**2)
        return {"first": pixels.T @ inner, "bias": inner.sum(axis=0), "second": hidden.T @ error}

    def train(self, shard: list[str], model: Model) -> tuple[Model, dict[str, float]]:
        for start in range(0, len(shard), 8):
            direction = self.direction(shard[start : start + 8], model)
            model = {name: array + self.rate / 8 * direction[name] for name, array in model.items()}
        return model, {"lines": len(shard)}

    def evaluate(self, shard: list[str], model: Model) -> dict[str, float]:
        digits, _, _, scores = self.forward(shard, model)
        return {"right": float((scores.argmax(axis=1) == digits).sum()), "lines": len(shard)}

    def score(self, statistics: dict[str, float]) -> float:
        return 100 * statistics["right"] / statistics["lines"]


if __name__ == "__main__":
    from sklearn.datasets import load_digits

    table = np.random.RandomState(0).permutation(np.column_stack(load_digits(return_X_y=True)[::-1]))
    with tempfile.TemporaryDirectory() as folder:
        files: dict[str, Any] = {part: Path(folder, part) for part in ("input", "dev", "test")}
        for path, rows in zip(files.values(), np.split(table, [1200, 1500]), strict=True):
            np.savetxt(path, rows, fmt="%d")
        for sync in ("mix", "all-reduce"):
            steps: dict[str, Any] = {"sync": sync, "batch_size": 32, "learning_rate": 0.3, "shards": 4, "epochs": 15}
            result = pipeline.tune(
                None, callback=None, trainer=f"{__file__}:Network", work_dir=Path(folder, sync), **files, **steps
            )
            print(f"{sync}: dev accuracy {result.dev:.1f}, test accuracy {result.test:.1f}")
