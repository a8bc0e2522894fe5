"""Small trainers of a user's own."""

import os
import time
from pathlib import Path

import numpy as np


class Regression:
    """Least squares on lines of `y x1 x2 x3`."""

    def __init__(self, rate=0.05):
        self.rate = rate

    def initial(self):
        return {"w": np.zeros(3)}

    def direction(self, batch, model):
        table = np.array([line.split() for line in batch], float)
        return {"w": (table[:, 0] - table[:, 1:] @ model["w"]) @ table[:, 1:]}

    def train(self, shard, model):
        for line in shard:
            model = {"w": model["w"] + self.rate * self.direction([line], model)["w"]}
        return model, {"updates": len(shard)}

    def evaluate(self, shard, model):
        table = np.array([line.split() for line in shard], float)
        return {"squares": ((table[:, 0] - table[:, 1:] @ model["w"]) ** 2).sum(), "lines": len(shard)}

    def score(self, statistics):
        return -statistics["squares"] / statistics["lines"]


class Climber:
    """Its one weight grows by 1 an epoch. A held-out line lists the score for each whole weight."""

    def train(self, shard, model):
        return {"height": model.get("height", 0.0) + 1}, {}

    def evaluate(self, shard, model):
        return {"score": float(shard[0].split()[int(model.get("height", 0))])}

    def score(self, statistics):
        return statistics["score"]


class Troubled:
    """Counts words. A line such as `die 2` makes trouble the first two times that it is met."""

    def train(self, shard, model):
        for line in shard:
            kind, times = line.split()
            with Path(f"met.{kind}").open("a+") as met:
                met.write(f"{os.getpid()}\n")
                met.seek(0)
                troubled = len(met.readlines()) <= int(times)
            if troubled and kind == "die":
                os.kill(os.getpid(), 9)
            if troubled and kind == "raise":
                print("last words")
                raise KeyError("no luck")
            if troubled and kind == "hang":
                time.sleep(300)
            model[kind] = model.get(kind, 0.0) + 1
        return model, {}

    def direction(self, batch, model):
        return self.train(batch, {})[0]


class Faulty(Regression):
    def __init__(self, fault):
        self.fault = fault

    def train(self, shard, model):
        return {"nan": ({"w": np.full(3, np.nan)}, {}), "shape": ({"w": np.zeros(4)}, {}), "single": model}[self.fault]


class Idle:
    pass
