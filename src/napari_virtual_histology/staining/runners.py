"""The two ways to run a network on part of an image: once with a halo, or in averaged windows."""

import copy
import itertools
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..models.card import Window
from ..models.model import Model
from .grid import Box, crop, outward, union


@lru_cache(maxsize=4)
def deployed(model: Model, device: str) -> Any:
    """The model's network on `device`, laid out for speed."""
    return copy.deepcopy(model.network).to(device, memory_format=torch.channels_last)


def channels_last(x: Tensor) -> Tensor:
    """`x` in the layout of `deployed`. With few channels, this is quicker than `contiguous`."""
    if x.is_contiguous(memory_format=torch.channels_last):
        return x
    result = torch.empty_like(x, memory_format=torch.channels_last)
    for channel in range(x.shape[1]):
        result[:, channel] = x[:, channel]
    return result


@dataclass(frozen=True)
class WithHalo:
    """For a network whose pixels see only `halo` pixels around them."""

    halo: int

    def needs(self, box: Box) -> Box:
        """The input that the output in `box`, which is cut on a grid of 8, depends on."""
        return outward(box[0], 1, self.halo), outward(box[1], 1, self.halo)

    def run(self, network: Any, prepared: Tensor, box: Box) -> Tensor:
        """RGB for `box`, from the input that `needs` names."""
        return network(channels_last(prepared), with_halo=True)


@dataclass(frozen=True)
class InWindows:
    """For a network that sees its whole input. The last window lies flush with `extent`."""

    window: Window
    extent: Box

    def needs(self, box: Box) -> Box:
        rows, cols = self._starts(box)
        return (rows[0], rows[-1] + self.window.size), (cols[0], cols[-1] + self.window.size)

    def run(self, network: Any, prepared: Tensor, box: Box) -> Tensor:
        size, covered = self.window.size, self.needs(box)
        both = union(covered, box)
        total = prepared.new_zeros(1, 4, *(stop - start for start, stop in both))
        for y, x in itertools.product(*self._starts(box)):
            place = (y, y + size), (x, x + size)
            stretched = _resized(crop(prepared, covered, place), self.window.resized)
            crop(total, both, place)[:, :3] += _resized(network(stretched), size)
            crop(total, both, place)[:, 3] += 1
        total = crop(total, both, box)
        return total[:, :3] / total[:, 3:].clamp(min=1)

    def _starts(self, box: Box) -> list[list[int]]:
        size, starts = self.window.size, []
        for (first, end), (start, stop) in zip(self.extent, box, strict=True):
            last = max(first, end - size)
            every = [*range(first, last, self.window.step), last]
            starts.append([at for at in every if at < stop and at + size > start])
        return starts


Runner = WithHalo | InWindows


def _resized(x: Tensor, size: int) -> Tensor:
    return x if x.shape[-1] == size else F.interpolate(x, (size, size), mode="bilinear")
