"""Laying one image of a section over another, whatever their stains.

Brightness means different things in H&E and fluorescence, but edges lie in the same places. Both
images become fields of edge directions. A search over all turns and both flips finds the rough
poses, matching patches refines them, and the fine detail decides between them.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage, optimize

from ..errors import UserError
from ..image import Image
from ..progress import Progress, silent
from .pixels import blur, corners, grey, grid, reduce, sample
from .plane import transform

_COARSE, _LEVELS = 100, (200, 500)  # the fixed image's size in pixels at each stage
_TURN = 5  # degrees between the poses that are tried
_POSES = 8  # rough poses that are refined
_PATCH = 32
_SCALES_IF_UNKNOWN = (0.6, 0.72, 0.85, 1.0, 1.18, 1.4, 1.65)
_FINALISTS = 4
_CHANCE = 11.0  # the likeness that unrelated sections reach at their best pose
_TRUSTED = 0.4


@dataclass(frozen=True)
class Registration:
    """`matrix` takes (column, row, 1) of the moving image to the fixed image. `confidence` is its
    lead over the next best pose and over chance, from 0 to 1."""

    matrix: np.ndarray
    confidence: float

    @property
    def flipped(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    @property
    def trusted(self) -> bool:
        return self.confidence >= _TRUSTED


def register(
    moving: Image, fixed: Image, *, flips: bool = True, progress: Progress = silent
) -> Registration:
    """The similarity that lays `moving` over `fixed`, at any rotation, mirrored if need be.

    The scale may differ by about a tenth from what the pixel sizes give. If either is unknown,
    the images must show roughly the same field.
    """
    size = math.sqrt(math.prod(fixed.shape[:2]))
    guesses: tuple[float, ...]
    if moving.pixel_size and fixed.pixel_size:
        scale, guesses = moving.pixel_size[1] / fixed.pixel_size[1], (1.0,)
    else:
        scale, guesses = size / math.sqrt(math.prod(moving.shape[:2])), _SCALES_IF_UNKNOWN
    if not 1 / 100 < math.prod(moving.shape[:2]) * (scale / size) ** 2 < 100:
        raise UserError(
            f"By their pixel sizes, {moving.name} and {fixed.name} differ too much in extent: "
            "check both pixel sizes, or crop the larger to the section."
        )
    factor = max(size / _LEVELS[-1], 1)
    pair = _Pair(*grey(moving, factor / scale), *grey(fixed, factor))
    poses = _search(pair.shrunk(_COARSE), guesses, flips, progress)
    middle = pair.shrunk(_LEVELS[0])
    poses = [middle.refine(pose, 8) for pose in poses]
    rough = np.array([middle.likeness(pose) for pose in poses])
    hopeless = rough < rough.max() / 4 if rough.max() > 2 * _CHANCE else np.zeros(len(rough), bool)
    poses = [poses[n] for n in np.argsort(-rough)[:_FINALISTS] if not hopeless[n]]
    poses = [pair.refine(middle.refine(pose, 8), 6) for pose in poses]
    scores = [pair.likeness(pose) for pose in poses]
    best = poses[np.argmax(scores)]
    rivals = [s for s, pose in zip(scores, poses, strict=True) if _differ(pose, best, fixed.shape)]
    confidence = 1 - max([_CHANCE, *rivals]) / max(_CHANCE, *scores)
    return Registration(pair.refine(best, 4), confidence)


def _differ(a: np.ndarray, b: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Whether two poses place the middle part of the fixed image clearly apart."""
    probe = corners(shape) / 2 + corners(shape)[2] / 4
    return abs(transform((a @ np.linalg.inv(b))[:2], probe) - probe).max() > 0.05 * max(shape[:2])


def from_landmarks(moving: ArrayLike, fixed: ArrayLike) -> np.ndarray:
    """The similarity through pairs of (column, row) points, mirrored if that fits better."""
    source, target = (np.reshape(points, (-1, 2)) @ [1, 1j] for points in (moving, fixed))
    if not len(source) == len(target) >= 3:
        raise UserError("Landmarks need at least three pairs of points: click more.")
    spread = np.sqrt(abs(np.linalg.eigvalsh(np.cov(source.real, source.imag))))
    if spread[0] <= 0.03 * spread[1] or np.ptp(abs(target - target[0])) == 0:
        raise UserError("The landmarks lie on one line, which hides a flip: add one away from it.")
    fits = []
    for sign, points in ((1, source), (-1, source.conj())):
        (turn, shift), *_ = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), target)
        fits.append(
            (np.linalg.norm(turn * points + shift - target), _similarity(turn, shift, sign))
        )
    return min(fits, key=lambda fit: fit[0])[1]


