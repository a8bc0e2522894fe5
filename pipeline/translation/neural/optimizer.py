"""The optimizer of the built-in sequence model."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

_RATE, _DECAY, _MOMENTUM = 0.006, 0.05, 0.95


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring all singular values near 1. The matrices must not be taller than wide."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices


class Muon(torch.optim.AdamW):
    """Muon (Jordan and others 2024) for the matrices of linear layers, and AdamW for the rest.

    PyTorch's own Muon computes in bfloat16, which is slow on most processors, and takes one matrix at a time.
    """

    def __init__(self, module: nn.Module) -> None:
        super().__init__(module.parameters(), _RATE, betas=(0.9, 0.98), weight_decay=_DECAY, fused=True)
        self._by_shape = defaultdict[torch.Size, list[Tensor]](list)
        for layer in module.modules():
            if isinstance(layer, nn.Linear):
                self._by_shape[layer.weight.shape].append(layer.weight)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        for shape, matrices in self._by_shape.items():
            directions, is_tall = torch.stack([self._direction(matrix) for matrix in matrices]), shape[0] > shape[1]
            changes = _orthogonalised(directions.mT).mT if is_tall else _orthogonalised(directions)
            for matrix, change in zip(matrices, changes, strict=True):
                matrix.mul_(1 - rate * _DECAY).sub_(change, alpha=rate * 0.2 * max(shape) ** 0.5)  # as large as Adam's
        super().step()

    def _direction(self, matrix: Tensor) -> Tensor:
        """With Nesterov's momentum. The gradient is taken away, so that AdamW leaves the matrix alone."""
        gradient, state, matrix.grad = matrix.grad, self.state[matrix], None
        assert gradient is not None
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))  # AdamW loads no state without a step
        return gradient.lerp_(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
