"""A dask array over a file that, when it is only cut and turned, reads no more than is asked for.

Plain dask reads every chunk that a slice touches, and takes time in proportion to the number of
chunks in the whole slide to find them. Tile by tile, that would cost more than it saves.
"""

import uuid
from collections.abc import Sequence
from typing import Any

import dask.array
import numpy as np
from numpy.typing import DTypeLike

from ..image import Array
from .arrays import Box, Regions, bounds, entries

_CHUNK = 2048
_FEW = 16  # an axis this short may be read whole to take every n-th entry of it


class LazyArray(dask.array.Array):
    """`source` is anything that can be sliced; `axes` names its dimensions."""

    source: Array
    axes: str

    @classmethod
    def of(cls, source: Array, axes: str) -> "LazyArray":
        plain = dask.array.from_array(
            source,
            chunks=tuple(_CHUNK if axis in "YX" else -1 if axis == "S" else 1 for axis in axes),
            name=f"file-{uuid.uuid4().hex}",
            fancy=False,
            meta=np.empty((0,) * source.ndim, source.dtype),
        )
        array = cls(plain.dask, plain.name, plain.chunks, meta=plain._meta)
        array.source, array.axes = source, axes
        return array

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyArray.of, (self.source, self.axes)

    def __array__(self, dtype: DTypeLike | None = None, copy: Any = None, **_: Any) -> np.ndarray:
        return np.asarray(self.source[...], dtype)

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if all(part is ... or type(part) in (int, slice) for part in parts):
            view = _View(self.source, parts, None)
            is_dense = all(
                not isinstance(taken, range) or taken.step == 1 or size <= _FEW
                for taken, size in zip(view.taken, self.shape, strict=True)
            )
            if (is_dense or view.takes_steps) and view.ndim and view.size:
                return LazyArray.of(view, "".join(self.axes[axis] for axis in view.order))
        return super().__getitem__(key)

    def transpose(self, *axes: Any) -> Any:
        order = np.ravel(axes).tolist()
        if order == list(range(self.ndim)):
            return self
        if sorted(order) != list(range(self.ndim)):
            return super().transpose(*axes)
        return LazyArray.of(_View(self.source, (), order), "".join(self.axes[i] for i in order))


class _View(Regions):
    """``source[key]``, with the axes that are left in `order`."""

    def __init__(self, source: Array, key: tuple[Any, ...], order: Sequence[int] | None) -> None:
        self.source, self.takes_steps = source, getattr(source, "takes_steps", False)
        self.taken = entries(key, source.shape)
        lengths = {i: len(taken) for i, taken in enumerate(self.taken) if isinstance(taken, range)}
        self.order = list(order or lengths)
        super().__init__([lengths[axis] for axis in self.order], source.dtype)

    def read(self, box: Box) -> np.ndarray:
        taken: list[Any] = list(self.taken)
        for axis, span in zip(self.order, box, strict=True):
            taken[axis] = taken[axis][span]
        around, within = bounds(taken, self.takes_steps)
        return np.asarray(self.source[around])[within].transpose(np.argsort(np.argsort(self.order)))
