"""Arrays that stay on disk until they are sliced, and the limits on their size."""

import math
import os
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import product
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..errors import UserError
from ..files import PathLike
from ..image import Array, Image
from ..progress import Cancelled

#: Larger images are read lazily.
EAGER_BYTES = 256 * 2**20
MAX_BYTES = 2**40
MAX_SIDE = 1_000_000
MAX_PLANES = 100_000
#: Pixels that have to be decoded in one piece may take this many bytes, whatever they come from.
_ALWAYS_DECODED = 64 * 2**20

#: For decoding and encoding.
THREADS = min(8, len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)

#: One slice for each axis, with its start and stop given, and no step but for `takes_steps`.
Box = tuple[slice, ...]

_lazily = ContextVar("lazily", default=False)
#: How many threads the file in hand may be decoded with: one, if others are read beside it.
threads = ContextVar("threads", default=THREADS)


class Regions:
    """A read-only array whose pixels come from `read`. Subclasses must survive pickling."""

    #: Whether `read` can leave out all but every n-th entry, rather than having them cut later.
    takes_steps = False

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape = tuple(int(size) for size in shape)
        self.dtype = np.dtype(dtype).newbyteorder("=")
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    def read(self, box: Box) -> np.ndarray:
        raise NotImplementedError

    def __getitem__(self, key: Any) -> np.ndarray:
        box, rest = bounds(entries(key, self.shape), self.takes_steps)
        shape = box_shape(box)
        return (self.read(box) if all(shape) else np.empty(shape, self.dtype))[rest]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __len__(self) -> int:
        return self.shape[0]


class Stack(Regions):
    """Arrays of one shape, each loaded when it is needed, along the leading axes `counts`."""

    def __init__(
        self, parts: Sequence[Callable[..., Array]], counts: Sequence[int], first: Array = None
    ) -> None:
        """`first` is the first part, if it is at hand."""
        self.parts, self.counts, self.recent = parts, tuple(counts), Recent()
        first = self.recent.get(0, parts[0] if first is None else lambda: first)
        super().__init__((*counts, *first.shape), first.dtype)

    def fill(self, number: int, out: np.ndarray) -> None:
        """Put a whole part in `out`, and keep no copy."""
        out[...] = self.parts[number]()

    def read(self, box: Box) -> np.ndarray:
        out = np.empty(box_shape(box), self.dtype)
        outer, inner = box[: len(self.counts)], box[len(self.counts) :]

        def take(entry: tuple[tuple[int, ...], int]) -> None:
            place, number = entry
            if number and out.size == self.size:
                self.fill(number, out[place])
            else:
                out[place] = self.recent.get(number, self.parts[number])[inner]

        wanted = list(numbered(outer, self.counts))
        for_each(take, wanted, in_threads=len(wanted) > 2)
        return out


class Recent:
    """The arrays or images used last, up to a number of bytes. Thread-safe; pickles as empty."""

    def __init__(self, capacity: int = 128 * 2**20) -> None:
        self.capacity = capacity
        self._arrays: dict[Hashable, Array] = {}
        self._bytes = 0
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Recent, (self.capacity,)

    def get(self, key: Hashable, load: Callable[[], Array]) -> Array:
        with self._lock:
            if key in self._arrays:
                self._arrays[key] = self._arrays.pop(key)
                return self._arrays[key]
        array = load()
        with self._lock:
            if self._arrays.setdefault(key, array) is array:
                self._bytes += _bytes(array)
            while self._bytes > self.capacity and len(self._arrays) > 2:
                self._bytes -= _bytes(self._arrays.pop(next(iter(self._arrays))))
        return array


def _bytes(value: Array | Image) -> int:
    return int((value.data if isinstance(value, Image) else value).nbytes)


def for_each(job: Callable[[Any], None], items: Sequence[Any], in_threads: bool) -> None:
    if in_threads and threads.get() > 1:
        with ThreadPoolExecutor(threads.get(), initializer=threads.set, initargs=(1,)) as pool:
            list(pool.map(job, items))
    else:
        list(map(job, items))


