"""Staining a mosaic while the microscope is still writing its tiles.

A new tile is placed against its neighbours, and only its surroundings are stained again. Shading,
unmixing and brightness are measured anew, and all is stained again, whenever the amount of tissue
has doubled. That stops well before the last tile, so that little is left to do after it.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..image import Array, Image
from ..io import Pyramid
from ..io.arrays import load
from ..progress import Progress, silent
from ..srs.mosaic.arrivals import Arrivals
from ..srs.mosaic.blending import Canvas
from ..srs.mosaic.layout import Layout
from ..srs.mosaic.placement import measure_scale
from ..srs.mosaic.stitching import Stitcher
from .engine import plan
from .tiles import Tile, cut

_POLL_SECONDS = 0.2
_CELL = 32  # pixels a side, in the map of what has to be stained again
_SQUARE = 24  # cells a side that are stained at once
_ENOUGH_PIXELS = 32 * 512**2  # of tissue, for a measurement that the rest would hardly change
_LAST_MEASUREMENT = 0.7  # as a share of the tiles


@dataclass(frozen=True)
class Growth:
    """The slide so far. Its `levels`, for a viewer, are new ones when all is stained again."""

    image: Image
    levels: Sequence[Array]
    #: Where the first tile's corner lies in `image`, in pixels.
    origin: tuple[float, float]


def watch(
    arrivals: Arrivals,
    *,
    stitching: Mapping[str, Any] | None = None,
    staining: Mapping[str, Any] | None = None,
    grown: Callable[[Growth], None] = lambda growth: None,
    progress: Progress = silent,
) -> Growth:
    """Follow a folder until its last tile is stained, and return the finished slide.

    `stitching` and `staining` hold options for `srs.mosaic.stitch` and `plan`. `grown` is called
    whenever there is more to see. `progress` counts tiles, of 0 if their number is not known.
    """
    slide: _Slide | None = None
    while True:
        layout, is_over = arrivals.poll()
        progress(arrivals.count, arrivals.expected)
        if layout is not None:
            if slide is None or not slide.take(layout, arrivals, is_over):
                slide = _Slide(layout, arrivals, stitching or {}, staining or {})
            if is_over or slide.stitcher.counts()[1] >= 12:
                slide.stitcher.check_fit()
            if slide.stale.any():
                slide.stain_for(2 * _POLL_SECONDS)
                grown(slide.growth())
                continue
            if is_over:
                if not arrivals.finish.is_set():
                    slide.stitcher.check_gaps()
                return slide.finished()
        time.sleep(_POLL_SECONDS)


class _Slide:
    """The tiles so far, under one measurement of shading and brightness."""

    def __init__(
        self,
        layout: Layout,
        arrivals: Arrivals,
        stitching: Mapping[str, Any],
        staining: Mapping[str, Any],
    ) -> None:
        self.stitcher = stitcher = Stitcher(layout, **stitching)
        self.revision = arrivals.revision
        present = [number for number, tile in enumerate(layout.tiles) if tile.files]
        for number in present:
            stitcher.add(number)
        self.measured, self.tiles_measured = len(stitcher.thumbnails), len(present)
        positions = stitcher.positions()
        self.size = np.array(stitcher.reader.size)
        extent = np.ptp(positions, axis=0) + self.size
        margin = 0.02 * extent + 32 if arrivals.expected else extent.max() + self.size
        positions += np.rint(margin - positions.min(axis=0)) - positions[present[0]] % 1
        self.placed = {number: positions[number] for number in present}
        self.canvas = Canvas(stitcher.reader, stitcher.flat_field(), extent + 2 * margin + 2)
        self.canvas.add([layout.tiles[number] for number in present], positions[present])
        self.plan = plan(stitcher.image(self.canvas, lazy=True), **staining)
        shape = self.plan.shape
        self.store = Pyramid(
            shape, "ZYXS"[-len(shape) :], np.uint8, self.plan.preparation.background
        )
        self.stale = np.zeros([math.ceil(n / _CELL) for n in self.canvas.shape[2:]], bool)
        for position in self.placed.values():
            self._mark(position)

    def take(self, layout: Layout, arrivals: Arrivals, is_over: bool) -> bool:
        """Add the tiles that are new. False if it is time to start afresh instead."""
        stitcher = self.stitcher
        if arrivals.revision != self.revision or any(
            layout.tiles[number : number + 1] != (stitcher.layout.tiles[number],)
            for number in self.placed
        ):
            return False
        new = [n for n, tile in enumerate(layout.tiles) if tile.files and n not in self.placed]
        if new:
            stitcher.extend(layout)
            before = stitcher.counts()
            for number in new:
                stitcher.add(number)
            matched, expected = np.subtract(stitcher.counts(), before)
            if matched < expected:  # the first tissue in a direction may correct its step or sign
                scale = measure_scale(layout, stitcher.reader, stitcher.pixel_size)
                if not np.allclose(scale, stitcher.scale, rtol=0.03):
                    return False
            positions = stitcher.positions(self.placed)[new]
            if (positions < 0).any() or (positions + self.size >= self.canvas.shape[2:]).any():
                return False
            self.placed.update(zip(new, positions, strict=True))
            self.canvas.add([layout.tiles[number] for number in new], positions)
            for position in positions:
                self._mark(position)
        return self._is_measured(arrivals.expected, is_over)

    def _is_measured(self, expected: int, is_over: bool) -> bool:
        """Whether the measurement of shading and brightness still stands for the slide."""
        then, now = self.measured, len(self.stitcher.thumbnails)
        is_little = then * self.size.prod() < _ENOUGH_PIXELS
        if not now:  # only glass so far, or tissue too faint to be told from it: count all tiles
            then, now = self.tiles_measured, len(self.placed)
        if is_over:
            return now == then or not is_little
        is_early = len(self.placed) <= _LAST_MEASUREMENT * expected
        return now < 2 * then or not (is_little or is_early)

    def stain_for(self, seconds: float) -> None:
        """Stain what is out of date, starting at the newest tile."""
        end = time.monotonic() + seconds
        for square in cut(self.stale.shape, (_SQUARE, _SQUARE), self.newest / _CELL):
            rows, columns = np.nonzero(self.stale[square.where])
            if not rows.size:
                continue
            low = np.array([square.rows.start + rows.min(), square.cols.start + columns.min()])
            high = low + np.ptp([rows, columns], axis=1) + 1
            stop = np.minimum(high * _CELL, self.canvas.shape[2:])
            for z in range(self.plan.shape[0]) if len(self.plan.shape) == 4 else [None]:
                tile = Tile(z, *map(slice, (low * _CELL).tolist(), stop.tolist()))
                self.store.put(tile.where, self.plan.render(tile))
            self.stale[square.where] = False
            if time.monotonic() > end:
                return

    def growth(self) -> Growth:
        image = self.plan.result(self.store.data)
        image = image.replace(
            name=f"{image.name} (unfinished)", provenance={**image.provenance, "unfinished": True}
        )
        return Growth(image, self.store.levels, tuple(self.placed[min(self.placed)]))

    def finished(self) -> Growth:
        """The slide, cut to its tiles."""
        positions = np.array([self.placed[number] for number in sorted(self.placed)])
        low = np.rint(positions).min(axis=0).astype(int)
        size = np.rint(positions).max(axis=0).astype(int) + self.size - low
        levels = [
            load(level, self.store.axes, lazy=True)[
                ..., *map(slice, low >> n, (low + size) >> n), :
            ]
            for n, level in enumerate(self.store.levels)
        ]
        image = self.plan.result(levels[0])
        record = {"mosaic": self.stitcher.record(self.canvas, positions - low)}
        image = image.replace(provenance={**image.provenance, **record})
        return Growth(image, levels, tuple(positions[0] - low))

    def _mark(self, position: np.ndarray) -> None:
        model = self.plan.model
        reach = (model.card.window.size if model.card.window else model.network.halo) + 24
        scale = np.divide(model.card.pixel_size or 1, self.plan.preparation.image.need_pixel_size())
        low = np.maximum(position - reach * scale - 8, 0).astype(int)
        high = (position + self.size + reach * scale + 8).astype(int)
        self.stale[*map(slice, low // _CELL, high // _CELL + 1)] = True
        self.newest = position + self.size / 2
