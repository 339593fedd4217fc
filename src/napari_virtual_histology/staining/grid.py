"""Resampling between an image's pixels and a model's, with the same result for any tiling.

Along an axis, `Scale.period` image pixels span exactly `PERIOD` model pixels. Blocks are resized in
whole periods, so every block meets the same sampling points. Beyond its edges, the image is
mirrored.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

PERIOD = 64

#: A start and a stop along one axis. It may reach outside the image.
Span = tuple[int, int]
Box = tuple[Span, Span]


@dataclass(frozen=True)
class Scale:
    """One axis of an image, `length` pixels long."""

    length: int
    period: int = PERIOD

    @classmethod
    def between(cls, length: int, pixel_size: float, model_pixel_size: float) -> "Scale":
        return cls(length, max(1, round(PERIOD * model_pixel_size / pixel_size)))

    def to_model(self, span: Span) -> Span:
        """The model pixels from which the image pixels in `span` are interpolated."""
        return _support(span, PERIOD / self.period)

    def to_image(self, span: Span) -> Span:
        """The image pixels from which the model pixels in `span` are interpolated."""
        return _support(span, self.period / PERIOD)


def outward(span: Span, step: int, margin: int = 0) -> Span:
    """`span` with its ends moved out to multiples of `step`, and then by `margin`."""
    return span[0] // step * step - margin, -(-span[1] // step) * step + margin


def union(a: Box, b: Box) -> Box:
    """The smallest box that holds both."""
    rows, cols = ((min(p[0], q[0]), max(p[1], q[1])) for p, q in zip(a, b, strict=True))
    return rows, cols


def crop(block: Tensor, box: Box, wanted: Box) -> Tensor:
    """The part `wanted` of a block that covers `box`."""
    rows, cols = (
        slice(a - start, b - start) for (start, _), (a, b) in zip(box, wanted, strict=True)
    )
    return block[..., rows, cols]


def read_padded(
    read: Callable[[slice, slice], np.ndarray], shape: Sequence[int], box: Box, **padding: Any
) -> np.ndarray:
    """The `box` of planes of `shape`: mirrored beyond their edges, or as `padding` tells np.pad."""
    inside, widths, keep = [], [], []
    for length, (start, stop) in zip(shape, box, strict=True):
        low = max(0, min(start, 2 * length - stop))
        high = min(length, max(stop, -start))
        before, after = max(0, low - start), max(0, stop - high)
        inside.append(slice(low, high))
        widths.append((before, after))
        keep.append(slice(start - low + before, stop - low + before))
    block = read(*inside)
    if np.any(widths):
        widths = [(0, 0)] * (block.ndim - 2) + widths
        block = np.pad(block, widths, **(padding or {"mode": "symmetric"}))
    return block[..., keep[0], keep[1]]


def read_on_model_grid(
    read: Callable[[slice, slice], np.ndarray], scales: tuple[Scale, Scale], box: Box, device: str
) -> Tensor:
    """The model pixels in `box`, as (1, C, H, W), of the image that `read` gives parts of."""
    (y, x), (rows, cols) = scales, box
    needed = y.to_image(rows), x.to_image(cols)
    block = torch.from_numpy(read_padded(read, (y.length, x.length), needed))[None]
    block = block.to(device if device != "mps" else "cpu")  # MPS cannot antialias
    return _resize(block, needed, (y.period, x.period), (PERIOD, PERIOD), box).to(device)


def to_image_grid(rgb: Tensor, scales: tuple[Scale, Scale], box: Box, wanted: Box) -> Tensor:
    """The image pixels `wanted`, from uint8 model pixels that cover `box`."""
    return _resize(rgb, box, (PERIOD, PERIOD), (scales[0].period, scales[1].period), wanted)


def _support(span: Span, ratio: float) -> Span:
    if ratio == 1:
        return span
    reach = math.ceil(2 * max(ratio, 1)) + 1
    return math.floor(span[0] * ratio) - reach, math.ceil(span[1] * ratio) + reach


def _resize(block: Tensor, box: Box, old: Span, new: Span, wanted: Box) -> Tensor:
    if old == new:
        return crop(block, box, wanted)
    whole = outward(box[0], old[0]), outward(box[1], old[1])
    (top, bottom), (left, right) = whole
    padded = torch.empty(
        (*block.shape[:2], bottom - top, right - left),
        dtype=block.dtype,
        device=block.device,
        memory_format=torch.channels_last if block.dtype == torch.uint8 else None,
    ).zero_()
    crop(padded, whole, box).copy_(block)
    rows, cols = ((a // o * n, b // o * n) for (a, b), o, n in zip(whole, old, new, strict=True))
    size = rows[1] - rows[0], cols[1] - cols[0]
    return crop(F.interpolate(padded, size, mode="bicubic", antialias=True), (rows, cols), wanted)
