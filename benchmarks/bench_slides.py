"""Mosaics. The peer needs ``pip install --no-deps m2stitch``; without it, its row is left out."""

import subprocess
import tempfile
from contextlib import redirect_stderr
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

import numpy as np
from published import published_seconds
from slide_data import COMMAND, PIXEL_SIZE, hundred_tiles, tile_grid
from timing import Row, best_time

import napari_virtual_histology as nvh
from napari_virtual_histology.srs import mosaic


def stitching(folder):
    import m2stitch

    tiles = tile_grid(4)
    tiles.save(folder)
    grey = np.sum(tiles.tiles, axis=1, dtype=float)
    grey -= grey.mean()  # the peer's correlation expects no offset

    def peer():
        with redirect_stderr(StringIO()):
            m2stitch.stitch_images(
                grey,
                *np.divmod(np.arange(16), 4),
                position_initial_guess=tiles.nominal,
                row_col_transpose=False,
                ncc_threshold=0.1,
            )

    return Row(
        "Read, place, flat-field and blend 16 tiles",
        best_time(lambda: mosaic.stitch(mosaic.find_layout(folder, grid=mosaic.Grid(4, 4)))),
        "m2stitch, placing alone",
        best_time(peer, 1),
    )


def specimen(folder):
    hundred_tiles().save(folder, pixel_size=PIXEL_SIZE)
    output = folder.with_suffix(".ome.tif")
    command = [*COMMAND, "stain", folder, "--grid", "10x10", "-o", output, "--overwrite"]
    seconds = best_time(lambda: subprocess.run(command, check=True, capture_output=True), 2)
    at_half_micron = [round(size * PIXEL_SIZE / 0.5) for size in nvh.read(output).shape[:2]]
    return Row(
        "100 raw tiles to a saved pyramid, in one command",
        seconds,
        "published pipeline, network alone",
        published_seconds(at_half_micron),
    )


def run():
    with tempfile.TemporaryDirectory() as name:
        yield specimen(Path(name, "hundred"))
        if find_spec("m2stitch"):
            yield stitching(Path(name, "sixteen"))
