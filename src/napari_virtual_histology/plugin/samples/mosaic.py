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
    for number, cell in enumerate(GRID.cells(), 1):
        y, x = np.multiply(cell, STEP) + random.integers(STAGE_ERROR, size=2)
        tile = image.replace(data=image.data[:, y : y + SIDE, x : x + SIDE])
        write(tile, folder / f"tile {number}.ome.tif")


def sample_folder() -> Path:
    return cached_folder("mosaic-sample", write_tiles)
