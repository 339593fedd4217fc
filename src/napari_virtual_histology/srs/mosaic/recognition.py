"""Whether numbered files that say nothing else are the planes of a stack, or tiles."""

import random

import numpy as np

from ...image import Image

_PAIRS = 12  # of files in a row that are looked at, at most
_SIDE = 1024  # larger planes are thinned to about this
_ALIKE = 0.2  # the correlation of fine structure between planes; other fields stay under 0.1
_CONTINUED = 0.4  # the same along an edge, which has fewer pixels to go by


def are_tiles(stack: Image) -> bool:
    """Whether each plane goes on where the last one ends, rather than showing the same field."""
    depths = range(stack.sizes["Z"] - 1)
    needed = min(2, len(depths))
    planes = tiles = 0
    for z in random.Random(0).sample(depths, min(_PAIRS, len(depths))):
        first, second = stack.plane(z), stack.plane(z + 1)
        if _correlation(_middle(first), _middle(second)) > _ALIKE:
            planes += 1
        else:
            tiles += _adjoin(_whole(first), _whole(second))
        if needed in (planes, tiles):
            break
    return tiles == needed


def _grey(plane: Image, rows: slice, columns: slice) -> np.ndarray:
    y = plane.axes.index("Y")
    data = np.asarray(plane.data[(slice(None),) * y + (rows, columns)], np.float32)
    return np.nan_to_num(data.sum(axis=(*range(y), *range(y + 2, data.ndim))), posinf=0, neginf=0)


def _middle(plane: Image) -> np.ndarray:
    """Structures of about 4 pixels in the middle of the field: above noise, and below shading."""
    spans = (slice(max(0, n // 2 - 96), n // 2 + 96) for n in (plane.sizes["Y"], plane.sizes["X"]))
    grey = _grey(plane, *spans)
    rows, columns = (length // 4 for length in grey.shape)
    cells = grey[: 4 * rows, : 4 * columns].reshape(rows, 4, columns, 4).sum(axis=1).sum(axis=2)
    return np.diff(np.diff(cells, axis=0), axis=1)


def _whole(plane: Image) -> np.ndarray:
    every = slice(None, None, max(1, min(plane.sizes["Y"], plane.sizes["X"]) // _SIDE))
    return _grey(plane, every, every)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Of values around zero. Signs alone count, so that no bright speck decides."""
    return float(np.sign(a * b).mean()) if a.size >= 100 else 0.0


def _adjoin(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether one continues the other past any side, with an overlap of up to a half or none."""
    from .matching import match

    for a, b in ((first, second), (second, first), (first.T, second.T), (second.T, first.T)):
        # Layers, as in OCT, continue past the side of any plane: hence the far side as well.
        end, start, far = (line[4:] - line[:-4] for line in (a[:, -1], b[:, 0], b[:, -1]))
        if _correlation(end, start) > _CONTINUED + max(0, _correlation(end, far)):
            return True
        width = a.shape[1]
        if match(a[None], b[None], np.array([0, 0.74 * width]), round(0.27 * width)).weight:
            return True
    return False
