"""Random crops from images of many sizes, cut on the device that trains."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

_GRID = 16


class CropPool:
    """Images (C, H, W), with a weight for each and a mask (H, W) of where it shows tissue.

    Crops are centred on tissue. An image is drawn in proportion to its weight.
    """

    def __init__(
        self,
        images: Sequence[Tensor],
        tissue: Sequence[Tensor],
        weights: Sequence[float],
        device: str = "cpu",
    ) -> None:
        places, chances, offset = [], [], 0
        for image, mask, weight in zip(images, tissue, weights, strict=True):
            share = F.avg_pool2d(mask[None].float(), _GRID, ceil_mode=True)[0]
            centres = (share > 0.5).nonzero() * _GRID
            about = torch.tensor([offset, *image.shape[1:]]).expand(len(centres), 3)
            places.append(torch.cat([about, centres], 1))
            chances.append(torch.full((len(centres),), weight / max(len(centres), 1)))
            offset += image[0].numel()
        self._pixels = torch.cat([image.flatten(1).T.half() for image in images]).to(device)
        self._places = torch.cat(places).to(device)
        total = torch.cat(chances).double().cumsum(0)
        self._chances = (total / total[-1]).float().to(device)

    def draw(self, count: int, size: int, zoom: float | None = None) -> Tensor:
        """(count, C, size, size), flipped and turned.

        Without `zoom`, turns are by quarters and pixels stay as they are. With it, turns are by
        any angle, and the scale varies by up to that factor.
        """
        device = self._pixels.device
        chosen = torch.searchsorted(self._chances, torch.rand(count, device=device))
        offset, height, width, y, x = self._places[chosen].T[..., None, None]
        turn, flip, scale, dy, dx = torch.rand(5, count, 1, 1, device=device)
        angle = 2 * math.pi * (turn if zoom else (4 * turn).floor() / 4)
        scale = (math.log(zoom or 1) * (2 * scale - 1)).exp()
        steps = torch.arange(size, device=device) - size // 2
        down, across = steps[:, None] * scale, steps * scale * (flip - 0.5).sign()
        rows = _centre(y, dy, height, size) + down * angle.cos() + across * angle.sin()
        cols = _centre(x, dx, width, size) - down * angle.sin() + across * angle.cos()
        rows, cols = _mirror(rows, height), _mirror(cols, width)
        if not zoom:
            return self._at(offset + rows.round().long() * width + cols.round().long())
        top, left = rows.long().minimum(height - 2), cols.long().minimum(width - 2)
        corner, right = offset + top * width + left, (cols - left)[:, None]
        upper, lower = (self._at(i).lerp(self._at(i + 1), right) for i in (corner, corner + width))
        return upper.lerp(lower, (rows - top)[:, None])

    def _at(self, index: Tensor) -> Tensor:
        """(N, C, H, W) for the pixel numbers (N, H, W)."""
        pixels = self._pixels.index_select(0, index.flatten()).unflatten(0, index.shape)
        return pixels.permute(0, 3, 1, 2).contiguous().float()


def _centre(corner: Tensor, jitter: Tensor, length: Tensor, size: int) -> Tensor:
    margin = (length // 2).clamp(max=size // 3)
    return (corner + (jitter * _GRID).long()).clamp(margin, length - margin)


def _mirror(place: Tensor, length: Tensor) -> Tensor:
    period = 2.0 * (length - 1)
    return (place - period * (place / period).round()).abs()
