"""Where PyTorch computes."""

import socket

import torch

from shards.errors import InputError


def device_for(wanted: str, turn: int) -> torch.device:
    """The workers of one machine take its GPUs by turns."""
    if wanted == "cpu" or not torch.cuda.is_available():
        if wanted == "cuda":
            raise InputError(f"--device cuda: PyTorch sees no GPU on {socket.gethostname()}")
        return torch.device("cpu")
    torch.cuda.set_device(turn % torch.cuda.device_count())
    return torch.device("cuda", turn % torch.cuda.device_count())
