"""A stack of pictures placed in space, and the planes that cut it.

Places are (z, y, x) in µm, from the centre of the first voxel of the whole stack.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import UserError
from ..image import Array, Image
from ..progress import Progress, silent

#: For each axis, the first and last share of it to keep, from 0 to 1.
Box = Sequence[tuple[float, float]]

_CACHED_BYTES = 2**28


@dataclass(frozen=True)
class Volume:
    """uint8 colour voxels (z, y, x, RGB or RGBA), in memory or on disk.

    Attributes
    ----------
    origin
        The place of the first voxel's centre.
    absorbing
        True for stain on white, False for light on black.
    image
        What it was made from, for the name and provenance of anything saved.
    """

    data: Array
    spacing: np.ndarray
    origin: np.ndarray
    absorbing: bool
    image: Image

    @classmethod
    def of(cls, image: Image, limits: tuple[float, float] | None = None) -> "Volume":
        """A colour or grey stack. Unless it is 8-bit colour, `limits` are its black and white."""
        check_stack(image)
        spacing = np.array([image.need_z_step(), *image.need_pixel_size()])
        data = image.data[(0,) * image.axes.index("Z")]
        data = data[..., :3] if image.is_rgb else data[..., None]
        sample = _fetch(data[:: len(data) // 3 + 1, ::8, ::8])
        if data.dtype != np.uint8 or not image.is_rgb:
            finite = sample[np.isfinite(sample)]
            limits = limits or np.percentile(finite if finite.size else 0, [0.1, 99.8]).tolist()
            data, sample = _lazy_colours(data, limits), _colours(sample, limits)
        # Stain dims all three colours a little; false colour on black leaves one of them dark.
        lit = sample[sample.max(axis=-1) > 30]
        absorbing = image.is_rgb and bool(lit.size) and bool(np.median(lit.min(axis=-1)) > 30)
        return cls(data, spacing, np.zeros(3), absorbing, image)

    @property
    def shape(self) -> np.ndarray:
        return np.array(self.data.shape[:3])

    @property
    def in_memory(self) -> bool:
        return isinstance(self.data, np.ndarray)

    @property
    def depth_axis(self) -> int:
        """Depth runs across the planes, except in OCT, where it runs down the rows."""
        return int("oct" in (*self.image.channels, self.image.provenance.get("modality")))

    @property
    def background(self) -> int:
        return 255 if self.absorbing else 0

    @property
    def bounds(self) -> np.ndarray:
        """(2, 3): the two far corners."""
        low = self.origin - self.spacing / 2
        return np.array([low, low + self.shape * self.spacing])

    @property
    def corners(self) -> np.ndarray:
        return np.array(list(itertools.product(*self.bounds.T)))

    def cached(self, progress: Progress = silent) -> "Volume":
        """The same volume, read into memory if it is lazy and small."""
        if self.in_memory or self.data.nbytes > _CACHED_BYTES:
            return self
        data = np.empty(self.data.shape, np.uint8)
        for z in range(len(data)):
            progress(z, len(data))
            data[z] = self.read(z)
        return replace(self, data=data)

    def index(self, place: Sequence[float] | np.ndarray) -> np.ndarray:
        """The voxel nearest to a place."""
        return np.rint((place - self.origin) / self.spacing).astype(int).clip(0, self.shape - 1)

    def crop(self, box: Box) -> "Volume":
        """The voxels inside `box`, at least one along each axis."""
        start, stop = np.rint(np.transpose(box) * self.shape).astype(int)
        start = np.minimum(start, self.shape - 1)
        parts = tuple(map(slice, start.tolist(), np.maximum(stop, start + 1).tolist()))
        return replace(self, data=self.data[parts], origin=self.origin + start * self.spacing)

    def read(self, *index: int | slice) -> np.ndarray:
        """RGB for a flat part. What a block has made transparent is background again."""
        voxels = _fetch(self.data[index])
        if voxels.shape[-1] == 3:
            return voxels
        return np.where(voxels[..., 3:], voxels[..., :3], np.uint8(self.background))

    def walls(self, cut: "Cut | None" = None) -> list[tuple[np.ndarray, np.ndarray]]:
        """The six faces, and `cut`: each as its inward normal and a point on it."""
        low, high = self.bounds
        walls = [wall for normal in np.eye(3) for wall in ((normal, low), (-normal, high))]
        return [*walls, (cut.normal, np.array(cut.point))] if cut else walls

    def picture(self, rgb: np.ndarray, pixel_size: Any, title: str, **how: Any) -> Image:
        """A flat picture taken from this volume, which keeps the volume's provenance."""
        name, provenance = f"{self.image.name} {title}", {**self.image.provenance, title: how}
        return Image(rgb, "YXS", pixel_size, name=name, provenance=provenance)


@dataclass(frozen=True)
class Cut:
    """A plane through `point`. What lies on the side that `normal` points to is kept.

    `tilt` is the angle in degrees from the imaged planes: 0 is XY, and 90 is XZ. `turn` then
    swings it about the z axis, so that 90 and 90 is YZ.
    """

    point: tuple[float, float, float]
    tilt: float = 0.0
    turn: float = 0.0

    @classmethod
    def through(cls, volume: Volume, share: float = 0.5, tilt: float = 0, turn: float = 0) -> "Cut":
        """The cut that has gone `share` of the way through `volume`."""
        normal = cls((0, 0, 0), tilt, turn).normal
        travel = np.ptp(volume.corners @ normal) * (share - 0.5)
        return cls(tuple((volume.bounds.mean(axis=0) + travel * normal).tolist()), tilt, turn)

    @property
    def frame(self) -> np.ndarray:
        """Unit vectors as rows: the normal, down the face, and across the face (level in z)."""
        angles = np.radians([self.tilt, self.turn])
        (a, c), (b, d) = np.cos(angles).round(12), np.sin(angles).round(12)
        return np.array([[a, -b * c, b * d], [b, a * c, -a * d], [0, d, c]])

    @property
    def normal(self) -> np.ndarray:
        return self.frame[0]


def check_stack(image: Image) -> None:
    """Refuse what is not one colour or grey z-stack."""
    sizes = image.sizes
    if sizes.get("T", 1) > 1:
        raise UserError(
            f"{image.name} is a series of {sizes['T']} time points, not one block of tissue: "
            "use one of them, or call the axis Z if it is depth (--axes)."
        )
    if sizes.get("Z", 1) < 2:
        raise UserError(f"{image.name} is a single plane: a volume needs at least two.")
    if sizes.get("C", 1) > 1 or sizes.get("S", 3) < 3:
        raise UserError(f"{image.name} has several channels: stain or render it first.")


def _fetch(part: Array) -> np.ndarray:
    """A few chunks are worked out in this thread: each of dask's would keep about 100 MB after."""
    is_few = 0 < getattr(part, "npartitions", 0) <= 3
    return part.compute(scheduler="sync") if is_few else np.asarray(part)


def _colours(values: np.ndarray, limits: Sequence[float]) -> np.ndarray:
    low, high = limits
    scaled = (values.astype(np.float32) - low) * (255 / max(high - low, 1e-12))
    grey = np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)
    return np.repeat(grey, 3 // grey.shape[-1], axis=-1)


def _lazy_colours(data: Array, limits: Sequence[float]) -> Array:
    import dask.array as da

    if isinstance(data, np.ndarray):
        data = da.from_array(data, (1, 2048, 2048, -1), name=False)
    data = data.rechunk({3: -1})
    meta = np.empty((0,) * 4, np.uint8)
    return data.map_blocks(_colours, limits, chunks=(*data.chunks[:3], (3,)), meta=meta)
