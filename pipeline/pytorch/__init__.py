"""Training a user's PyTorch module. `api.py` is what the user sees, and `trainer.py` what the driver sees."""

from shards.errors import InputError


def require_torch(purpose: str, device: str) -> None:
    """Refuse a run that would fail only once it comes to need PyTorch, or the GPU that `device` asks for."""
    from mixing.arrays import import_torch  # late, as `import pipeline` does not load numpy

    torch = import_torch(purpose)
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch sees no GPU on this machine")
