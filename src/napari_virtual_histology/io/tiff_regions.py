"""Parts of a large TIFF, decoded when they are sliced."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import tifffile

from ..errors import UserError
from .arrays import Box, Recent, Regions, box_shape, for_each, numbered, reading

#: A series of tifffile's, and its pages unless they are one plain block of bytes.
Parsed = tuple[Any, list[Any]]

_BATCH_PIXELS = 2**20  # that one thread decodes at a time


class TiffRegions(Regions):
    """One level of a TIFF series. It decodes only what is sliced, and holds no file open."""

    takes_steps = True

    def __init__(self, path: Path, series: int, level: int, parsed: Parsed) -> None:
        self.path, self.series, self.level = path.resolve(), series, level
        self.stamp = file_stamp(path)
        pages = parsed[0]
        # Strips span the image, so keep enough for a row of the squares that others work in.
        band = 0 if pages.keyframe.is_tiled else 4000 * pages.keyframe.imagewidth
        self.recent = Recent(32 * 2**20 + min(band * pages.dtype.itemsize, 2**29))
        vars(self)["_parsed"] = parsed
        super().__init__(pages.shape, pages.dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_parsed"}

    @cached_property
    def _parsed(self) -> Parsed:
        with tifffile.TiffFile(self.path) as tiff:
            return detach(tiff.series[self.series].levels[self.level])

    def read(self, box: Box) -> np.ndarray:
        with reading(self.path):
            if file_stamp(self.path) != self.stamp:
                raise UserError(f"{self.path} has changed since it was opened: open it again.")
            series, pages = self._parsed
            if series.dataoffset is not None:
                dtype = series.parent.byteorder + self.dtype.char
                mapped = np.memmap(self.path, dtype, "r", series.dataoffset, self.shape)
                return np.array(mapped[box], self.dtype)
            return self._assemble(series.keyframe, pages, box)

    def _assemble(self, key: Any, pages: list[Any], box: Box) -> np.ndarray:
        """Decode the strips or tiles under `box`."""
        separate, _, height, width, together = key.shaped
        outer = self.ndim - (3 if together > 1 else 2)
        if self.shape[outer : outer + 2] != (height, width):  # pages that are not planes
            whole = partial(tifffile.imread, self.path, series=self.series, level=self.level)
            return self.recent.get("whole", whole)[box]
        tall, wide = segment_shape(key)
        down, across = math.ceil(height / tall), math.ceil(width / wide)
        samples = box[-1] if together > 1 else 0
        out = np.zeros(box_shape(box), self.dtype)
        wanted = list(
            product(
                numbered(box[:outer], self.shape[:outer]),
                _segments(box[outer], tall),
                _segments(box[outer + 1], wide),
            )
        )

        def take(start: int) -> None:
            with ExitStack() as held:
                opened = cache(lambda path: held.enter_context(Path(path).open("rb")))
                for (place, plane), row, column in wanted[start : start + batch]:
                    number, sample = divmod(plane, separate)
                    index = (sample * down + row.number) * across + column.number
                    if pages[number].databytecounts[index]:
                        decode = partial(_decode, pages[number], index, opened)
                        part = self.recent.get((number, index), decode)
                        part = part[row.within, column.within, samples]
                        out[*place, row.place, column.place] = part

        batch = math.ceil(_BATCH_PIXELS / (tall * wide))
        for_each(take, range(0, len(wanted), batch), in_threads=len(wanted) > 2 * batch)
        return out


class _Segment(NamedTuple):
    """Along one axis: a strip or tile, what is taken from it, and where that goes."""

    number: int
    within: slice
    place: slice


def _segments(span: slice, side: int) -> Iterator[_Segment]:
    """Those of length `side` that hold any of `span`. A long step passes over some."""
    left, done = range(span.start, span.stop, span.step or 1), 0
    while left:
        number, first = divmod(left[0], side)
        count = min(len(left), len(range(first, side, left.step)))
        within = slice(first, first + count * left.step, left.step)
        yield _Segment(number, within, slice(done, done + count))
        left, done = left[count:], done + count


def detach(series: Any) -> Parsed:
    """A series and its pages, with all that tifffile must look up while the file is open."""
    series.keyframe.decode  # noqa: B018
    return series, list(series) if series.dataoffset is None else []


def _decode(page: Any, index: int, opened: Callable[[str], BinaryIO]) -> np.ndarray:
    file = opened(page.parent.filehandle.path)
    file.seek(page.dataoffsets[index])
    data = file.read(page.databytecounts[index])
    return page.keyframe.decode(data, index, jpegtables=page.keyframe.jpegtables)[0][0]


def file_stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def segment_shape(page: Any) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return page.rowsperstrip, page.imagewidth
