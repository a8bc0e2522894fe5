"""The workers of one epoch, which sum their tensors through `torch.distributed`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from shards.errors import RunError
from shards.executors.protocol import Exchange


@dataclass(frozen=True)
class Group:
    """Every worker must call the same methods in the same order."""

    exchange: Exchange  # for small messages, one for each shard that this worker holds
    shards: int  # that this worker holds
    workers: int
    device: torch.device

    def wait(self) -> None:
        """For all workers. If another has failed, this one ends here, and that says why."""
        self.exchange([None] * self.shards)

    def add_up(self, tensor: Tensor) -> None:
        """Replace the tensor by its sum over all workers."""
        if self.workers == 1:
            return
        try:
            distributed.all_reduce(tensor)
        except RuntimeError as error:
            self.wait()
            raise RunError(f"the workers have lost their connection: {error}") from error

    def mean(self, own: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
        """Of each name, over the shards that have it. `own` holds the tensors of this worker's shards."""
        described = self.exchange([{name: (each.shape, each.dtype) for name, each in named.items()} for named in own])
        counts = Counter(name for named in described for name in named)
        forms = dict(sorted((name, form) for named in described for name, form in named.items()))
        dtype = torch.float64 if any(dtype == torch.float64 for _, dtype in forms.values()) else torch.float32
        sizes = [shape.numel() for shape, _ in forms.values()]
        flat = torch.zeros(sum(sizes), dtype=dtype, device=self.device)
        means = {name: part.view(forms[name][0]) for name, part in zip(forms, torch.split(flat, sizes), strict=True)}
        for named in own:
            for name, tensor in named.items():
                means[name] += tensor.detach().to(self.device)
        if sum(sizes):
            self.add_up(flat)
        return {name: total.div_(counts[name]) for name, total in means.items()}
