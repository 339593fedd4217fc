"""Images at several scales, each half the size of the last, that need not fit in memory."""

import math
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..files import scratch_folder, writing
from ..image import Array, Image
from ..progress import Progress
from .arrays import Box, Regions, bounds, box_shape, entries, load, numbered, squares

#: The side of the tiles in a saved file, and the most that the coarsest level measures.
TILE = 512

#: A whole number, or one for each colour.
Fill = int | Sequence[int]


class DiskArray(Regions):
    """An array in a plain file, which reads as `fill` wherever nothing was put.

    Its pixels are mapped only for the moment of a read, and written by ordinary calls: a map
    would count as the process's memory, and kill the process on a full disk.
    """

    def __init__(
        self, path: Path, shape: Sequence[int], axes: str, dtype: DTypeLike, fill: Fill = 0
    ) -> None:
        super().__init__(shape, dtype)
        self.path, self.x = path, axes.index("X")
        # Values are stored XOR the fill, so that the zeros of a new file read as the fill.
        self.fill = np.full(self.shape[self.x :], fill, dtype) if np.any(fill) else None
        with path.open("ab") as file:
            file.truncate(self.nbytes)

    def read(self, box: Box) -> np.ndarray:
        block = np.memmap(self.path, self.dtype, "r", shape=self.shape)[box]
        return (
            np.array(block) if self.fill is None else np.asarray(block ^ self.fill[box[self.x :]])
        )

    def put(self, key: Any, block: np.ndarray) -> None:
        box, _ = bounds(entries(key, self.shape))
        x = self.x
        block = np.ascontiguousarray(block, self.dtype).reshape(box_shape(box))
        if self.fill is not None:
            block = block ^ self.fill[box[x:]]
        pixel = self.dtype.itemsize * math.prod(self.shape[x + 1 :])
        with self.path.open("r+b") as file:
            for plane, number in numbered(box[: x - 1], self.shape[: x - 1]):
                top = number * self.shape[x - 1] + box[x - 1].start
                for row, values in enumerate(block[plane], top):
                    file.seek((row * self.shape[x] + box[x].start) * pixel)
                    file.write(values.data)


class Pyramid:
    """A multiscale image in temporary files, filled piece by piece while others look at it.

    `levels` can be given to napari as they are. The files go when the last of them does.
    """

    def __init__(self, shape: Sequence[int], axes: str, dtype: DTypeLike, fill: Fill = 0) -> None:
        self.axes = axes
        self.levels = [_temporary(level, axes, dtype, fill) for level in level_shapes(shape, axes)]

    @classmethod
    def of(cls, image: Image, progress: Progress) -> "Pyramid":
        """A copy of an image that is too slow to read, or too large, to be looked at directly."""
        pyramid = cls(image.shape, image.axes, image.data.dtype)
        y = image.axes.index("Y")
        first = int(image.axes[0] == "C")  # channels come from one source: read them together
        keys = [
            (*[slice(None)] * first, *plane, *square)
            for plane in np.ndindex(image.shape[first:y])
            for square in squares(image.shape[y], image.shape[y + 1], 4 * TILE)
        ]
        for done, key in enumerate(keys):
            progress(done, len(keys))
            pyramid.put(key, np.asarray(image.data[key]))
        return pyramid

    @property
    def data(self) -> Array:
        """The finest level, as a lazy array for an `Image`."""
        return load(self.levels[0], self.axes, lazy=True)

    def put(self, key: Any, block: np.ndarray) -> None:
        """Do ``finest[key] = block``, and bring the other levels up to date."""
        box, _ = bounds(entries(key, self.levels[0].shape))
        y = self.axes.index("Y")
        with _in_temporary_folder():
            self.levels[0].put(box, block)
            for finer, coarser in zip(self.levels, self.levels[1:], strict=False):
                even = [slice(s.start & ~1, s.stop + (s.stop & 1)) for s in box[y : y + 2]]
                block = finer[(*box[:y], *even, *box[y + 2 :])]
                box = _half_box(box, y)
                coarser.put(box, halve(block, y))


