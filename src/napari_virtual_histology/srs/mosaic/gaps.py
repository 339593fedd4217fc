"""What stage positions do not say: whether a tile is missing, or is there twice."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from ...errors import MissingValue, UserError
from .layout import MAX_TILES, Layout
from .matching import has_structure
from .tiles import TileReader


def empty_places(corners: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """The corners, in pixels, where a row and a column of tiles cross and no tile lies."""
    rows, columns = (_lines(along, length) for along, length in zip(corners.T, size, strict=True))
    if len(rows) * len(columns) > 4 * MAX_TILES:  # scattered fields, and no grid
        return np.empty((0, 2))
    places = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(-1, 2)
    distance, _ = KDTree(corners / size).query(places / size, p=np.inf)
    return places[distance > 0.5]


def check_apart(layout: Layout, corners: np.ndarray, size: Sequence[int]) -> None:
    """Planes or channels of one field, each in a file, would be averaged like an overlap."""
    present = np.flatnonzero([bool(tile.files) for tile in layout.tiles])
    scaled = corners[present] / size
    distance, nearest = KDTree(scaled).query(scaled, 2, p=np.inf)
    if (doubled := np.flatnonzero(distance[:, 1] < 0.05)).size:
        first, second = (layout.tiles[n].label for n in sorted(present[nearest[doubled[0]]]))
        raise UserError(
            f"{first} and {second} in {layout.path} lie at one place: check the pixel size, "
            "save each tile's planes and channels in one file, or move a repeated tile away."
        )


def check_no_tile_lost(layout: Layout, corners: np.ndarray, reader: TileReader) -> None:
    """Refuse an empty place that tissue runs into, unless it is part of a ragged outline.

    A scan that broke off, or lost a file, is a rectangle but for a part of one line, or has a
    hole. One that follows the specimen lacks places in several rows and columns.
    """
    empty = empty_places(corners, reader.size)
    is_one_line = len(empty) and not np.ptp(empty, axis=0).all()
    for place in empty:
        beside = list(_beside(place, corners, reader.size))
        for number, edge in beside if is_one_line or len(beside) == 4 else ():
            tile = layout.tiles[number]
            if has_structure(reader.overview(tile)[:, *edge]):
                raise MissingValue(
                    f"{layout.path} has no tile beside {tile.label}, where the tissue goes on: "
                    "add the missing tile, or leave the place blank (--allow-gaps).",
                    "allow_gaps",
                )


def _lines(positions: np.ndarray, length: int) -> list[float]:
    """Where the rows, or the columns, of tiles lie."""
    ordered = np.sort(positions)
    lines = np.split(ordered, np.flatnonzero(np.diff(ordered) > length / 10) + 1)
    return [float(line.mean()) for line in lines]


def _beside(
    place: np.ndarray, corners: np.ndarray, size: Sequence[int]
) -> Iterator[tuple[int, list[slice]]]:
    """The tiles along the sides of `place`, each with the quarter of it that faces there."""
    offsets = (corners - place) / size
    near = (np.abs(offsets).max(axis=1) < 1.05) & (np.abs(offsets).min(axis=1) < 0.25)
    for number in np.flatnonzero(near).tolist():
        axis = int(np.abs(offsets[number]).argmax())
        quarter = -(-size[axis] // 4)
        edge = [slice(None), slice(None)]
        edge[axis] = slice(quarter) if offsets[number, axis] > 0 else slice(-quarter, None)
        yield number, edge
