"""Lay a really stained section over its virtual stain.

Fixing and staining stretch a section by more than a nucleus is wide, so one similarity transform is
not enough. It is followed by a smooth field of shifts, measured on patches that each hold dozens
of nuclei: too stiff to pull a single nucleus onto another.
"""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from ..errors import UserError
from ..image import Image
from ..progress import Progress, silent
from ..srs.shift import vertex
from .pictures import grid_shape, resample

PATCH = 128.0  # µm
REACH = 24.0  # µm that one pass can move a patch
MIN_CORRELATION = 0.25  # below this a patch's best shift is taken for chance
MIN_AGREEMENT = 0.3  # unrelated pictures reach under 0.1, two of one section over 0.9
_COARSE = 1.5  # µm per pixel at which patches are compared


@dataclass(frozen=True)
class Overlaid:
    rgb: np.ndarray  # the real section on the virtual one's grid
    covered: np.ndarray  # where the real picture reaches
    bend: float  # RMS of the smooth shifts, in µm
    agreement: float  # the share of patches with structure in both pictures that match


def overlay(
    virtual: np.ndarray,
    real: Image,
    pixel: float,
    matrix: np.ndarray,
    bend: bool,
    progress: Progress = silent,
) -> Overlaid:
    """Bring `real` onto the grid of `virtual`, a picture at `pixel` µm.

    `matrix` takes ``(y, x, 1)`` in µm from the corner of `virtual` to the same for `real`.
    """
    size = np.multiply(virtual.shape[:2], pixel)
    corners = (matrix @ np.array(list(itertools.product((0, size[0]), (0, size[1]), [1]))).T)[:2]
    low = np.maximum(0, (corners.min(axis=1) - 2 * REACH) / pixel).astype(int)
    high = ((corners.max(axis=1) + 2 * REACH) / pixel).astype(int)
    high = np.minimum(high, grid_shape(real, pixel))
    if (high <= low).any():
        raise UserError(f"{real.name} does not overlap the virtual stain: move it there first.")
    source = resample(real, pixel, np.s_[low[0] : high[0], low[1] : high[1]])
    matrix = matrix[:2] - np.outer(low * pixel, (0, 0, 1))

    nodes = [np.linspace(0, length, max(2, round(2 * length / PATCH) + 1)) for length in size]
    shifts, agreement = np.zeros((2, *map(len, nodes))), 0.0
    if bend:
        coarse = max(pixel, _COARSE)
        fixed, moving = (_detail(rgb, pixel, coarse) for rgb in (virtual, source))
        for done in range(3):
            progress(done, 3)
            moved, _ = _warp(moving, coarse, fixed.shape, matrix, nodes, shifts, 0)
            further, agreement = _measure_shifts(fixed, moved, nodes, coarse)
            shifts += coarse * further
    rgb, covered = _warp(source, pixel, virtual.shape, matrix, nodes, shifts, 255)
    return Overlaid(rgb, covered, float(np.sqrt((shifts**2).sum(axis=0).mean())), agreement)


def _detail(rgb: np.ndarray, pixel: float, coarse: float) -> np.ndarray:
    """Nuclei and holes without the stain's overall colour: the red channel, band-passed."""
    zoom = pixel / coarse
    red = cv2.resize(rgb[..., 0], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    red = red.astype(np.float32)
    return red - cv2.GaussianBlur(red, (0, 0), 8 / coarse)


def _measure_shifts(
    fixed: np.ndarray, moved: np.ndarray, nodes: list[np.ndarray], pixel: float
) -> tuple[np.ndarray, float]:
    """How many pixels further on `moved` shows what `fixed` has about each node; the agreement."""
    half, reach = max(4, round(PATCH / 2 / pixel)), max(2, round(REACH / pixel))
    moved = np.pad(moved, reach)
    shifts, tried = np.full((2, *map(len, nodes)), np.nan), 0
    for i, j in np.ndindex(shifts.shape[1:]):
        y, x = (max(0, round(at / pixel) - half) for at in (nodes[0][i], nodes[1][j]))
        patch = fixed[y : round(nodes[0][i] / pixel) + half, x : round(nodes[1][j] / pixel) + half]
        around = moved[y : y + patch.shape[0] + 2 * reach, x : x + patch.shape[1] + 2 * reach]
        if min(patch.std(), around.std()) < 1:
            continue
        tried += 1
        scores = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(scores[1:-1, 1:-1])
        if best > max(MIN_CORRELATION, 5 * scores.std()):
            within = vertex(scores[y:, x + 1]), vertex(scores[y + 1, x:])
            shifts[:, i, j] = np.add((y, x), within) + 1 - reach
    unknown = np.isnan(shifts[0])
    agreement = float((~unknown).sum() / max(tried, 1))
    if agreement < MIN_AGREEMENT:
        return np.zeros_like(shifts), agreement
    nearest = ndimage.distance_transform_edt(unknown, return_distances=False, return_indices=True)
    return ndimage.median_filter(shifts[:, *nearest], (1, 3, 3), mode="nearest"), agreement


def _warp(
    source: np.ndarray,
    pixel: float,
    shape: tuple[int, ...],
    matrix: np.ndarray,
    nodes: list[np.ndarray],
    shifts: np.ndarray,
    fill: int,
) -> tuple[np.ndarray, np.ndarray]:
    """`source` at ``matrix @ (place + shift)`` for each place of a grid; and where it reaches."""
    places = np.stack(np.meshgrid(*nodes, indexing="ij")) + shifts
    targets = (np.tensordot(matrix[:, :2], places, 1) + matrix[:, 2, None, None]) / pixel - 0.5
    down, across = (
        np.stack([np.interp((np.arange(n) + 0.5) * pixel, at, one) for one in np.eye(len(at))], 1)
        for n, at in zip(shape, nodes, strict=False)
    )
    result, covered = np.empty(shape, source.dtype), np.empty(shape[:2], bool)
    for top in range(0, shape[0], 256):
        rows = slice(top, top + 256)
        y, x = (down[rows] @ targets @ across.T).astype(np.float32)
        result[rows] = cv2.remap(source, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        covered[rows] = (y > -1) & (x > -1) & (y < source.shape[0]) & (x < source.shape[1])
    result[~covered] = fill
    return result, covered
