"""The optimiser of the compact networks."""

import torch
from torch import Tensor

#: The RMS change of a weight in one step, in learning rates.
_STEP = 0.5
#: The share of a weight that is lost in one step, in learning rates.
_DECAY = 0.2


class OrthogonalAdam(torch.optim.Adam):
    """Adam, with each layer's step made equally long in all of its directions, as Muon does.

    A small network learns rare things, such as faint nuclei, in far fewer steps that way.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        filters = [p for p in group["params"] if p.ndim == 4 and p.grad is not None]
        before = [values.clone() for values in filters]
        super().step()
        for values, old in zip(filters, before, strict=True):
            change = orthogonalised((values - old).flatten(1))
            change = _STEP * max(change.shape) ** 0.5 * change.view(values.shape)
            values.copy_(old + group["lr"] * (change - _DECAY * old))


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1, by Muon's Newton–Schulz iteration."""
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x