def entries(key: Any, shape: Sequence[int]) -> list[int | range]:
    """What an index of numbers and slices takes along each axis."""
    key = key if isinstance(key, tuple) else (key,)
    at = key.index(...) if ... in key else len(key)
    given = [*key[:at], *key[at + 1 :]]
    if len(given) > len(shape):
        raise IndexError(f"too many indices for an array of shape {shape}")
    given[at:at] = [slice(None)] * (len(shape) - len(given))
    return [range(size)[index] for size, index in zip(shape, given, strict=True)]


def bounds(taken: Sequence[int | range], with_steps: bool = False) -> tuple[Box, tuple[Any, ...]]:
    """The box around `entries`, and the index that picks them from that box."""
    box: list[slice] = []
    rest: list[int | slice] = []
    for each in taken:
        span = range(each, each + 1) if isinstance(each, int) else each
        low, high = sorted((span[0], span[-1])) if span else (0, -1)
        step = abs(span.step) if with_steps else 1
        box.append(slice(low, high + 1, step if step > 1 else None))
        rest.append(0 if isinstance(each, int) else slice(None, None, span.step // step))
    return tuple(box), tuple(rest)


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(len(range(span.start, span.stop, span.step or 1)) for span in box)


def numbered(box: Box, shape: Sequence[int]) -> Iterator[tuple[tuple[int, ...], int]]:
    """Each index within `box`, with the number that it has in a flattened array of `shape`."""
    for place in np.ndindex(box_shape(box)):
        index = [span.start + n * (span.step or 1) for span, n in zip(box, place, strict=True)]
        yield place, int(np.ravel_multi_index(index, shape)) if index else 0


def squares(rows: int, columns: int, side: int) -> Iterator[tuple[slice, slice]]:
    """The squares that cover a plane, in reading order."""
    for top, left in product(range(0, rows, side), range(0, columns, side)):
        yield slice(top, min(top + side, rows)), slice(left, min(left + side, columns))


def check_size(shape: Sequence[int], dtype: DTypeLike, name: PathLike) -> None:
    """Refuse a header that claims more than any microscope records."""
    planes = math.prod(sorted(shape)[:-2])
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if max(shape) > MAX_SIDE or planes > MAX_PLANES or size > MAX_BYTES:
        raise UserError(
            f"{name} claims the size {' × '.join(map(str, shape))}, over the limit of 1 TB, "
            f"{MAX_SIDE:,} pixels a side and {MAX_PLANES:,} planes: it may be damaged."
        )


def check_expansion(decoded: int, stored: int, name: PathLike, limit: int = 100) -> None:
    """Refuse to decode far more bytes at once than are stored. Measured pixels hardly shrink."""
    if decoded > max(_ALWAYS_DECODED, limit * stored):
        raise UserError(
            f"{name} claims {decoded:,} bytes of pixels in {stored:,} bytes of data, which is over "
            "the limit: it may be damaged."
        )


def is_small(source: Array) -> bool:
    """Whether `source` is to be read at once."""
    return source.nbytes <= EAGER_BYTES and not _lazily.get()


def load(source: Array, axes: str, lazy: bool = False) -> Array:
    """`source` in memory if it is small, else as a dask array."""
    if is_small(source) and not lazy:
        return np.asarray(source)
    from .lazy import LazyArray

    return LazyArray.of(source, axes)


@contextmanager
def lazily() -> Iterator[None]:
    """Within this block, small files stay on disk too."""
    token = _lazily.set(True)
    try:
        yield
    finally:
        _lazily.reset(token)


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into one sentence."""
    try:
        yield
    except (UserError, Cancelled):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:120]
        raise UserError(
            f"Cannot read {path} ({cause.rstrip('.') or type(error).__name__}): "
            "check that it is a whole, undamaged image file."
        ) from error
