"""What other microscopes and specimens do to an SRS image, applied to training batches.

Inputs are prepared lipid and protein (N, 2, H, W): −1 is no signal and 0 is typical tissue.
Targets are RGB from −1 to 1.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..staining.srs import CEILING
from ..staining.tints import GLASS

_WHITE = GLASS[0] / 127.5 - 1


def blur(x: Tensor, sigma: float) -> Tensor:
    """A Gaussian filter, `sigma` in pixels. On crops, two matrix products beat a convolution."""

    def weights(length: int) -> Tensor:
        place = torch.arange(length, device=x.device) / sigma
        distance = (place[:, None] - place).abs()
        return (-0.5 * distance**2).masked_fill(distance > 3, -torch.inf).softmax(1)

    with torch.autocast(x.device.type, enabled=False):
        return weights(x.shape[2]) @ x.float() @ weights(x.shape[3]).T


def add_droplets_and_glass(x: Tensor, target: Tensor, pixel_size: float) -> tuple[Tensor, Tensor]:
    """Paste droplets and empty regions. In the target they are glass, as real droplets are."""
    signal = x + 1
    lipid, protein = blur(signal, 0.35 / pixel_size).split(1, dim=1)
    real = _ramp(lipid, 2.1, 2.5) * _ramp(protein, 2.5, 1.5)
    droplets, glass = _droplets(x, pixel_size), _glass(x, pixel_size)
    fat = torch.cat([_uniform(x, 2.3, CEILING), 1.5 * _uniform(x, 0, 1) ** 2], 1)
    signal = signal.lerp(fat * (1 + 0.04 * torch.randn_like(x)), droplets) * (1 - glass)
    hole = torch.maximum(torch.maximum(real, _ramp(droplets, 0.1, 0.6)), _ramp(glass, 0.3, 0.85))
    return signal - 1, target + (_WHITE - target) * hole


def add_holes(he: Tensor, pixel_size: float) -> Tensor:
    """The same holes in real H&E, so that a critic cannot tell virtual from real by them."""
    hole = torch.maximum(
        _ramp(_droplets(he, pixel_size), 0.1, 0.6), _ramp(_glass(he, pixel_size), 0.3, 0.85)
    )
    return he + (_WHITE - he) * hole


def disturb(x: Tensor) -> Tensor:
    """Vary the unmixing, dark level, contrast, gain, sharpness and noise of each sample."""
    amount = _uniform(x, 0.1, 1.3).clamp(max=1)

    def vary(most: float, channels: int = 1) -> Tensor:
        return amount * _uniform(x, -most, most, channels)

    # A small field is scaled by its own tissue, whatever that happens to be.
    tissue = _ramp(x.mean(1, keepdim=True), -0.7, -0.6)
    level = 1 + (x * tissue).sum((2, 3), keepdim=True) / (tissue.sum((2, 3), keepdim=True) + 1)
    alone = _uniform(x, -3, 1.5).clamp(0, 1)
    lipid, protein = ((x + 1) / level.clamp(0.6, 2) ** alone).split(1, dim=1)
    leak, dark = vary(0.4), vary(0.15, 2)
    signal = torch.cat([lipid, (protein + leak * lipid) / (1 + leak)], 1)
    signal = signal + (dark * (1 - signal)) * _ramp(lipid + protein, 0, 0.5)
    signal = signal.clamp(min=0) ** vary(0.2, 2).exp() * (vary(0.3) + vary(0.2, 2)).exp()
    signal = signal.lerp(blur(signal, 1.2), (amount * _uniform(x, -0.5, 1)).clamp(min=-0.3))
    noise = torch.randn_like(x)
    noise = noise.lerp(2.5 * blur(noise, 0.8), _uniform(x, -1, 1).clamp(min=0))
    noise = torch.cat([noise[:, :1], 1.6 * (noise[:, 1:] - _uniform(x, 0, 1) * noise[:, :1])], 1)
    return (signal + noise * amount * _uniform(x, 0, 0.11)).clamp(0, CEILING) - 1


def _uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


def _ramp(x: Tensor, zero: float, one: float) -> Tensor:
    return ((x - zero) / (one - zero)).clamp(0, 1)


def _droplets(like: Tensor, pixel_size: float, count: int = 3) -> Tensor:
    height, width = like.shape[2:]
    rows = torch.arange(height, device=like.device)[:, None] - _uniform(like, 0, height, count)
    cols = torch.arange(width, device=like.device) - _uniform(like, 0, width, count)
    radius = 0.9 * (2.5 * _uniform(like, 0, 1, count) ** 1.5).exp() / pixel_size
    inside = (radius - torch.hypot(rows, cols)) / _uniform(like, 0.7, 2.5) + 0.5
    return inside.clamp(0, 1).amax(1, keepdim=True) * (_uniform(like, 0, 1) < 0.4)


def _glass(like: Tensor, pixel_size: float) -> Tensor:
    knots = max(2, round(like.shape[-1] * pixel_size / 30))
    field = torch.randn(len(like), 1, knots, knots, device=like.device)
    field = F.interpolate(field, like.shape[2:], mode="bicubic").float()
    inside = (field - 0.4) * _uniform(like, 1.5, 4.5).exp() + 0.5
    return inside.clamp(0, 1) * (_uniform(like, 0, 1) < 0.15)
