"""Slides of any size for the benchmarks, made of one phantom and its mirror images."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import tifffile

from napari_virtual_histology.phantoms.srs import srs_phantom

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from mosaics import scan

COMMAND = (sys.executable, "-m", "napari_virtual_histology")
PIXEL_SIZE = 0.78


@cache
def hundred_tiles():
    """The paper's specimen: 10 × 10 raw tiles of 512², all of them tissue."""
    field = srs_phantom(1200, PIXEL_SIZE, seed=11, glass=0, noise=0, dark=(0, 0)).image.data
    return scan(np.pad(field, ((0, 0), (0, 3500), (0, 3500)), "symmetric"), (10, 10), 512, 460)


def tile_grid(count):
    """`count` × `count` raw tiles of 512², from a stage that is a few pixels off."""
    plane = srs_phantom(450 * count + 100, seed=12, glass=0, noise=0, dark=(0, 0)).image.data
    return scan(plane, (count, count), 512, 450, jitter=5)


def save_slide(path, side):
    """A raw slide at 0.5 µm, as an uncompressed OME-TIFF, written without holding it."""
    field = srs_phantom(1024, seed=11, glass=0).image.data
    field = np.pad(field, ((0, 0), (0, 1024), (0, 1024)), "symmetric")
    stated = {"axes": "CYX", "Channel": {"Name": ["ch2", "ch3"]}}
    stated |= {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    rows = (np.resize(plane[y % 2048], side).tobytes() for plane in field for y in range(side))
    shape = (2, side, side)
    tifffile.imwrite(path, rows, shape=shape, dtype="uint16", rowsperstrip=1, metadata=stated)
