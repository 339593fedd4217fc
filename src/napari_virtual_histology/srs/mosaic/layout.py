"""Where the microscope meant each tile to be."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ...errors import MissingValue, UserError

MAX_TILES = 20_000
ORDERS = ("raster", "snake", "raster-columns", "snake-columns")
CORNERS = ("top-left", "top-right", "bottom-left", "bottom-right")


@dataclass(frozen=True)
class Grid:
    """The order in which numbered tiles were taken, from the corner `start`."""

    columns: int
    rows: int
    order: str = ORDERS[0]
    start: str = CORNERS[0]

    def __post_init__(self) -> None:
        if min(self.columns, self.rows) < 1 or self.columns * self.rows > MAX_TILES:
            raise UserError(
                f"A grid of {self.columns}x{self.rows} cannot be stitched: "
                f"give 1 to {MAX_TILES:,} tiles."
            )
        for value, choices in ((self.order, ORDERS), (self.start, CORNERS)):
            if value not in choices:
                raise UserError(f"{value!r} does not describe a grid: use {', '.join(choices)}.")

    @classmethod
    def parse(cls, text: str, order: str = ORDERS[0], start: str = CORNERS[0]) -> "Grid":
        """From ``"COLUMNSxROWS"``."""
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×*,]\s*([0-9]{1,9})\s*", text)
        if not match:
            raise UserError(f"The grid {text!r} is not COLUMNSxROWS: write it as in 10x8.")
        return cls(int(match[1]), int(match[2]), order, start)

    def cells(self) -> list[tuple[int, int]]:
        """The row and column of each tile in turn.

        >>> Grid(2, 2, "snake").cells()
        [(0, 0), (0, 1), (1, 1), (1, 0)]
        """
        by_columns = self.order.endswith("columns")
        length = self.rows if by_columns else self.columns
        line, step = np.divmod(np.arange(self.rows * self.columns), length)
        if self.order.startswith("snake"):
            step = np.where(line % 2, length - 1 - step, step)
        rows, columns = (step, line) if by_columns else (line, step)
        rows = self.rows - 1 - rows if "bottom" in self.start else rows
        columns = self.columns - 1 - columns if "right" in self.start else columns
        return list(zip(rows.tolist(), columns.tolist(), strict=True))


@dataclass(frozen=True)
class Tile:
    """One field: a file, or its CH₂ and CH₃ files. With no files, it has not been found."""

    files: tuple[Path, ...]
    #: Down and across, in the layout's unit.
    position: tuple[float, float]
    label: str
    #: Which image of its file it is, if that holds several.
    series: int | None = None


@dataclass(frozen=True)
class Layout:
    """The tiles of a mosaic.

    Positions count pixels; or µm along stage axes, which may run either way; or steps of a grid
    whose tiles share the fraction `overlap`, to be measured if it is None.
    """

    path: Path
    source: str
    tiles: tuple[Tile, ...]
    unit: Literal["pixel", "stage", "step"]
    overlap: float | None = None
    #: Whether a file lists the tiles, as it may before they are taken.
    is_listed: bool = False

    def __post_init__(self) -> None:
        if not 0 < len(self.tiles) <= MAX_TILES:
            raise UserError(
                f"{self.path} lists {len(self.tiles):,} tiles: a mosaic needs 1 to {MAX_TILES:,}."
            )
        if not (np.abs(self.positions) < 1e12).all():
            raise UserError(
                f"{self.path} gives a position that is absurd or not a number: correct it."
            )
        if self.overlap is not None and not 0 <= self.overlap < 0.9:
            raise UserError(
                f"Tiles cannot overlap by {100 * self.overlap:g} %: give a percentage under 90."
            )

    @property
    def is_by_hand(self) -> bool:
        """Whether the user gave the layout as a `Grid`, rather than the files."""
        return self.source == "grid"

    @property
    def positions(self) -> np.ndarray:
        return np.array([tile.position for tile in self.tiles], float)

    def check_complete(self) -> None:
        if missing := [tile.label for tile in self.tiles if not tile.files]:
            raise MissingValue(
                f"{self.path} lacks {missing[0]} ({len(missing)} of {len(self.tiles)} tiles "
                "missing): add them, correct the layout, or leave them blank (--allow-gaps).",
                "allow_gaps",
            )

    def paired_with(self, ch3: "Layout") -> "Layout":
        """This CH₂ mosaic, with the tiles of the CH₃ mosaic as its second channel."""
        if len(self.tiles) != len(ch3.tiles):
            raise UserError(
                f"{self.path} has {len(self.tiles)} tiles but {ch3.path} has {len(ch3.tiles)}: "
                "give the two mosaics of one specimen."
            )
        tiles = [
            replace(a, files=a.files + b.files) if a.files and b.files else b if a.files else a
            for a, b in zip(self.tiles, ch3.tiles, strict=True)
        ]
        return replace(self, tiles=tuple(tiles))
