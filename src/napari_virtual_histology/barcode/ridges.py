"""Short, straight, dark ridges at any angle: the candidates for barcode lines."""

import math
from copy import copy
from dataclasses import dataclass

import cv2
import numpy as np

from ..errors import UserError
from ..image import Image
from ..progress import Progress, silent
from .pixels import blur, corners, grey, grid, sample
from .plane import transform

#: The widths at half depth, in µm, of the lines that are looked for.
WIDTHS = (7.0, 14.0, 28.0)
MAX_FIELD = 20_000.0  # µm

_FINEST = 1.5  # µm per pixel that any step needs
_STEP = 3.0  # µm per pixel of the search
_BLOCK = 5  # pixels that are averaged along a line
_ANGLES = 20  # directions searched in each quarter turn
_PIECE = 2  # blocks in each third of a candidate, which is thus 90 µm long
_LEAST_NOISE = 0.004  # so that a flat background does not make every ripple significant
_PER_VIEW = 60


class Darkness:
    """A fluorescence image as minus the logarithm of its brightness, addressed in µm.

    Bleaching multiplies the signal, so on this scale a line stands out equally in any light.
    """

    def __init__(self, image: Image) -> None:
        dy, self.pixel_size = image.need_pixel_size()
        if not math.isclose(dy, self.pixel_size, rel_tol=0.01):
            raise UserError(f"The pixels of {image.name} are not square: give one pixel size.")
        self.shape = image.shape[:2]
        if not 100 <= max(self.shape) * self.pixel_size <= MAX_FIELD:
            raise UserError(
                f"{image.name} would be {max(self.shape) * self.pixel_size:.0f} µm wide, which is "
                f"not a section: check its pixel size ({self.pixel_size:g} µm), or crop it."
            )
        data, to_pixels = grey(image, max(1, _FINEST / self.pixel_size))
        low, high = np.percentile(data[::3, ::3], [0.5, 98])
        darkest = blur(data, 2).min()
        if darkest < low - 0.15 * (high - low):  # no glass is in view, so the lines are the darkest
            low = darkest
        data = np.maximum(data - np.float32(low), 0) / np.float32(high - low or 1)
        self.data = -np.log(data + np.float32(0.25))
        self.step = to_pixels[0, 0] * self.pixel_size
        self._from_um = np.linalg.inv(to_pixels) @ np.diag([1 / self.pixel_size] * 2 + [1])

    def strip(self, to_um: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """The values on a grid that is given in µm."""
        return sample(self.data, self._from_um @ to_um, shape)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The values at a 2D array of points, which are given in µm."""
        where = transform(self._from_um[:2], points).astype(np.float32)
        return cv2.remap(
            self.data, where[..., 0], where[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Whether points, given in µm, lie in the image."""
        return ((points > 0) & (points < corners(self.shape)[2] * self.pixel_size)).min(axis=-1)

    def smoothed(self, step: float) -> "Darkness":
        """A copy that can be sampled every `step` µm without adding to its noise."""
        smooth = copy(self)
        smooth.data = blur(self.data, math.sqrt(max(0, (step / self.step) ** 2 - 1) / 8))
        return smooth


@dataclass(frozen=True)
class Ridges:
    """One row for each ridge: centre in µm, unit direction, width in µm, and height in noise."""

    centre: np.ndarray
    along: np.ndarray
    width: np.ndarray
    strength: np.ndarray

    def __getitem__(self, index: np.ndarray) -> "Ridges":
        return Ridges(*(values[index] for values in vars(self).values()))


def rises(dark: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """How much darker each pixel is than its flanks, and how unequal the two flanks are.

    Lines run down the rows, and `width` is in pixels.
    """
    reach = max(1, round(1.1 * width))
    smooth = blur(dark, 0.3 * width, 0)
    wide = cv2.copyMakeBorder(smooth, 0, 0, reach, reach, cv2.BORDER_REPLICATE)
    left, right = wide[:, : -2 * reach], wide[:, 2 * reach :]
    return smooth - (left + right) / 2, (left - right) / 2


def find_ridges(dark: Darkness, progress: Progress = silent) -> Ridges:
    """Turn the image through half a circle and collect the ridges that run down its rows."""
    smooth = dark.smoothed(_STEP)
    outline = corners(dark.shape) * dark.pixel_size
    found = []
    for k in range(_ANGLES):
        progress(k, _ANGLES)
        cos, sin = math.cos(k * math.pi / 2 / _ANGLES), math.sin(k * math.pi / 2 / _ANGLES)
        axes = np.array([[cos, sin], [-sin, cos]])
        extent = outline @ axes.T
        columns, rows = (np.ptp(extent, axis=0) / _STEP / (2 * _BLOCK)).astype(int) + 1
        to_um = grid(_STEP * axes[0], _STEP * axes[1], extent.min(axis=0) @ axes)
        turned = smooth.strip(to_um, (2 * _BLOCK * rows, 2 * _BLOCK * columns))
        for view, matrix in ((turned, to_um), (cv2.transpose(turned), to_um[:, [1, 0, 2]])):
            blocks = view.reshape(-1, _BLOCK, view.shape[1]).sum(axis=1) / _BLOCK
            matrix = matrix @ grid((1, 0), (0, _BLOCK), (0, (_BLOCK - 1) / 2))
            found += [_peaks(blocks, matrix, width) for width in WIDTHS]
    ridges = Ridges(*(np.concatenate(parts) for parts in zip(*found, strict=True)))
    return ridges[dark.contains(ridges.centre)]


def _peaks(blocks: np.ndarray, to_um: np.ndarray, width: float) -> tuple[np.ndarray, ...]:
    thin = 2 if width > 4 * _STEP else 1
    if thin > 1:
        blocks = cv2.resize(blocks, (blocks.shape[1] // thin, len(blocks)))
        to_um = to_um @ grid((thin, 0), (0, 1), ((thin - 1) / 2, 0))
    step = _STEP * thin
    rise, lean = rises(blocks, width / step)
    # A line is dark along all of its length and against both flanks; a bubble or an edge is not.
    piece = cv2.blur(rise, (1, _PIECE))
    whole = cv2.blur(rise, (1, 3 * _PIECE))
    weakest = cv2.erode(piece, np.eye(1, 2 * _PIECE + 1, dtype=np.uint8).T + 1)
    height = 0.6 * whole + 0.4 * weakest - 0.6 * np.abs(cv2.blur(lean, (1, 3 * _PIECE)))
    # Lines cancel in the difference between neighbouring pieces, which leaves the mottle.
    change = np.abs(np.diff(piece, axis=0, prepend=piece[:1]))
    window = (round(240 / step), 3 * _PIECE - 1)
    noise = cv2.blur(np.minimum(change, 2 * cv2.blur(change, window)), window)
    strength = height / np.hypot(1.3 * noise, _LEAST_NOISE)
    peak = cv2.dilate(strength, np.ones((3 * _PIECE + 1, round(width / step) | 1), np.uint8))
    rows, columns = np.nonzero((strength == peak) & (strength > 1.5))
    best = np.argsort(-strength[rows, columns])[: max(_PER_VIEW, blocks.size * thin // 1500)]
    rows, columns = rows[best], columns[best]
    return (
        transform(to_um[:2], np.column_stack([columns, rows - 0.5])),
        np.tile(to_um[:2, 1] / (_STEP * _BLOCK), (len(rows), 1)),
        np.full(len(rows), width),
        strength[rows, columns],
    )
