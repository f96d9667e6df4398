"""The Muon optimiser, batched over matrices of one shape.

PyTorch's own handles one matrix at a time, and in bfloat16, which many CPUs only emulate.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ_COEFFICIENTS, NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 5
ADAM_UPDATE_RMS = 0.2  # so that one learning rate suits both optimisers


class Muon:
    def __init__(self, matrices: Sequence[Tensor], weight_decay: float) -> None:
        """Each of `matrices` has the first one's shape, or its transpose."""
        self._matrices, self._weight_decay = matrices, weight_decay
        self.momentum = torch.zeros_like(torch.stack([*map(make_wide, matrices)]))

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        gradients = torch.stack(
            [make_wide(matrix.grad) for matrix in self._matrices if matrix.grad is not None]
        )
        self.momentum.lerp_(gradients, 1 - MOMENTUM)
        updates = orthogonalise(gradients.lerp(self.momentum, MOMENTUM))
        updates *= learning_rate * ADAM_UPDATE_RMS * updates.shape[2] ** 0.5
        for matrix, update in zip(self._matrices, updates, strict=True):
            make_wide(matrix).mul_(1 - learning_rate * self._weight_decay).sub_(update)


def make_wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring every singular value near to 1."""
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        polynomial = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        matrices = matrices.baddbmm(polynomial, matrices, beta=linear)
    return matrices
