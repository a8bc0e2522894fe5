"""The workers of one epoch, which sum their tensors through `torch.distributed`."""

import os
import socket
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, distributed

from pipeline.pytorch.devices import device_for
from shards.errors import RunError
from shards.executors.protocol import Exchange


@dataclass(frozen=True)
class Group:
    """Every worker must call the same methods in the same order."""

    exchange: Exchange  # for small messages, one for each shard that this worker holds
    shards: int  # that this worker holds
    workers: int
    device: torch.device

    def add_up(self, tensor: Tensor) -> None:
        """Replace the tensor by its sum over all workers."""
        if self.workers == 1:
            return
        try:
            distributed.all_reduce(tensor)
        except RuntimeError as error:
            self.exchange([None] * self.shards)  # if another worker has failed, this one ends here, and that says why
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


@contextmanager
def joined(exchange: Exchange, shards: int, wanted_device: str, folder: Path) -> Iterator[Group]:
    """Meet the other workers, through a file in `folder`. NCCL serves if each has a GPU of its own, and else Gloo."""
    gpus = 0 if wanted_device == "cpu" else torch.cuda.device_count()
    own = os.urandom(8).hex(), socket.gethostname(), gpus
    workers = list(dict.fromkeys(exchange([own] * shards)))
    hosts, rank = [host for _, host, _ in workers], workers.index(own)
    group = Group(exchange, shards, len(workers), device_for(wanted_device, hosts[:rank].count(own[1])))
    if len(workers) == 1:
        yield group
        return
    if len(set(hosts)) == 1:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")  # so that no other machine can connect
    backend = "nccl" if all(hosts.count(host) <= count for _, host, count in workers) else "gloo"
    store = distributed.FileStore(str(folder / f"group-{workers[0][0]}"), len(workers))  # type: ignore[attr-defined]
    distributed.init_process_group(backend, store=store, rank=rank, world_size=len(workers))
    try:
        yield group
        exchange([None] * shards)  # nobody hangs up on a worker that is still receiving
    finally:
        distributed.destroy_process_group()
