"""Working out a `Layout` from what is in a folder."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from ...errors import MissingValue, UserError
from ...files import PathLike
from ...io.arrays import reading
from ...io.metadata import TILE_LIST
from ...io.reading import TIFF_SUFFIXES, image_files
from ...io.sequence import numbers_in, one_series, visible
from ...io.tiff import stage_positions
from .layout import Grid, Layout, Tile
from .logs import read_olympus_log, read_tile_configuration

_SAME_PLACE_UM = 10  # a stage that holds still reads this much apart at most
_CHANNEL = re.compile(r"(?<![a-z])ch([0-9]+)", re.IGNORECASE)


def is_mosaic(path: PathLike) -> bool:
    """Whether a file or folder says by itself where its tiles lie."""
    path = Path(path).expanduser()
    with reading(path):
        if _listing(path):
            return True
        files = image_files(path) if path.is_dir() else [path]
    if len(files) > 1 and all(file.suffix.lower() == ".dcm" for file in files):
        return True
    # The first files may all be planes of the first tile.
    some = dict.fromkeys([*files[:2], *files[len(files) // 2 :][:1], *files[-1:]])
    positions = [tile.position for file in some for tile in _staged([file])]
    return any(math.dist(position, positions[0]) > _SAME_PLACE_UM for position in positions)


def find_layout(
    path: PathLike,
    ch3: PathLike | None = None,
    *,
    grid: Grid | None = None,
    overlap: float | None = None,
    section: int | None = None,
) -> Layout:
    """The tiles in a folder, a list of tiles or an OME-TIFF of several positions.

    Parameters
    ----------
    ch3
        The CH₃ mosaic, if `path` holds only the CH₂ one.
    grid
        The order of the numbered files in the folder. It overrules what the files say.
    overlap
        The fraction of a tile that its neighbour on a grid shares. Default: measured.
    section
        Which mosaic to take from an Olympus log of several, from 1.
    """
    layout = _find(Path(path).expanduser(), grid, overlap, section)
    if ch3 is None:
        return layout
    return layout.paired_with(_find(Path(ch3).expanduser(), grid, overlap, section))


def _find(path: Path, grid: Grid | None, overlap: float | None, section: int | None) -> Layout:
    with reading(path):
        if not path.exists():
            raise UserError(f"{path} does not exist: check the name.")
        if grid is None and (listing := _listing(path)):
            if listing.suffix.lower() == ".txt":
                return read_tile_configuration(listing)
            layout = read_olympus_log(listing, section)
            return layout if overlap is None else replace(layout, overlap=overlap)
        files = _tile_files(path) if path.is_dir() else [path]
        if grid is not None:
            return Layout(path, "grid", _on_grid(_fields(files), grid, path), "step", overlap)
        if files[0].suffix.lower() == ".dcm":
            return Layout(path, "NIO strips", _strips(files, path), "step", overlap)
        if tiles := _staged(files):
            return Layout(path, "stage positions", _with_gaps(tiles, files), "stage")
    raise MissingValue(
        f"{path} does not say where its tiles lie: give their grid (--grid COLUMNSxROWS).", "grid"
    )


def _tile_files(folder: Path) -> list[Path]:
    """The numbered images in a folder; failing those, its numbered folders."""
    files = image_files(folder)
    folders = [path for path in visible(folder) if path.is_dir()]
    if not files and not folders:
        raise UserError(f"{folder} holds no tiles yet.")
    return one_series(folders if len(files) < 2 and len(folders) > len(files) else files, folder)


def _listing(path: Path) -> Path | None:
    files = visible(path) if path.is_dir() else [path]
    found = [file for file in files if TILE_LIST.fullmatch(file.name)]
    return min(found, key=lambda file: len(file.name), default=None)


def _fields(files: Sequence[Path]) -> list[tuple[Path, ...]]:
    """The files of each field: one, or two if their names differ in ch2 and ch3 alone."""
    if {number for file in files for number in _CHANNEL.findall(file.name)} != {"2", "3"}:
        return [(file,) for file in files]
    fields: dict[str, tuple[Path, ...]] = {}
    for file in files:
        key = _CHANNEL.sub("", file.name)
        fields[key] = (*fields.get(key, ()), file)
    return list(fields.values())


def _on_grid(fields: list[tuple[Path, ...]], grid: Grid, folder: Path) -> tuple[Tile, ...]:
    cells = grid.cells()
    if len(fields) > len(cells):
        raise UserError(
            f"{folder} holds {len(fields)} tiles, more than a grid of "
            f"{grid.columns}x{grid.rows} has: correct the grid."
        )
    whole = max(map(len, fields))
    slots = _slots([field[0] for field in fields], len(cells))
    found = {slot: field for slot, field in zip(slots, fields, strict=True) if len(field) == whole}
    tiles, label = [], "the first tile"
    for slot, cell in enumerate(cells):
        files = found.get(slot, ())
        tiles.append(Tile(files, cell, files[0].name if files else label))
        label = f"the tile after {files[0].name}" if files else label
    return tuple(tiles)


def _slots(files: Sequence[Path], count: int) -> Sequence[int]:
    """The place of each file among `count`: in turn, but for gaps in a single running number."""
    columns = zip(*(numbers_in(file.name) for file in files), strict=True)
    running = [column for column in columns if len(set(column)) > 1]
    if len(running) == 1 and running[0][-1] - running[0][0] < count:
        return [number - running[0][0] for number in running[0]]
    return range(len(files))


def _strips(files: list[Path], folder: Path) -> tuple[Tile, ...]:
    """An NIO saves its strips from left to right, each as CH₂ and then CH₃."""
    fields = _fields(files)
    if len(fields) == len(files):
        files = sorted(files, key=lambda file: numbers_in(file.name)[::-1])
        by_slot = dict(zip(_slots(files, 2 * len(files)), files, strict=True))
        fields = [
            tuple(by_slot[slot] for slot in (first, first + 1) if slot in by_slot)
            for first in range(0, max(by_slot) + 1, 2)
        ]
    return tuple(
        Tile(field if len(field) == 2 else (), (0, column), f"strip {column + 1}")
        for column, field in enumerate(fields)
    )


def _staged(files: Sequence[Path]) -> list[Tile]:
    tiles = []
    for field in _fields(files):
        if field[0].suffix.lower() not in TIFF_SUFFIXES:
            continue
        with suppress(UserError):  # a damaged or half-written file has no position
            positions = stage_positions(field[0])
            tiles += [
                Tile(field, position, field[0].name, series if len(positions) > 1 else None)
                for series, position in enumerate(positions)
                if position
            ]
    return tiles


def _with_gaps(tiles: list[Tile], files: list[Path]) -> tuple[Tile, ...]:
    """The tiles, and an empty one for each file without a position or gap in the numbers."""
    placed = {file for tile in tiles for file in tile.files}
    missing = [f"a stage position for {file.name}" for file in files if file not in placed]
    slots = _slots(files, 2 * len(files))
    for file, slot, following in zip_longest(files, slots, slots[1:]):
        if following is not None and following > slot + 1:
            missing.append(f"the tile after {file.name}")
    return (*tiles, *(Tile((), tiles[0].position, label) for label in missing))
