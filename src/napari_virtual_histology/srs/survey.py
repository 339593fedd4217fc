"""A bounded sample of a slide or stack, from which its brightness is measured once."""

import itertools
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

#: Reads the two channels of plane ``z`` at ``rows, columns``.
Reader = Callable[[int, slice, slice], np.ndarray]

CELL = 8  # pixels a side; averaging over a cell takes the noise down eightfold
_BLOCK = 1024
_ENOUGH = 8 * _BLOCK**2  # pixels of blocks with something in them
_MOST_EMPTY = 8  # empty blocks kept: they all tell the same
_NOTHING = np.empty((2, 0)), np.empty((2, 0)), np.empty(0, bool)


@dataclass(frozen=True)
class Survey:
    """`cells` holds the mean of both channels in many small squares, with shape (2, n)."""

    cells: np.ndarray
    #: How far each cell is above the mean of those around it.
    relief: np.ndarray
    #: Which cells are brighter than their surroundings by more than noise. Glass has none.
    busy: np.ndarray
    #: The block with the most busy cells, or None if there are only noise and shading.
    richest: np.ndarray | None


def survey(read: Reader, sizes: Mapping[str, int]) -> Survey:
    """Read blocks in a fixed, scattered order until enough of them show something."""
    corners = list(
        itertools.product(
            range(sizes.get("Z", 1)), range(0, sizes["Y"], _BLOCK), range(0, sizes["X"], _BLOCK)
        )
    )
    first = corners.pop(0)  # the only glass of a stack is often above the tissue
    random.Random(0).shuffle(corners)
    kept = [_NOTHING]
    richest, most, seen, empty = None, 0, 0, 0
    for z, y, x in [first, *corners]:
        rows, cols = slice(y, min(y + _BLOCK, sizes["Y"])), slice(x, min(x + _BLOCK, sizes["X"]))
        block = read(z, rows, cols)
        cells, relief, busy = _measure(block)
        if count := int(busy.sum()):
            seen += block[0].size
        else:
            empty += bool(cells.size)
        if count or empty <= _MOST_EMPTY:
            kept.append((cells, relief, busy))
        if count > most:
            richest, most = block, count
        if seen >= _ENOUGH:
            break
    cells, relief, busy = (np.concatenate(parts, axis=-1) for parts in zip(*kept, strict=True))
    return Survey(cells, relief, busy, richest)


def in_tissue(cells: np.ndarray, busy: np.ndarray) -> np.ndarray:
    """Which dark-free cells are tissue: those above 0.3 of the tissue's own median signal."""
    signal = cells.sum(axis=0)
    start = signal[busy & (signal > 0)]  # in tissue, however much glass there is
    if not start.size:
        return np.zeros(signal.shape, bool)
    level, ordered = np.median(start), np.sort(signal)
    for _ in range(5):
        above = ordered[ordered.searchsorted(0.3 * level, "right") :]
        level = (above[(len(above) - 1) // 2] + above[len(above) // 2]) / 2
    return signal > 0.3 * level


def _measure(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A `Survey`'s arrays, less cells that reach into padding: zeros in both channels."""
    cells = cell_means(block)
    measured = np.ones(cells.shape[1:], bool)
    if (block[0] == 0).any():
        measured = cell_means(((block[0] == 0) & (block[1] == 0))[None])[0] < 0.1
    if not measured.any() or min(block.shape[1:]) < 3:
        return _NOTHING
    total, share = (
        ndimage.uniform_filter(values, 9, float, axes=(-2, -1))
        for values in (cells * measured, measured)
    )
    cells, total, share = (
        values.reshape(-1, measured.size).compress(measured.ravel(), axis=1)
        for values in (cells, total, share)
    )
    relief = cells - total / share
    limit = _noise(block) + 1e-4 * np.ptp(cells) + 1e-6 * np.abs(cells).max()  # and rounding
    return cells, relief, (relief > limit[:, None]).any(axis=0)


def cell_means(block: np.ndarray) -> np.ndarray:
    """(channels, rows, columns) of the whole cells in a block."""
    _, height, width = block.shape
    dy, dx = min(CELL, height), min(CELL, width)
    block = block[:, : height // dy * dy, : width // dx * dx]
    rows = block[:, ::dy].astype(np.float32)
    for offset in range(1, dy):
        rows += block[:, offset::dy]
    return np.sum([rows[..., offset::dx] for offset in range(dx)], axis=0) / np.float64(dy * dx)


def _noise(block: np.ndarray) -> np.ndarray:
    """The SD of a pixel in each channel. Rows are compared, as a lock-in smears along them."""
    upper, lower = block[:, :-1:CELL].astype(np.float32), block[:, 1::CELL]
    measured = max(np.count_nonzero((upper != 0).any(axis=0)), 1)
    return 0.886 * np.abs(upper - lower).sum(axis=(1, 2), dtype=float) / measured
