"""Muon: each convolution steps along its momentum with all singular values made about equal.

Jordan et al. (2024) describe it. PyTorch's own takes only matrices, and works in bfloat16, which
most CPUs emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_POLYNOMIAL = (3.4445, -4.775, 2.0315)
_ROUNDS = 4
_STEP_SIZE = 0.2
"""The mean size of an update, as AdamW's has, so that both take the same learning rate."""


class Muon(torch.optim.AdamW):
    """AdamW for the layers that it doesn't suit: the first, the last, and depthwise ones."""

    def __init__(self, groups: Iterable[dict[str, Any]], momentum: float) -> None:
        super().__init__(groups, fused=True)
        self._momentum = momentum

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        taken = []
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.ndim == 4 and weight.shape[1] > 3 and weight.grad is not None:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(self._direction(weight, weight.grad), alpha=group["lr"])
                    taken.append((weight, weight.grad))
                    weight.grad = None  # so AdamW passes over it
        super().step()
        for weight, gradient in taken:
            weight.grad = gradient

    def _direction(self, weight: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros((), device=weight.device), mean=torch.zeros_like(weight))
        state["mean"].lerp_(gradient, 1 - self._momentum)
        matrix = gradient.lerp(state["mean"], self._momentum).flatten(1)
        tall = len(matrix) > matrix.shape[1]
        wide: Tensor = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
        first, third, fifth = _POLYNOMIAL
        for _ in range(_ROUNDS):  # Newton and Schulz's iteration
            square = wide @ wide.T
            wide = wide.addmm(
                square.addmm(square, square, beta=third, alpha=fifth), wide, beta=first
            )
        size: float = _STEP_SIZE * wide.shape[1] ** 0.5
        return (wide.T if tall else wide).reshape(weight.shape) * size
