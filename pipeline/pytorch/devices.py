"""Where PyTorch computes."""

import errno
import itertools
import socket
from collections.abc import Sequence
from functools import cache

import torch

from shards.errors import InputError


def gpu_name(number: int) -> str:
    """The same for all processes, whichever GPUs each of them sees."""
    return str(torch.cuda.get_device_properties(number).uuid)


def claim(gpus: Sequence[str]) -> tuple[int, socket.socket]:
    """The number of the GPU that the fewest processes of this machine have claimed, and the claim itself.

    A claim is the name of a socket that never listens. It needs no file, and it ends with its process.
    """
    held = socket.socket(socket.AF_UNIX)
    for turn, (number, gpu) in ((turn, each) for turn in itertools.count() for each in enumerate(gpus)):
        try:
            held.bind(f"\0shardtune/{gpu}/{turn}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            return number, held
    raise AssertionError


@cache
def _own_gpu() -> tuple[int, socket.socket]:
    return claim([gpu_name(number) for number in range(torch.cuda.device_count())])


def device_for(wanted: str) -> torch.device:
    """A process keeps one GPU for all its tasks, and shares it only if there are more processes than GPUs."""
    if wanted == "cpu" or not torch.cuda.is_available():
        if wanted == "cuda":
            raise InputError(f"--device cuda: PyTorch sees no GPU on {socket.gethostname()}")
        return torch.device("cpu")
    torch.cuda.set_device(number := _own_gpu()[0])
    return torch.device("cuda", number)
