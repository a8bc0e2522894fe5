import torch

import pipeline


class Line(pipeline.TorchTrainer):
    def module(self):
        return torch.nn.Linear(1, 1)

    def loss(self, module, batch):
        return (module(torch.tensor([[float(line)] for line in batch])) - 1).square().mean()