class Levels:
    """The levels of an image for a writer: each as its shape, and its tiles in reading order.

    The image is read once. Each level is made from the tiles of the last as they pass, and
    waits for its turn in `folder`.
    """

    def __init__(self, image: Image, folder: Path, progress: Progress) -> None:
        self.image, self.folder, self.progress = image, folder, progress
        self.shapes = level_shapes(image.shape, image.axes)
        self.dtype = np.dtype("uint8" if image.data.dtype == bool else image.data.dtype.name)
        self._total = sum(math.prod(shape) for shape in self.shapes)
        self._done = 0

    def __iter__(self) -> Iterator[tuple[tuple[int, ...], Iterator[tuple[Box, np.ndarray]]]]:
        source = self.image.data
        for number, shape in enumerate(self.shapes, 1):
            coarser = None
            if number < len(self.shapes):
                path = self.folder / str(number)
                coarser = DiskArray(path, self.shapes[number], self.image.axes, self.dtype)
            yield shape, self._tiles(source, coarser)
            source = coarser

    def _tiles(self, source: Array, coarser: DiskArray | None) -> Iterator[tuple[Box, np.ndarray]]:
        y = self.image.axes.index("Y")
        rows, columns = source.shape[y : y + 2]
        samples = tuple(slice(0, size) for size in source.shape[y + 2 :])
        for index in np.ndindex(source.shape[:y]):
            plane = tuple(slice(i, i + 1) for i in index)
            for down, across in squares(rows, columns, TILE):
                if across.start % (16 * TILE) == 0:  # lazy arrays and files like long reads
                    wide = slice(across.start, min(across.start + 16 * TILE, columns))
                    band = np.asarray(source[(*plane, down, wide)], self.dtype)
                    if coarser is not None:
                        coarser.put(_half_box((*plane, down, wide, *samples), y), halve(band, y))
                    self._done += band.size
                    self.progress(self._done, self._total)
                within = slice(across.start - wide.start, across.stop - wide.start)
                yield (*plane, down, across, *samples), band[(slice(None),) * (y + 1) + (within,)]


def level_shapes(shape: Sequence[int], axes: str) -> list[tuple[int, ...]]:
    y = axes.index("Y")
    shapes = [tuple(shape)]
    while max((last := shapes[-1])[y : y + 2]) > TILE:
        shapes.append((*last[:y], (last[y] + 1) // 2, (last[y + 1] + 1) // 2, *last[y + 2 :]))
    return shapes


def halve(block: np.ndarray, y: int) -> np.ndarray:
    """The mean of each 2 × 2 pixels, where `y` is the axis of rows. An odd edge is repeated."""
    odd = [(0, size & 1 if axis in (y, y + 1) else 0) for axis, size in enumerate(block.shape)]
    if any(after for _, after in odd):
        block = np.pad(block, odd, mode="edge")
    lead = (slice(None),) * y
    wide = np.uint16 if block.dtype == np.uint8 else np.result_type(block.dtype, np.float32)
    even, uneven = slice(0, None, 2), slice(1, None, 2)
    rows = np.add(block[(*lead, even)], block[(*lead, uneven)], dtype=wide)
    total = rows[(*lead, slice(None), even)] + rows[(*lead, slice(None), uneven)]
    if block.dtype == np.uint8:
        return ((total + 2) >> 2).astype(np.uint8)
    return (total / 4 if block.dtype.kind == "f" else np.rint(total / 4)).astype(block.dtype)


def _half_box(box: Box, y: int) -> Box:
    halves = [slice(span.start // 2, (span.stop + 1) // 2) for span in box[y : y + 2]]
    return (*box[:y], *halves, *box[y + 2 :])


def _temporary(shape: Sequence[int], axes: str, dtype: DTypeLike, fill: Fill) -> DiskArray:
    with _in_temporary_folder(), ExitStack() as held:
        folder = held.enter_context(
            scratch_folder(Path(tempfile.gettempdir(), "virtual-histology"))
        )
        folder.chmod(0o700)  # others may share the temporary folder
        array = DiskArray(folder / "level", shape, axes, dtype, fill)
        weakref.finalize(array, held.pop_all().close)
    return array


def _in_temporary_folder() -> AbstractContextManager[None]:
    return writing(Path(tempfile.gettempdir()), "free some space, or set TMPDIR to another folder")