def warp(
    moving: ArrayLike, matrix: ArrayLike, shape: tuple[int, ...], fill: float = 255
) -> np.ndarray:
    """The moving array on the fixed image's grid. It is averaged first if it is much finer."""
    matrix = np.asarray(matrix, float)
    image = Image(moving, "YXS"[: np.ndim(moving)])
    factor = max(1, 1 / math.sqrt(abs(np.linalg.det(matrix))))
    needed = transform(np.linalg.inv(matrix)[:2], corners(shape))  # of what may be a whole slide
    size = np.array(image.shape[1::-1])
    left, top = start = np.clip(needed.min(axis=0) - 2 * factor, 0, size - 1).astype(int)
    right, bottom = np.clip(needed.max(axis=0) + 2 * factor, start + 1, size).astype(int)
    data, to_part = reduce(image.replace(data=image.data[top:bottom, left:right]), factor)
    return sample(data, np.linalg.inv(matrix @ grid((1, 0), (0, 1), start) @ to_part), shape, fill)


@dataclass(frozen=True)
class _Pair:
    """Both images at one pixel size, each with the matrix from its pixels to the original's."""

    moving: np.ndarray
    to_moving: np.ndarray
    fixed: np.ndarray
    to_fixed: np.ndarray

    def shrunk(self, size: int) -> "_Pair":
        factor = max(1, math.sqrt(self.fixed.size) / size)
        (moving, a), (fixed, b) = (grey(Image(x, "YX"), factor) for x in (self.moving, self.fixed))
        return _Pair(moving, self.to_moving @ a, fixed, self.to_fixed @ b)

    def likeness(self, matrix: np.ndarray) -> float:
        """How far the fine detail correlates, in standard errors. Long edges, which match
        anywhere along themselves, are left out."""
        moved, covered = self._moved(matrix)
        a, b = _detail(moved) * covered, self._fixed_detail * covered
        spread = np.linalg.norm(a) * np.linalg.norm(b) / math.sqrt(covered.sum() + 1)
        return float(np.vdot(a, b).real / (spread + 1e-9))

    @cached_property
    def _fixed_edges(self) -> np.ndarray:
        return _edges(self.fixed)

    @cached_property
    def _fixed_detail(self) -> np.ndarray:
        return _detail(self._fixed_edges)

    def _moved(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moving image's edges on the fixed grid, and where it covers that."""
        to_source = np.linalg.inv(matrix @ self.to_moving) @ self.to_fixed
        covered = sample(np.ones_like(self.moving), to_source, self.fixed.shape, 0)
        return _edges(sample(self.moving, to_source, self.fixed.shape)) * covered, covered

    def refine(self, matrix: np.ndarray, reach: int) -> np.ndarray:
        """The pose within about `reach` pixels at which the patches together match best."""
        centres, scores = _match_patches(self._moved(matrix)[0], self._fixed_edges, reach)
        if len(centres) < 8:
            return matrix
        peaks = np.unravel_index(scores.reshape(len(scores), -1).argmax(axis=1), scores.shape[1:])
        shifts = peaks[1] - reach + 1j * (peaks[0] - reach)
        middle = centres.mean()
        arms = (centres - middle) / np.std(centres)

        def loss(poses: np.ndarray) -> np.ndarray:
            shift, turn = np.atleast_2d(poses).view(complex).T[..., None]
            at = shift + turn * arms + reach * (1 + 1j)
            index = np.empty((3, *at.shape))
            index[0], index[1], index[2] = np.arange(len(arms)), at.imag, at.real
            return -ndimage.map_coordinates(scores, index, order=1).sum(axis=1)

        # Start from the best of the poses through two patches' peaks.
        i, j = np.random.default_rng(0).choice(len(arms), (2, 60))
        turns = (shifts[i] - shifts[j]) / np.where(i == j, np.inf, arms[i] - arms[j])
        starts = np.column_stack([shifts[i] - turns * arms[i], turns]).view(float)
        starts = np.vstack([np.zeros(4), starts])
        start = starts[loss(starts).argmin()]
        options = {"initial_simplex": start + np.eye(5, 4), "xatol": 0.05, "fatol": np.inf}
        pose = optimize.minimize(
            lambda pose: loss(pose)[0], start, method="Nelder-Mead", options=options
        ).x

        turn = 1 + complex(*pose[2:]) / np.std(centres)
        change = _similarity(turn, complex(*pose[:2]) + (1 - turn) * middle)
        return self.to_fixed @ change @ np.linalg.inv(self.to_fixed) @ matrix


def _detail(edges: np.ndarray) -> np.ndarray:
    return (
        edges - blur(edges.view(np.float32).reshape(*edges.shape, 2), 4).view(np.complex64)[..., 0]
    )


def _similarity(turn: complex, shift: complex, sign: int = 1) -> np.ndarray:
    """The matrix of z → turn·z + shift, after a flip of the rows if `sign` is -1."""
    return grid(*([z.real, z.imag] for z in (turn, 1j * sign * turn, shift)))


def _edges(data: np.ndarray) -> np.ndarray:
    """Edge directions as complex numbers of twice the angle, so that their sign is lost."""
    smooth = blur(data, 0.8)
    x, y = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    power = x * x + y * y
    power += power.mean() / 2 + np.float32(1e-20)
    return cv2.merge([(x * x - y * y) / power, 2 * x * y / power]).view(np.complex64)[..., 0]


def _search(
    pair: _Pair, scales: tuple[float, ...], flips: bool, progress: Progress
) -> list[np.ndarray]:
    """The poses, as matrices between the originals, at which the edges correlate best."""
    moving = _edges(pair.moving)
    side = math.ceil(math.hypot(*pair.fixed.shape) / min(scales))
    shape = [fft.next_fast_len(n + side // 2 + max(0, side - n) // 2) for n in moving.shape]
    spectrum = fft.fft2(moving, shape)
    fixed = _edges(pair.fixed).view(np.float32).reshape(*pair.fixed.shape, 2)
    centre = (np.array(fixed.shape[1::-1]) - 1) / 2
    tried = list(itertools.product(scales, (1, -1)[: 1 + flips], range(0, 180, _TURN)))
    found = []
    for done, (scale, sign, degrees) in enumerate(tried):
        progress(done, len(tried))
        turn = np.exp(1j * math.radians(degrees))
        linear = _similarity(scale * turn, 0, sign)[:2, :2]
        view = grid(linear[:, 0], linear[:, 1], centre - linear @ [side // 2, side // 2])
        turned = sample(fixed, view, (side, side), 0).view(np.complex64)[..., 0]
        turned = turned * np.complex64(turn**-2 / (np.linalg.norm(turned) + 1e-9))
        turned = turned if sign > 0 else turned.conj()
        for half in (1, -1):  # half a turn more leaves the doubled angles as they are
            match = fft.ifft2(spectrum * fft.fft2(turned[::half, ::half], shape).conj()).real
            peak = np.array(np.unravel_index(match.argmax(), match.shape))
            # The peak wraps around; the views' middle must lie over the moving image.
            slack = (np.array(shape) - moving.shape) // 2
            row, column = (peak + side // 2 + slack) % shape - side // 2 - slack
            back = grid((half, 0), (0, half), [(side - 1) * (half < 0)] * 2)
            found.append((match.max(), view @ back @ grid((1, 0), (0, 1), (-column, -row))))
    poses: list[np.ndarray] = []
    for _, pose in sorted(found, key=lambda entry: -entry[0]):
        if len(poses) < _POSES and all(_differ(pose, other, fixed.shape) for other in poses):
            poses.append(pose)
    return [pair.to_fixed @ pose @ np.linalg.inv(pair.to_moving) for pose in poses]


def _match_patches(
    moved: np.ndarray, fixed: np.ndarray, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each patch that has structure in both fields: its centre as a complex number, and its
    correlation at every shift."""
    size = _PATCH + 2 * reach
    windows = np.lib.stride_tricks.sliding_window_view
    if min(fixed.shape) < _PATCH:
        return np.empty(0), np.empty(0)
    step = max(_PATCH // 2, round(math.sqrt(fixed.size / 150)))
    patches = windows(moved, (_PATCH, _PATCH))[::step, ::step]
    padded = np.pad(fixed, reach)
    areas = windows(padded, (size, size))[::step, ::step]
    power = [
        windows(abs(field), (side, side))[::step, ::step].mean(axis=(2, 3))
        for field, side in ((moved, _PATCH), (padded, size))
    ]
    rows, columns = np.nonzero(
        (power[0] > 0.15 * power[0].max()) & (power[1] > 0.15 * power[1].max())
    )
    patches = patches[rows, columns]
    patches = patches - patches.mean(axis=(1, 2), keepdims=True)
    spectrum = fft.fft2(areas[rows, columns]) * fft.fft2(patches, (size, size)).conj()
    match = fft.ifft(fft.ifft(spectrum, axis=1)[:, : 2 * reach + 1]).real[..., : 2 * reach + 1]
    return (columns + 1j * rows) * step + (_PATCH - 1) / 2 * (1 + 1j), match
