"""A folder of raw SRS tiles, as a microscope leaves it."""

from pathlib import Path

import numpy as np

from ...io import write
from ...phantoms.srs import srs_phantom
from ...srs.mosaic.layout import Grid
from . import cached_folder

GRID = Grid(4, 3, "snake")
SIDE, STEP, STAGE_ERROR = 320, 280, 6  # pixels


def write_tiles(folder: Path) -> None:
    shape = [(count - 1) * STEP + SIDE + STAGE_ERROR for count in (GRID.rows, GRID.columns)]
    image, random = srs_phantom(shape, seed=3).image, np.random.default_rng(0)
    for number in range(GRID.rows * GRID.columns):
        row, column = divmod(number, GRID.columns)
        column = GRID.columns - 1 - column if row % 2 else column
        y, x = np.multiply((row, column), STEP) + random.integers(STAGE_ERROR, size=2)
        tile = image.replace(data=image.data[:, y : y + SIDE, x : x + SIDE])
        write(tile, folder / f"tile {number + 1}.ome.tif")


def sample_folder() -> Path:
    return cached_folder("mosaic-sample", write_tiles)
